package dev.idem.cloud;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.spi.Observer;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntConsumer;
import java.util.function.Supplier;
import org.springframework.beans.factory.support.BeanDefinitionRegistryPostProcessor;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.cloud.stream.function.StreamBridge;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.util.function.SingletonSupplier;

/** A test application, with a database of its own behind a link that a test can take down. */
final class Shop implements AutoCloseable {

    private static final Supplier<Database> POSTGRESQL = SingletonSupplier.of(Database::postgresql);

    final FaultyLink toStore;
    private final JdbcTemplate database;
    private final Map<String, Object> properties = new HashMap<>();
    private ConfigurableApplicationContext context;

    @EnableAutoConfiguration
    static class Base {
        @Bean
        static Work work(JdbcTemplate jdbc) {
            return new Work(jdbc);
        }

        @Bean
        static Outcomes outcomes() {
            return new Outcomes();
        }

        /** With -Dguard=off, removes Idem's advice. That shows whether a test fails when nothing guards the method. */
        @Bean
        static BeanDefinitionRegistryPostProcessor guardSwitch() {
            return registry -> {
                if ("off".equals(System.getProperty("guard"))) {
                    registry.removeBeanDefinition("idemAdvisor");
                    registry.removeBeanDefinition("idemGuardedMethods");
                }
            };
        }
    }

    /** The effect of each test method. A test can give an order a script, which gets the number of the run after its insert. */
    static class Work {
        final Map<String, IntConsumer> scripts = new ConcurrentHashMap<>();
        private final Map<String, AtomicInteger> runs = new ConcurrentHashMap<>();
        private final JdbcTemplate jdbc;

        Work(JdbcTemplate jdbc) {
            this.jdbc = jdbc;
        }

        void on(Order order) {
            jdbc.update("insert into shipment (order_no) values (?)", order.orderNo());
            int run = runs.computeIfAbsent(order.orderNo(), unused -> new AtomicInteger())
                    .incrementAndGet();
            scripts.getOrDefault(order.orderNo(), unused -> {}).accept(run);
        }

        int runsOf(Order order) {
            return runs.getOrDefault(order.orderNo(), new AtomicInteger()).get();
        }
    }

    static class Outcomes implements Observer {
        private final Map<String, AtomicInteger> counts = new ConcurrentHashMap<>();

        @Override
        public void outcome(String operation, String outcome) {
            count(outcome).incrementAndGet();
        }

        AtomicInteger count(String outcome) {
            return counts.computeIfAbsent(outcome, unused -> new AtomicInteger());
        }
    }

    Shop() {
        Database server = POSTGRESQL.get();
        String url = server.create();
        toStore = new FaultyLink(server.port());
        database = new JdbcTemplate(new DriverManagerDataSource(url, Database.USER, ""));
        database.execute("create table shipment (order_no text)");
        set("spring.application.name", "shop");
        set("spring.main.banner-mode", "off");
        set("spring.main.web-application-type", "none");
        set("logging.level.root", "warn");
        set("spring.datasource.url", server.through(toStore.port(), url));
        set("spring.datasource.username", Database.USER);
        set("spring.datasource.hikari.minimum-idle", 1);
        set("spring.cloud.stream.function.autodetect", false);
    }

    Shop set(String name, Object value) {
        properties.put(name, value);
        return this;
    }

    /** Binds a function, or a composition, to a destination. */
    Shop bind(String definition, String destination, String group) {
        properties.merge("spring.cloud.function.definition", definition, (known, added) -> known + ";" + added);
        String binding = "spring.cloud.stream.bindings." + definition.replace("|", "") + "-in-0";
        return set(binding + ".destination", destination).set(binding + ".group", group);
    }

    Shop start(Class<?>... sources) {
        stop();
        context = new SpringApplicationBuilder(Base.class)
                .sources(sources)
                .properties(properties)
                .run();
        return this;
    }

    <T> T bean(Class<T> type) {
        return context.getBean(type);
    }

    <T> T bean(String name, Class<T> type) {
        return context.getBean(name, type);
    }

    void script(Order order, IntConsumer script) {
        bean(Work.class).scripts.put(order.orderNo(), script);
    }

    void failOnce(Order order) {
        script(order, run -> {
            if (run == 1) {
                throw new IllegalStateException("The first run fails");
            }
        });
    }

    int runsOf(Order order) {
        return bean(Work.class).runsOf(order);
    }

    /** Counts the committed effects, without going through the link. */
    int rowsOf(Order order) {
        return database.queryForObject(
                "select count(*) from shipment where order_no = ?", Integer.class, order.orderNo());
    }

    void send(String destination, Object message) {
        assertThat(bean(StreamBridge.class).send(destination, message)).isTrue();
    }

    /** Starts something, and waits until Idem has given this many further calls the outcome. */
    void await(int calls, String outcome, Runnable cause) {
        AtomicInteger count = bean(Outcomes.class).count(outcome);
        int before = count.get();
        cause.run();
        Machine.until(calls + " calls with " + outcome, () -> count.get() >= before + calls);
    }

    int count(String outcome) {
        return bean(Outcomes.class).count(outcome).get();
    }

    void stop() {
        if (context != null) {
            context.close();
        }
    }

    @Override
    public void close() throws IOException {
        stop();
        toStore.close();
    }
}
