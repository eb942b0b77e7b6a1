package dev.idem.it.rig;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.springframework.boot.autoconfigure.AutoConfigurationImportFilter;
import org.springframework.boot.autoconfigure.AutoConfigurationMetadata;
import org.springframework.context.EnvironmentAware;
import org.springframework.core.env.Environment;

/**
 * Turns off the auto-configurations that a test application did not ask for with {@link Setup#with}. All starters are on
 * the suite's class path, so without this filter every application would start all of them.
 */
public final class Features implements AutoConfigurationImportFilter, EnvironmentAware {

    /** For each feature, the words that mark the class name of an auto-configuration as belonging to it. */
    private static final Map<String, List<String>> WORDS = Map.ofEntries(
            Map.entry("security", List.of("security")),
            Map.entry("jpa", List.of("jpa", "hibernate")),
            Map.entry("mybatis", List.of("mybatis")),
            Map.entry("redis", List.of("redis")),
            Map.entry("jdbc", List.of("jdbc", "datasource")),
            Map.entry("r2dbc", List.of("r2dbc")),
            Map.entry("kafka", List.of("kafka")),
            Map.entry("rabbit", List.of("rabbit", "amqp")),
            Map.entry("jms", List.of("jms", "artemis")),
            Map.entry("rocketmq", List.of("rocketmq")),
            Map.entry("jetty", List.of("jetty")),
            Map.entry("graphql", List.of("autoconfigure.graphql", "observation.graphql", "boot.graphql.")),
            Map.entry("thymeleaf", List.of("thymeleaf")),
            Map.entry("springdoc", List.of("springdoc")),
            Map.entry("actuator", List.of("actuate", "micrometer", "health")));

    /** Features that are matched by package, because their class names contain the words of other features. */
    private static final Map<String, String> PACKAGES = Map.of(
            "resilience4j", "io.github.resilience4j.",
            "lock4j", "com.baomidou.lock.",
            "dynamic-datasource", "com.baomidou.dynamic.",
            "mybatis-plus", "com.baomidou.mybatisplus.");

    private List<String> wanted;

    @Override
    public void setEnvironment(Environment environment) {
        wanted = List.of(environment.getProperty("test.with", "").split(",", -1));
    }

    @Override
    public boolean[] match(String[] names, AutoConfigurationMetadata metadata) {
        boolean[] matches = new boolean[names.length];
        for (int i = 0; i < names.length; i++) {
            matches[i] = isWanted(String.valueOf(names[i]).toLowerCase(Locale.ROOT));
        }
        return matches;
    }

    private boolean isWanted(String name) {
        for (Map.Entry<String, String> library : PACKAGES.entrySet()) {
            if (name.startsWith(library.getValue())) {
                return wanted.contains(library.getKey());
            }
        }
        return WORDS.entrySet().stream()
                .noneMatch(entry -> !wanted.contains(entry.getKey())
                        && entry.getValue().stream().anyMatch(name::contains));
    }
}
