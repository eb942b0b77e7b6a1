package dev.idem.it.boot;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.beans.BeanUtils;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.util.ClassUtils;

/** Starts Idem in a class loader of its own, from which one family of jars is missing. */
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

        public static String twice(String web) {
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
                return small.pay("1") + ", " + small.pay("1");
            }
        }
    }

    @ParameterizedTest
    @CsvSource({
        "servlet, /spring-webflux/|/projectreactor/|/reactivestreams/",
        "reactive, /spring-webmvc/|/jakarta/servlet/|/tomcat/|/jetty",
        "none, /spring-web|/jakarta/servlet/|/tomcat/|/jetty|/springdoc/",
        "servlet, /spring-security|/springframework/security/",
        "servlet, /micrometer-core/|actuator",
        "servlet, /springdoc/|/swagger/",
        "servlet, /spring-jdbc/|/HikariCP/|/spring-orm/",
        "servlet, /spring-data-redis/|/lettuce/|/jedis/|redisson",
        "servlet, kafka|amqp|rabbit|jms|rocketmq|/spring-messaging/",
        "none, jackson|/springdoc/"
    })
    void theContextStartsAndGuardsWithoutThem(String web, String missing) throws Exception {
        Pattern gone = Pattern.compile(missing);
        List<URL> kept = new ArrayList<>();
        String[] all = System.getProperty("java.class.path").split(File.pathSeparator, -1);
        for (String entry : all) {
            if (!gone.matcher(entry).find()) {
                kept.add(Path.of(entry).toUri().toURL());
            }
        }
        assertThat(kept).hasSizeLessThan(all.length);
        ClassLoader original = Thread.currentThread().getContextClassLoader();
        try (URLClassLoader loader =
                new URLClassLoader(kept.toArray(URL[]::new), ClassLoader.getPlatformClassLoader())) {
            Thread.currentThread().setContextClassLoader(loader);
            assertThat(loader.loadClass(Small.class.getName())
                            .getMethod("twice", String.class)
                            .invoke(null, web))
                    .isEqualTo("run 1, run 1");
        } finally {
            Thread.currentThread().setContextClassLoader(original);
        }
    }
}
