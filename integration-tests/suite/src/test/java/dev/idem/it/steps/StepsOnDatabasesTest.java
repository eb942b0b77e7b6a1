package dev.idem.it.steps;

import static dev.idem.spring.Idempotent.Effects.STEPS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.IdemException;
import dev.idem.Steps;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.spring.Idempotent;
import java.net.SocketTimeoutException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.jdbc.core.JdbcTemplate;

/** Transaction steps on databases that lose answers, are strict about isolation, or hold the locks of stalled workers. */
@Tag("soak")
@Timeout(60)
class StepsOnDatabasesTest {
    private static final String ISOLATION = "spring.datasource.hikari.transaction-isolation";

    static class Checkout {
        private final Effects effects;

        Checkout(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(name = "checkout", key = "#id", effects = STEPS, resumeWithin = "1h")
        public String byItself(String id) throws Exception {
            return Purchase.run(id, effects);
        }

        @Idempotent(key = "#id", effects = STEPS)
        public String byRepeat(String id) throws Exception {
            return Purchase.run(id, effects);
        }

        @Idempotent(key = "#id", effects = STEPS)
        public String tryingTwice(String id) throws Exception {
            Steps.Action<Exception> order = () -> effects.make(id);
            try {
                Steps.current().transaction("order", order);
            } catch (RuntimeException lostAnswer) {
                Steps.current().transaction("order", order);
            }
            return "ordered";
        }
    }

    private static Setup on(Backend backend) {
        return backend.setup(Checkout.class).withoutWeb().set("idem.lease", "2s");
    }

    @ParameterizedTest
    @MethodSource("dev.idem.it.rig.Backend#databaseServers")
    void aStepWhoseCommitHadNoAnswerIsNotCommittedAgain(Backend backend) throws Exception {
        Database server = backend.server();
        // PostgreSQL's driver sends the text of COMMIT only once on each connection, unless it is told to prepare
        // nothing.
        String options = backend == Backend.POSTGRESQL ? "?prepareThreshold=0" : "";
        try (FaultyLink link = new FaultyLink(server.port());
                App app = on(backend)
                        .set("idem.lease", "30s")
                        .set("spring.datasource.url", server.through(link.port(), server.create()) + options)
                        .start()) {
            Checkout checkout = app.bean(Checkout.class);
            Stub.Behaviour losingTheAnswer = run -> {
                if (run == 1) {
                    link.loseReplyTo("COMMIT");
                }
            };

            Purchase repeated = new Purchase(losingTheAnswer, run -> {});
            assertThatThrownBy(() -> checkout.byRepeat(repeated.id())).isInstanceOf(RuntimeException.class);
            assertThat(checkout.byRepeat(repeated.id())).isEqualTo("paid");
            repeated.assertFinishedOnce(app);

            Purchase resumed = new Purchase(losingTheAnswer, run -> {});
            assertThatThrownBy(() -> checkout.byItself(resumed.id())).isInstanceOf(IdemException.InProgress.class);
            resumed.hurry(app);
            resumed.assertFinishedOnce(app);

            Stub retried = Stub.of(losingTheAnswer);
            assertThatThrownBy(() -> checkout.tryingTwice(retried.id())).isInstanceOf(IdemException.InProgress.class);
            assertThat(checkout.tryingTwice(retried.id())).isEqualTo("ordered");
            assertThat(app.rows(retried)).isEqualTo(1);
        }
    }

    @ParameterizedTest
    @MethodSource("dev.idem.it.rig.Backend#databaseServers")
    void aStepsSnapshotMayOutlastTheLease(Backend backend) throws Exception {
        Setup setup = on(backend).set(ISOLATION, "TRANSACTION_REPEATABLE_READ");
        if (backend == Backend.MARIADB) {
            setup.set("spring.datasource.hikari.connection-init-sql", "SET innodb_snapshot_isolation = ON");
        }
        try (App app = setup.start()) {
            JdbcTemplate jdbc = app.bean(JdbcTemplate.class);
            Callable<Long> leaseEnd = () -> jdbc.queryForObject("SELECT MAX(lease_until) FROM idem_record", Long.class);
            Purchase purchase = new Purchase(
                    run -> {
                        long inSnapshot = leaseEnd.call();
                        // Awaitility reads on another thread, and so outside the transaction.
                        await().until(leaseEnd, renewed -> renewed > inSnapshot + 2500);
                    },
                    run -> {});

            assertThat(app.bean(Checkout.class).byItself(purchase.id())).isEqualTo("paid");

            purchase.assertFinishedOnce(app);
            assertThat(purchase.order.runs()).isEqualTo(1);
        }
    }

    @Test
    void underASerializableDefaultConcurrentOperationsAllFinishOnce() throws Exception {
        Setup setup = on(Backend.POSTGRESQL);
        String url = setup.get("spring.datasource.url");
        Database.execute(
                url,
                "ALTER DATABASE " + url.substring(url.lastIndexOf('/') + 1)
                        + " SET default_transaction_isolation = serializable");
        List<Purchase> purchases = Stream.generate(() -> Purchase.whoseGateway(run -> {}))
                .limit(200)
                .toList();
        ExecutorService threads = Executors.newFixedThreadPool(8);
        try (App app = setup.start()) {
            Checkout checkout = app.bean(Checkout.class);

            List<Future<String>> results = threads.invokeAll(purchases.stream()
                    .<Callable<String>>map(each -> () -> checkout.byItself(each.id()))
                    .toList());

            for (Future<String> result : results) {
                assertThat(result.get()).isEqualTo("paid");
            }
            purchases.forEach(each -> each.assertFinishedOnce(app));
        } finally {
            threads.shutdown();
        }
    }

    @ParameterizedTest
    @MethodSource("dev.idem.it.rig.Backend#databaseServers")
    void workersThatStallJustBeforeTheirCommitsHoldUpNoOtherOperation(Backend backend) throws Exception {
        Setup setup = on(backend).set("spring.datasource.hikari.connection-timeout", 2000);
        AtomicBoolean down = new AtomicBoolean(true);
        List<Purchase> purchases = Stream.generate(() -> Purchase.whoseGateway(run -> {
                    if (down.get()) {
                        throw new SocketTimeoutException();
                    }
                }))
                .limit(21)
                .toList();
        try (App first = setup.start()) {
            purchases.forEach(
                    each -> assertThatThrownBy(() -> first.bean(Checkout.class).byItself(each.id()))
                            .isInstanceOf(IdemException.InProgress.class));
        }
        down.set(false);
        String url = setup.get("spring.datasource.url");
        Database.execute(url, "UPDATE idem_work SET due_at = created_at");
        Purchase last = purchases.get(20);

        try (Connection stalled = DriverManager.getConnection(url, Database.USER, "");
                Statement locks = stalled.createStatement()) {
            stalled.setAutoCommit(false);
            stalled.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
            for (Purchase each : purchases.subList(0, 20)) {
                locks.execute(
                        "UPDATE idem_work SET revision = revision WHERE id = (SELECT id FROM idem_record WHERE record_key = '"
                                + each.id() + "')");
            }
            try (App second = setup.start()) {
                try {
                    last.assertFinishedOnce(second);
                } finally {
                    stalled.rollback();
                }
                purchases.forEach(each -> each.assertFinishedOnce(second));
            }
        }
    }
}
