package dev.idem.it.outbox;

import static dev.idem.it.outbox.Sender.job;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.Outbox;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects.Job;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.it.stores.LockWaits;
import dev.idem.servers.Database;
import dev.idem.servers.Machine;
import dev.idem.spring.OutboxHandler;
import jakarta.persistence.EntityManager;
import jakarta.persistence.PersistenceContext;
import java.io.IOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Primary;
import org.springframework.context.annotation.Scope;
import org.springframework.core.env.Environment;
import org.springframework.core.io.ClassPathResource;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.transaction.annotation.Transactional;

/** The outbox in applications that are set up in other ways, and across their restarts. */
@Tag("wide")
@Timeout(60)
class OutboxSetupTest {

    record Receipt(String to, String subject, int amount) {}

    record Letter(int amount, String subject, String to) {}

    static class Mailer {
        @OutboxHandler("mail")
        void send(Receipt receipt) throws IOException {
            throw new IOException("This release cannot send mail");
        }
    }

    static class Postman {
        final List<Letter> delivered = new CopyOnWriteArrayList<>();

        @OutboxHandler("mail")
        void deliver(Letter letter) {
            delivered.add(letter);
        }
    }

    static class TwoParameters {
        @OutboxHandler("mail")
        void send(Receipt receipt, String key) {}
    }

    static class Unfinished {
        @OutboxHandler("mail")
        CompletableFuture<Void> send(Receipt receipt) {
            return new CompletableFuture<>();
        }
    }

    static class Nameless {
        @OutboxHandler(" ")
        void send(Receipt receipt) {}
    }

    @Scope("prototype")
    static class Prototype extends Mailer {}

    static class OnlyAdds {
        OnlyAdds(Outbox outbox) {}
    }

    @AutoConfigurationPackage
    static class Warehouse {
        @PersistenceContext
        private EntityManager entities;

        @Transactional
        public void pack(String id, Outbox outbox, Job job) {
            entities.persist(Parcel.of(id));
            outbox.add("label", job);
            outbox.add("plain", job, id);
        }

        @OutboxHandler("label")
        @Transactional
        public void label(Job job) throws Exception {
            entities.persist(Parcel.of("label of " + job.stubId()));
        }
    }

    static class DatabasePerTenant {
        @Bean
        HikariDataSource homePool(Environment environment) {
            return pool(environment.getProperty("spring.datasource.url"));
        }

        @Bean
        HikariDataSource acmePool(Environment environment) {
            return pool(environment.getProperty("acme-url"));
        }

        @Bean
        @Primary
        DataSource dataSource(HikariDataSource homePool, HikariDataSource acmePool) {
            AbstractRoutingDataSource router = new AbstractRoutingDataSource() {
                @Override
                protected Object determineCurrentLookupKey() {
                    Caller caller = Receivers.Scope.CALLER.get();
                    return caller == null ? null : caller.tenant();
                }
            };
            router.setTargetDataSources(Map.of("acme", acmePool));
            router.setDefaultTargetDataSource(homePool);
            return router;
        }

        private static HikariDataSource pool(String url) {
            HikariDataSource pool = new HikariDataSource();
            pool.setJdbcUrl(url);
            pool.setUsername(Database.USER);
            pool.setMinimumIdle(0);
            return pool;
        }
    }

    /** The first release parks the entry at its first failure, so the second gets it only when an operator retries it. */
    @Test
    void anEncryptedEntryOutlivesARenamedHandlerAReorderedPayloadAndANewKey() {
        Setup first = on(Backend.POSTGRESQL, Mailer.class)
                .set("idem.encryption-keys", key("o"))
                .set("idem.outbox.give-up-after", "0s");
        try (Sender sender = new Sender(first.start())) {
            sender.commit(outbox -> outbox.add("mail", new Receipt("alice", "your secret", 7)));
            assertThat(sender.awaitFailure().isParked()).isTrue();
            assertThat(new String(
                            sender.jdbc().queryForObject("SELECT payload FROM idem_work", byte[].class), ISO_8859_1))
                    .doesNotContain("secret");
        }

        try (Sender sender = new Sender(after(first, Postman.class)
                .set("idem.encryption-keys", key("n") + "," + key("o"))
                .start())) {
            assertThat(sender.awaitFailure().retry()).isTrue();
            sender.drain();
            assertThat(sender.app().bean(Postman.class).delivered)
                    .containsExactly(new Letter(7, "your secret", "alice"));
        }
    }

