package dev.idem.it.stores;

import static dev.idem.it.stores.OpenStore.elsewhere;
import static dev.idem.it.stores.OpenStore.newClaims;
import static dev.idem.store.Found.Signal.ACQUIRED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.it.rig.Servers;
import dev.idem.jdbc.JdbcStore;
import dev.idem.servers.Daemon;
import dev.idem.servers.Machine;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.test.Race;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.StreamHandler;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A table from before the index on open keys works as it is, and gets that index while it is in use. */
@Tag("once")
@Tag("patient")
@Timeout(90)
class JdbcIndexUpgradeTest {

    private final List<String> logged = new CopyOnWriteArrayList<>();
    private final Logger log = Logger.getLogger("dev.idem.jdbc.IndexUpgrade");
    private final Handler handler = new StreamHandler() {
        @Override
        public synchronized void publish(LogRecord record) {
            logged.add(record.getMessage());
        }
    };
    private final List<JdbcStore> instances = new CopyOnWriteArrayList<>();

    @BeforeEach
    void listen() {
        // An application of an earlier test may have left the root level at OFF.
        log.setLevel(Level.INFO);
        log.addHandler(handler);
    }

    @AfterEach
    void close() {
        log.removeHandler(handler);
        instances.forEach(JdbcStore::close);
    }

    @ParameterizedTest
    @EnumSource(names = {"H2", "POSTGRESQL", "MARIADB"})
    void withoutCreateTableTheLogGivesAStatementThatAddsIt(PoolSetup setup) {
        try (OpenStore open = setup.open()) {
            Claim inDoubt = newClaims(1, 0).get(0);
            open.jdbc().execute(setup.dropIndex());
            open.store().claim(inDoubt);

            assertThat(start(open, false).inDoubt(OpenStore.NAMESPACE, 10)).hasSize(1);
            assertThat(logged).singleElement().asString().contains("lacks the index");

            followAdvice(open);
            assertThat(start(open, false).inDoubt(OpenStore.NAMESPACE, 10)).hasSize(1);
            assertThat(logged).isEmpty();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"H2", "POSTGRESQL"})
    void instancesThatStartTogetherAddItWhileATransactionIsOpenAndWritesGoOn(PoolSetup setup) {
        try (OpenStore open = setup.open()) {
            open.committed(() -> open.jdbc().update(setup.dropIndex()));

            open.transaction().executeWithoutResult(status -> {
                open.store().claim(newClaims(1, 60_000).get(0).inTransaction());
                Race.of(3, i -> start(open, true));
                for (Claim claim : newClaims(3, 60_000)) {
                    assertThat(elsewhere(() -> open.store().claim(claim))).isEqualTo(ACQUIRED);
                }
            });

            assertIndexIsAdded(open);
        }
    }

    @Tag("soak")
    @ParameterizedTest
    @EnumSource(
            names = {
                "MARIADB",
                "MARIADB_MYSQL_DRIVER_BEHIND_WALL",
                "POSTGRESQL_BEHIND_WALL",
                "POSTGRESQL_REPEATABLE_READ_NO_AUTO_COMMIT",
                "POSTGRESQL_SERIALIZABLE"
            })
    void soTheyDoWithOtherSettings(PoolSetup setup) {
        instancesThatStartTogetherAddItWhileATransactionIsOpenAndWritesGoOn(setup);
    }

    @Test
    @Tag("soak")
    @Tag("mysql")
    void soTheyDoOnMySql() {
        instancesThatStartTogetherAddItWhileATransactionIsOpenAndWritesGoOn(PoolSetup.MYSQL);
    }

    @Test
    void anIndexWhoseBuildWasBrokenOffIsBuiltAgainBehindPgBouncer() {
        int port = Machine.freePort();
        try (Daemon bouncer = Servers.POSTGRESQL.get().pgBouncer(port);
                OpenStore open = PoolSetup.POSTGRESQL.openThrough(port, "?prepareThreshold=0")) {
            breakOffABuild(open);

            start(open, true);

            assertIndexIsAdded(open);
            assertThat(bouncer.output()).contains("login attempt");
        }
    }

    @Test
    void afterAnInstanceHasDiedInItsBuildTheLogGivesStatementsThatAddIt() {
        try (OpenStore open = PoolSetup.POSTGRESQL.open()) {
            breakOffABuild(open);
            Claim any = newClaims(1, 60_000).get(0);
            open.store()
                    .claim(new Claim(
                            new Digest(0, -1), 1, Digest.NONE, Digest.NONE, false, false, any.times(), any.label()));

            start(open, true);

            await().until(() -> !logged.isEmpty());
            assertThat(logged).singleElement().asString().contains("Another instance");
            followAdvice(open);
            start(open, false);
            assertThat(logged).isEmpty();
        }
    }

    private static void breakOffABuild(OpenStore open) {
        open.store().claimAll(newClaims(2, 0));
        open.jdbc().execute(PoolSetup.POSTGRESQL.dropIndex());
        assertThatThrownBy(() -> open.jdbc()
                        .execute("CREATE UNIQUE INDEX CONCURRENTLY idem_record_open ON idem_record (namespace)"))
                .hasStackTraceContaining("could not create unique index");
    }

    private void followAdvice(OpenStore open) {
        Stream.of(logged.remove(0).replaceFirst(".*: ", "").split("; ")).forEach(open.jdbc()::execute);
    }

    private void assertIndexIsAdded(OpenStore open) {
        await().atMost(Duration.ofSeconds(40)).until(() -> logged.stream().anyMatch(line -> line.contains("now has")));
        start(open, false);
        assertThat(logged).allMatch(line -> line.contains("now has the index") || line.contains("Another instance"));
    }

    private JdbcStore start(OpenStore open, boolean createTable) {
        JdbcStore store = new JdbcStore(open.pool(), new JdbcStore.Options(createTable, null, null));
        instances.add(store);
        return store;
    }
}
