package dev.idem.it.crash;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.CallMonitor;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.jdbc.JdbcStore;
import dev.idem.servers.Daemon;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.io.IOException;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.jdbc.DataSourceBuilder;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;
import org.springframework.core.io.ClassPathResource;
import org.springframework.dao.DuplicateKeyException;
import org.springframework.http.ResponseEntity;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.annotation.RestControllerAdvice;

/** Databases as they are deployed, and commits that fail. */
@Tag("once")
class DatabaseFaultsTest {

    @RestController
    static class Careless {
        private final JdbcTemplate jdbc;
        private final Effects effects;

        Careless(JdbcTemplate jdbc, Effects effects) {
            this.jdbc = jdbc;
            this.effects = effects;
        }

        @PostMapping("/swallow")
        @Idempotent
        @Transactional
        ResponseEntity<Integer> swallow(@RequestBody Effects.Job job) throws Exception {
            int run = effects.make(job.stubId()).run();
            assertThat(catchThrowable(() -> jdbc.execute("SELECT 1 / " + (run - 1))) != null)
                    .isEqualTo(run == 1);
            return ResponseEntity.ok(run);
        }
    }

    static class Payments {
        private final Effects effects;

        Payments(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(key = "#stubId")
        @Transactional
        public Effects.Done pay(String stubId) throws Exception {
            return effects.make(stubId);
        }
    }

    static class TwoDatabases {
        @Bean
        DataSource orders(Environment environment) {
            return DataSourceBuilder.create()
                    .url(environment.getProperty("orders"))
                    .username("root")
                    .build();
        }

        @Bean
        DataSource records(Environment environment) {
            return DataSourceBuilder.create()
                    .url(environment.getProperty("records"))
                    .username("root")
                    .build();
        }

        @Bean
        JdbcTemplate jdbc(DataSource orders) {
            return new JdbcTemplate(orders);
        }

        @Bean
        PlatformTransactionManager transactions(DataSource orders) {
            return new JdbcTransactionManager(orders);
        }
    }

    @ParameterizedTest
    @CsvSource({
        "POSTGRESQL, postgresql, READ_COMMITTED, false",
        "POSTGRESQL, postgresql, REPEATABLE_READ, true",
        "MARIADB, mariadb, READ_COMMITTED, true",
        "MARIADB, mariadb, REPEATABLE_READ, false",
        "MARIADB, mysql, REPEATABLE_READ, true"
    })
    @Tag("patient")
    void everyIsolationDriverAndCommitModeGivesOneEffectAndNoDeadlock(
            Backend backend, String driver, String isolation, boolean autoCommit) {
        Setup setup = backend.setup(Handlers.class)
                .set("spring.datasource.hikari.transaction-isolation", "TRANSACTION_" + isolation)
                .set("spring.datasource.hikari.auto-commit", autoCommit);
        fourInstancesRaceBehindARollback(setup.set(
                "spring.datasource.url", setup.get("spring.datasource.url").replace("jdbc:mariadb", "jdbc:" + driver)));
    }