    /** With a lease of ten minutes, the second instance can only get what the first has given back. */
    @Test
    void aShutdownWaitsForTheRunningHandlerAndLeavesTheRestToTheNextInstance() {
        Setup setup =
                on(Backend.POSTGRESQL, Receivers.class).set("idem.lease", "10m").set("idem.outbox.concurrency", 1);
        Sender sender = new Sender(setup.start());
        SmartLifecycle background = sender.app().context().getBean("idemBackgroundMethods", SmartLifecycle.class);
        Stub running = sender.send("transactional", Stub.blocking(run -> {}), "key");
        running.awaitEntered();
        List<Stub> waiting = List.of(
                sender.send("transactional", Stub.plain()),
                sender.send("transactional", Stub.plain(), "key"),
                sender.send("transactional", Stub.plain(), "another key"));

        CompletableFuture<Void> closed = CompletableFuture.runAsync(sender::close);
        Machine.until("the shutdown to begin", () -> !background.isRunning());
        running.unblock();
        closed.join();

        assertThat(waiting).map(Stub::runs).containsOnly(0);
        try (Sender next = new Sender(setup.start())) {
            next.drain();
            assertThat(running.runs()).isOne();
            assertThat(Stream.concat(Stream.of(running), waiting.stream()))
                    .map(next.app()::rows)
                    .containsOnly(1);
        }
    }

    static Stream<Arguments> unusableHandlers() {
        return Stream.of(
                Arguments.of(List.of(TwoParameters.class), "cannot be called"),
                Arguments.of(List.of(Unfinished.class), "may go on after it returns"),
                Arguments.of(List.of(Nameless.class), "1 to 255 printable characters"),
                Arguments.of(List.of(Prototype.class), "is not a singleton"),
                Arguments.of(List.of(Mailer.class, Postman.class), "'mail' has two handlers"));
    }

    @ParameterizedTest(name = "{1}")
    @MethodSource("unusableHandlers")
    void aHandlerThatCouldNotWorkStopsStartUp(List<Class<?>> beans, String reason) {
        assertThat(on(Backend.H2, beans.toArray(Class<?>[]::new)).startupFailure())
                .hasMessageContaining(reason);
    }

    @Test
    void anOutboxWithoutADatabaseStopsStartUp() {
        assertThat(List.<Class<?>>of(Mailer.class, OnlyAdds.class))
                .allSatisfy(bean -> assertThat(new Setup(bean)
                                .withoutWeb()
                                .set("idem.store", "memory")
                                .startupFailure())
                        .hasMessageContaining("needs a database"));
    }

    @Test
    void withItsKeysInRedisAnApplicationHasItsOutboxInItsDatabase() throws Exception {
        try (Sender sender = new Sender(on(Backend.REDIS, Receivers.class).start())) {
            Stub stub = sender.send("transactional", Stub.of(Stub.failingOnce(new IOException("down"))));
            sender.runDueWork();
            sender.drain();

            assertThat(List.of(stub.runs(), sender.app().rows(stub))).containsExactly(2, 1);
        }
    }

    @Test
    void theTableIsMadeOnlyForAnApplicationThatNeedsItAndAllowsThat() {
        Setup without = on(Backend.POSTGRESQL);
        JdbcTemplate jdbc = at(without.get("spring.datasource.url"));
        try (App app = without.start()) {
            assertThat(app.bean(Idem.class).backlog().outbox()).isEmpty();
        }
        Setup with = after(without, Receivers.class).set("idem.jdbc.create-table", false);

        assertThat(with.startupFailure()).hasMessageContaining("idem_work");
        assertThat(jdbc.queryForList("SELECT tablename FROM pg_tables WHERE tablename LIKE 'idem%'", String.class))
                .containsExactly("idem_record");

        new ResourceDatabasePopulator(new ClassPathResource("dev/idem/jdbc/work-postgresql.sql"))
                .execute(jdbc.getDataSource());
        try (Sender sender = new Sender(with.start())) {
            sender.send("plain", Stub.plain(), "key").awaitEntered();
        }
    }

    @Test
    void underJpaEntriesCommitWithTheFlushOrFailWithIt() throws Exception {
        Setup setup = on(Backend.POSTGRESQL, Receivers.class, Warehouse.class)
                .with("jpa")
                .set("spring.jpa.hibernate.ddl-auto", "update")
                .set("spring.datasource.hikari.maximum-pool-size", 1);
        try (Sender sender = new Sender(setup.start())) {
            Warehouse warehouse = sender.app().bean(Warehouse.class);
            Stub packed = Stub.plain();
            Stub refused = Stub.plain();

            warehouse.pack("1", sender.outbox(), job(packed));
            assertThatThrownBy(() -> warehouse.pack("1", sender.outbox(), job(refused)))
                    .isInstanceOf(DataIntegrityViolationException.class);
            Stub checked = sender.send("transactional", Stub.of(Stub.failingOnce(new IOException("down"))));
            sender.runDueWork();
            sender.drain();

            assertThat(List.of(
                            packed.runs(),
                            refused.runs(),
                            checked.runs(),
                            sender.app().rows(checked)))
                    .containsExactly(1, 0, 2, 1);
            assertThat(sender.jdbc().queryForList("SELECT id FROM parcel", String.class))
                    .containsExactlyInAnyOrder("1", "label of " + packed.id());
        }
    }

