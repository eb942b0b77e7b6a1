package dev.idem.it.rig;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.springframework.boot.autoconfigure.AutoConfigurationImportFilter;
import org.springframework.boot.autoconfigure.AutoConfigurationMetadata;
import org.springframework.context.EnvironmentAware;
import org.springframework.core.env.Environment;

/** All starters share one class path here, so an application gets only those that {@code test.with} names. */
public final class Features implements AutoConfigurationImportFilter, EnvironmentAware {

    private static final Map<String, List<String>> WORDS = Map.of(
            "security",
            List.of("security"),
            "jpa",
            List.of("jpa", "hibernate"),
            "mybatis",
            List.of("mybatis"),
            "redis",
            List.of("redis"),
            "jdbc",
            List.of("jdbc", "datasource"),
            "kafka",
            List.of("kafka"),
            "rabbit",
            List.of("rabbit", "amqp"),
            "jms",
            List.of("jms", "artemis"),
            "rocketmq",
            List.of("rocketmq"));

    private List<String> wanted;

    @Override
    public void setEnvironment(Environment environment) {
        wanted = List.of(environment.getProperty("test.with", "").split(",", -1));
    }

    @Override
    public boolean[] match(String[] names, AutoConfigurationMetadata metadata) {
        boolean[] matches = new boolean[names.length];
        for (int i = 0; i < names.length; i++) {
            String name = String.valueOf(names[i]).toLowerCase(Locale.ROOT);
            matches[i] = WORDS.entrySet().stream()
                    .noneMatch(entry -> !wanted.contains(entry.getKey())
                            && entry.getValue().stream().anyMatch(name::contains));
        }
        return matches;
    }
}
