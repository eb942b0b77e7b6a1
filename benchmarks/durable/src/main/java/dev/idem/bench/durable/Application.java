package dev.idem.bench.durable;

import static java.util.Objects.requireNonNull;

import dev.idem.boot.IdemAutoConfiguration;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.modulith.events.config.EventExternalizationAutoConfiguration;
import org.springframework.modulith.events.config.EventPublicationAutoConfiguration;

/** A Spring Boot application with one library, and a pool of its own. */
final class Application implements AutoCloseable {

    /** Turns on the auto-configuration of Idem. */
    @EnableAutoConfiguration(
            exclude = {EventPublicationAutoConfiguration.class, EventExternalizationAutoConfiguration.class},
            excludeName = {MODULITH_JDBC, MODULITH_JACKSON})
    static class WithIdem {}

    /** Turns on the auto-configuration of Spring Modulith. */
    @EnableAutoConfiguration(exclude = IdemAutoConfiguration.class)
    static class WithModulith {}

    /** For libraries that are set up in code. */
    @EnableAutoConfiguration(
            exclude = {
                IdemAutoConfiguration.class,
                EventPublicationAutoConfiguration.class,
                EventExternalizationAutoConfiguration.class
            },
            excludeName = {MODULITH_JDBC, MODULITH_JACKSON})
    static class Plain {}

    private static final String MODULITH_JDBC =
            "org.springframework.modulith.events.jdbc.JdbcEventPublicationAutoConfiguration";
    private static final String MODULITH_JACKSON =
            "org.springframework.modulith.events.jackson.JacksonEventSerializationConfiguration";

    final Receiver receiver;
    final JdbcTemplate jdbc;
    private final ConfigurableApplicationContext context;

    Application(String url, Receiver receiver, Class<?>... beans) {
        SpringApplication application = new SpringApplication(beans);
        application.addInitializers(starting -> starting.getBeanFactory().registerSingleton("receiver", receiver));
        this.receiver = receiver;
        this.context = application.run("--spring.datasource.url=" + url);
        this.jdbc = bean(JdbcTemplate.class);
        jdbc.execute("CREATE TABLE IF NOT EXISTS purchase (id BIGINT PRIMARY KEY, charge TEXT)");
    }

    <T> T bean(Class<T> type) {
        return context.getBean(type);
    }

    long count(String rows) {
        return requireNonNull(jdbc.queryForObject("SELECT COUNT(*) FROM " + rows, Long.class));
    }

    @Override
    public void close() {
        context.close();
    }
}