    @Test
    void aTenantsEntryIsKeptAndHandledInItsOwnDatabaseAlsoAfterARestart() throws Exception {
        String acme = Servers.POSTGRESQL.get().create();
        Setup setup = withDatabaseOfAcme(acme);
        assertThat(setup.startupFailure()).hasMessageContaining("routing DataSource");
        Stub stub = parkEntryOfAcme(setup.add(Receivers.Scope.class));

        try (Connection blocker = lockWorkTable(acme);
                Sender sender = new Sender(setup.start())) {
            // The lock holds up the poller's first look for the table, so that the operator asks before its answer.
            Machine.until("the poller to look for the table", () -> LockWaits.count(at(acme)) > 0);
            CompletableFuture<Long> retried =
                    CompletableFuture.supplyAsync(() -> sender.backlog().retryParked("transactional"));
            Machine.until("the operator to ask", () -> retried.isDone() || LockWaits.count(at(acme)) > 1);
            blocker.rollback();

            assertThat(retried.join()).isOne();
            Machine.until(
                    "the entry to be removed",
                    () -> at(acme).queryForList("SELECT id FROM idem_work").isEmpty());

            assertThat(at(acme).queryForList("SELECT stub_id FROM effect", String.class))
                    .containsExactly(stub.id());
            assertThat(sender.app().rows(stub)).isZero();
        }
    }

    @Test
    void anOutageDuringTheFirstLookForATenantsTableHidesNoEntryAfterwards() throws Exception {
        String acme = Servers.POSTGRESQL.get().create();
        Setup setup = withDatabaseOfAcme(acme).add(Receivers.Scope.class);
        parkEntryOfAcme(setup);

        try (Connection blocker = lockWorkTable(acme);
                Sender sender = new Sender(setup.start())) {
            // The lock holds each look for the table until the server ends its connection, as a restart would.
            CompletableFuture<Long> retried =
                    CompletableFuture.supplyAsync(() -> sender.backlog().retryParked("transactional"));
            Machine.until("the operator's call to end", () -> {
                endConnectionsThatWaitForALock(acme);
                return retried.isDone();
            });
            blocker.rollback();

            assertThat(retried.join())
                    .as("entries retried in a database that is down")
                    .isZero();
            assertThat(sender.backlog().retryParked("transactional")).isOne();
        }
    }

    private static Setup withDatabaseOfAcme(String url) {
        at(url).execute("CREATE TABLE effect (stub_id VARCHAR(64), id VARCHAR(64))");
        return on(Backend.POSTGRESQL, Receivers.class, DatabasePerTenant.class)
                .set("acme-url", url)
                .set("idem.tenant-header", "Tenant")
                .set("idem.outbox.give-up-after", "0s");
    }

    /** Runs the application until an entry has failed for the first time, and stops it. */
    private static Stub parkEntryOfAcme(Setup setup) throws Exception {
        Caller alice = new Caller("alice", "acme");
        Stub stub = Stub.of(Stub.failingOnce(new IOException("down")));
        try (Sender sender = new Sender(setup.start());
                AutoCloseable unused = new Receivers.Scope().enter(alice)) {
            sender.app()
                    .bean(Idem.class)
                    .runAs(alice, () -> sender.commit(outbox -> outbox.add("transactional", job(stub))));
            sender.awaitFailure();
        }
        return stub;
    }

    private static void endConnectionsThatWaitForALock(String url) {
        at(url).execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                + " WHERE datname = current_database() AND wait_event_type = 'Lock'");
    }

    private static Setup on(Backend backend, Class<?>... beans) {
        return backend.setup(beans).withoutWeb().set("idem.namespace", "shop");
    }

    /** Returns another release of an application, on the same database. */
    private static Setup after(Setup earlier, Class<?>... beans) {
        return on(Backend.H2, beans).set("spring.datasource.url", earlier.get("spring.datasource.url"));
    }

    private static JdbcTemplate at(String url) {
        return new JdbcTemplate(new DriverManagerDataSource(url, Database.USER, ""));
    }

    private static Connection lockWorkTable(String url) throws SQLException {
        Connection connection = DriverManager.getConnection(url, Database.USER, "");
        connection.setAutoCommit(false);
        try (Statement statement = connection.createStatement()) {
            statement.execute("LOCK TABLE idem_work");
        }
        return connection;
    }

    private static String key(String letter) {
        return Base64.getEncoder().encodeToString(letter.repeat(32).getBytes(ISO_8859_1));
    }
}