    @Test
    @Tag("patient")
    void pgBouncerInTransactionModeChangesNothing() {
        Database server = Servers.POSTGRESQL.get();
        int port = Machine.freePort();
        try (Daemon bouncer = server.pgBouncer(port)) {
            fourInstancesRaceBehindARollback(Backend.POSTGRESQL
                    .setup(Handlers.class)
                    .set("spring.datasource.url", server.through(port, server.create()) + "?prepareThreshold=0"));
            assertThat(bouncer.output()).contains("login attempt");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void aCommitThatTheDatabaseRefusesStoresNoSuccess(Backend backend) {
        try (App app =
                backend.setup(Handlers.class, Careless.class, Violations.class).start()) {
            JdbcTemplate jdbc = app.bean(JdbcTemplate.class);
            jdbc.execute("ALTER TABLE effect ADD UNIQUE (stub_id) DEFERRABLE INITIALLY DEFERRED");
            for (String path : List.of("/own-transaction", "/service-transaction")) {
                Stub stub = Stub.plain();
                jdbc.update("INSERT INTO effect VALUES (?, 'in the way')", stub.id());

                Http.Reply refused = app.keyed(path, stub).send();
                jdbc.update("DELETE FROM effect");

                assertThat(refused.toString()).isEqualTo("412 violated");
                assertThat(refused.header("Location")).isNull();
                assertThat(app.keyed(path, stub).send().outcome()).isEqualTo("201");
            }

            Stub swallowed = Stub.plain();
            // PostgreSQL rolls this one back without a word, as it would without Idem.
            assertThat(app.keyed("/swallow", swallowed).send().toString()).isEqualTo("200 1");
            assertThat(app.rows(swallowed)).isZero();
            assertThat(app.keyed("/swallow", swallowed).send().toString()).isEqualTo("200 2");
            assertThat(app.rows(swallowed)).isEqualTo(1);
        }
    }

    @ParameterizedTest
    @CsvSource({
        "POSTGRESQL, /own-transaction, 201 replayed",
        "REDIS, /own-transaction, 409 outcome-unknown",
        "REDIS, /service-transaction, 409 outcome-unknown"
    })
    void aCommitWhoseAnswerIsLostIsNeverTakenForARollback(Backend backend, String path, String outcome)
            throws IOException {
        Database server = Servers.POSTGRESQL.get();
        try (FaultyLink link = new FaultyLink(server.port());
                App app = backend.setup(Handlers.class)
                        .set(
                                "spring.datasource.url",
                                server.through(link.port(), server.create()) + "?prepareThreshold=0")
                        .start()) {
            Stub stub = Stub.of(run -> link.loseReplyTo("COMMIT"));

            assertThat(app.keyed(path, stub).send().status()).isEqualTo(500);

            assertThat(app.keyed(path, stub).send().outcome()).isEqualTo(outcome);
            assertThat(app.rows(stub)).isEqualTo(1);
        }
    }

    @Test
    void aDatabaseThatIsDownGivesA503() throws IOException {
        Database server = Servers.POSTGRESQL.get();
        try (FaultyLink link = new FaultyLink(server.port());
                App app = Backend.POSTGRESQL
                        .setup(Handlers.class)
                        .set("spring.datasource.url", server.through(link.port(), server.create()))
                        .set("spring.datasource.hikari.connection-timeout", 300)
                        .start()) {
            Stub stub = Stub.plain();
            link.down(true);

            for (String path : List.of("/own-transaction", "/no-transaction", "/own-transaction")) {
                assertThat(app.keyed(path, stub).send().outcome()).isEqualTo("503 store-unavailable");
            }
            assertThat(stub.runs()).isZero();
        }
    }

    @Test
    void onMariaDbATransactionWithAnOlderSnapshotStillGetsTheResult() {
        try (App app = Backend.MARIADB
                .setup(Payments.class)
                .withoutWeb()
                .set("idem.wait-for", "0s")
                .start()) {
            Payments payments = app.bean(Payments.class);
            Stub stub = Stub.plain();

            app.transactions().executeWithoutResult(status -> {
                assertThat(app.rows(stub)).isZero();
                Effects.Done others = Race.of(1, i -> payments.pay(stub.id())).get(0);
                assertThat(app.rows(stub)).isZero();

                assertThat(catchThrowable(
                                () -> assertThat(payments.pay(stub.id())).isEqualTo(others)))
                        .isNull();
            });
        }
    }

    @Test
    void aCallFromATransactionsCallbacksIsRecordedThoughThatTransactionIsOver() {
        try (App app = Backend.H2
                .setup()
                .withoutWeb()
                .set("spring.datasource.hikari.auto-commit", false)
                .start()) {
            List<String> sent = new ArrayList<>();
            Consumer<String> mail =
                    key -> app.bean(Idem.class).guard("mail", key).run(() -> sent.add(key));

            for (int i = 0; i < 2; i++) {
                app.transactions()
                        .executeWithoutResult(status -> TransactionSynchronizationManager.registerSynchronization(
                                new TransactionSynchronization() {
                                    @Override
                                    public void afterCommit() {
                                        mail.accept("after commit");
                                    }

                                    @Override
                                    public void afterCompletion(int outcome) {
                                        mail.accept("after completion");
                                    }
                                }));
            }

            assertThat(sent).containsExactly("after commit", "after completion");
        }
    }

    @Test
    void aBusyPoolDoesNotStarveRenewals() throws SQLException {
        Setup setup = Backend.POSTGRESQL
                .setup(Handlers.class)
                .set("idem.lease", "500ms")
                .set("spring.datasource.hikari.maximum-pool-size", 1);
        try (App app = setup.start();
                App watcher = setup.start()) {
            Stub stub = Stub.blocking(run -> {});
            CompletableFuture<Http.Reply> running =
                    app.keyed("/service-transaction", stub).start();
            stub.awaitEntered();

            assertThat(app.bean(DataSource.class)
                            .unwrap(HikariDataSource.class)
                            .getHikariPoolMXBean()
                            .getIdleConnections())
                    .isZero();
            await().during(Duration.ofMillis(1500))
                    .until(() -> watcher.bean(Idem.class).keysInDoubt(1).isEmpty());
            stub.unblock();
            assertThat(running.join().outcome()).isEqualTo("201");
        }
    }

    @Test
    void withTwoDataSourcesOneMustBeNamedAndTheOthersTransactionsAreFollowed() {
        Database server = Servers.POSTGRESQL.get();
        Setup setup = Backend.H2
                .setup(Handlers.class, TwoDatabases.class)
                .set("orders", server.create())
                .set("records", server.create());
        assertThat(setup.startupFailure()).hasMessageContainingAll("[orders, records]", "idem.jdbc.data-source");

        try (App app = setup.set("idem.jdbc.data-source", "records").start()) {
            JdbcTemplate records = new JdbcTemplate(app.context().getBean("records", DataSource.class));
            Stub stub = Stub.of(run -> {
                // The claim is already committed, since no transaction on its own database will do that.
                assertThat(records.queryForList("SELECT state FROM idem_record", String.class))
                        .containsExactly("R");
                Stub.failingOnce(new IllegalStateException()).run(run);
            });

            assertThat(Stream.generate(() ->
                                    app.keyed("/own-transaction", stub).send().outcome())
                            .limit(3))
                    .containsExactly("500", "201", "201 replayed");
            assertThat(app.rows(stub)).isEqualTo(1);
        }
    }

    @Test
    void aUserWithoutDdlRightsIsPointedToTheSchemaAndWorksOnceItIsThere() throws IOException {
        Setup setup = Backend.POSTGRESQL.setup().withoutWeb().set("spring.datasource.username", "clerk");
        String url = setup.get("spring.datasource.url");
        Database.execute(url, "CREATE USER clerk", "REVOKE CREATE ON SCHEMA public FROM PUBLIC");
        String schema = "dev/idem/jdbc/schema-postgresql.sql";

        try (HikariDataSource clerk = new HikariDataSource()) {
            clerk.setJdbcUrl(url);
            clerk.setUsername("clerk");
            assertThatThrownBy(() -> new JdbcStore(clerk, clerk, true))
                    .hasMessageContainingAll("permission denied", schema);

            Database.execute(
                    url,
                    new ClassPathResource(schema).getContentAsString(UTF_8),
                    "GRANT SELECT, INSERT, UPDATE, DELETE ON idem_record TO clerk");
            try (Idem idem =
                    Idem.builder("test", new JdbcStore(clerk, clerk, true)).build()) {
                assertThat(Stream.of("first", "second")
                                .map(value -> idem.guard("op", "k").call(String.class, () -> value)))
                        .containsOnly("first");
            }
        }
    }

    @RestControllerAdvice
    static class Violations {
        @ExceptionHandler(DuplicateKeyException.class)
        ResponseEntity<String> violated() {
            return ResponseEntity.status(412).body("violated");
        }
    }

    private static void fourInstancesRaceBehindARollback(Setup setup) {
        Database.execute(
                setup.get("spring.datasource.url"), "CREATE TABLE effect (stub_id VARCHAR(64), id VARCHAR(64))");
        List<App> instances =
                Stream.generate(setup.add(CallMonitor.class)::start).limit(4).toList();
        try {
            for (String path : List.of("/own-transaction", "/service-transaction")) {
                Stub stub = Stub.blocking(Stub.failingOnce(new IllegalStateException()));
                CompletableFuture<Http.Reply> first =
                        instances.get(0).keyed(path, stub).start();
                stub.awaitEntered();
                List<CompletableFuture<Http.Reply>> rest = new ArrayList<>();
                for (App other : instances.subList(1, 4)) {
                    long claims = other.monitor().claims();
                    rest.add(other.keyed(path, stub).start());
                    other.monitor().awaitClaims(claims + 1);
                }
                stub.unblock();

                assertThat(first.join().status()).isEqualTo(500);
                assertThat(rest)
                        .map(reply -> reply.join().outcome())
                        .containsExactlyInAnyOrder("201", "201 replayed", "201 replayed");
                assertThat(instances.get(0).rows(stub)).isEqualTo(1);
            }
            for (int round = 0; round < 20; round++) {
                Stub stub = Stub.plain();
                assertThat(Race.of(
                                4,
                                i -> instances
                                        .get(i)
                                        .keyed("/own-transaction", stub)
                                        .send()
                                        .status()))
                        .containsOnly(201);
                assertThat(stub.runs()).isEqualTo(1);
            }
        } finally {
            instances.forEach(App::close);
        }
    }
}
