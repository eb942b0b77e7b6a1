package dev.idem.it.boot;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.servers.Daemon;
import dev.idem.servers.Machine;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.io.File;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.beans.BeanUtils;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.util.ClassUtils;

/** Starts Idem in a JVM of its own, from which some of its optional jars are missing. */
class OptionalJarsTest {

    @ImportAutoConfiguration(IdemAutoConfiguration.class)
    public static class Small {
        private static final String REACTIVE_ON_BOOT_3 =
                "org.springframework.boot.web.reactive.context.GenericReactiveWebApplicationContext";
        private static final String REACTIVE_ON_BOOT_4 =
                "org.springframework.boot.web.context.reactive.GenericReactiveWebApplicationContext";

        private int runs;

        @Idempotent(key = "#id")
        @DistributedLock(key = "#id")
        public String pay(String id) {
            return "run " + ++runs;
        }

        public static void main(String[] arguments) {
            String web = arguments[0];
            SpringApplication application = new SpringApplication(Small.class);
            application.setRegisterShutdownHook(false);
            // The kind of context decides what Idem sets up, and needs no server for that.
            application.setApplicationContextFactory(type ->
                    (ConfigurableApplicationContext) BeanUtils.instantiateClass(ClassUtils.resolveClassName(
                            switch (web) {
                                case "servlet" ->
                                    "org.springframework.web.context.support.GenericWebApplicationContext";
                                case "reactive" ->
                                    ClassUtils.isPresent(REACTIVE_ON_BOOT_3, null)
                                            ? REACTIVE_ON_BOOT_3
                                            : REACTIVE_ON_BOOT_4;
                                default -> "org.springframework.context.annotation.AnnotationConfigApplicationContext";
                            },
                            null)));
            try (ConfigurableApplicationContext context =
                    application.run("--idem.store=memory", "--spring.main.web-application-type=" + web)) {
                Small small = context.getBean(Small.class);
                System.out.println(small.pay("1") + ", " + small.pay("1"));
            }
        }
    }

    @ParameterizedTest
    @CsvSource({
        "servlet, /spring-webflux/|/projectreactor/|/reactivestreams/|graphql",
        "reactive, /spring-webmvc/|/jakarta/servlet/|/tomcat/|/jetty|/springframework/security/|/context-propagation/|graphql",
        "none, /spring-web|/jakarta/servlet/|/tomcat/|/jetty|/springdoc/|/projectreactor/|graphql",
        "servlet, /springframework/security/|/spring-jdbc/|/HikariCP/|/spring-orm/|/micrometer-core/|/springdoc/|/swagger/",
        "servlet, actuator|/spring-data-redis/|/lettuce/|/jedis/|redisson|kafka|amqp|rabbit|jms|rocketmq|/spring-messaging/",
        "none, jackson|/springdoc/"
    })
    void theContextStartsAndGuardsWithoutThem(String web, String missing) {
        List<String> all = List.of(System.getProperty("java.class.path").split(File.pathSeparator, -1));
        List<String> kept = all.stream()
                .filter(Pattern.compile(missing).asPredicate().negate())
                .toList();
        assertThat(kept).hasSizeLessThan(all.size());

        assertThat(Machine.run(List.of(
                        Daemon.javaProgram(),
                        "-XX:TieredStopAtLevel=1",
                        "-XX:+UseSerialGC",
                        "-cp",
                        String.join(File.pathSeparator, kept),
                        Small.class.getName(),
                        web)))
                .contains("run 1, run 1");
    }
}
