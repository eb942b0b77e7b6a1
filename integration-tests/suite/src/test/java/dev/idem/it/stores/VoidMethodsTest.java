package dev.idem.it.stores;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.KeyInDoubt;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Base64;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import javax.sql.DataSource;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.transaction.TransactionSystemException;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** A transactional method with no result, whose record PostgreSQL writes as done with the claim. */
@Tag("once")
@Tag("patient")
@Timeout(120)
class VoidMethodsTest {
    private static final long DAY = 86_400_000;

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Service.class)
            .set("idem.wait-for", "0s")
            .set("idem.encryption-keys", Base64.getEncoder().encodeToString(new byte[32])));

    interface Body {
        void run() throws Exception;
    }

    static class Declined extends Exception {}

    static class Service {
        @Idempotent(key = "#key", ignore = "body", ttl = "1d", retryOn = Declined.class)
        @Transactional
        public void plain(String key, Body body) throws Exception {
            body.run();
        }

        @Idempotent(key = "#key", ignore = "body", ttl = "10s")
        @Transactional
        public void brief(String key, Body body) throws Exception {
            body.run();
        }

        @Idempotent(key = "#key", ignore = "body")
        @Transactional(isolation = Isolation.SERIALIZABLE)
        public void serializable(String key, Body body) throws Exception {
            body.run();
        }

        @Idempotent(key = "#key", ignore = "body")
        @Transactional
        public void alwaysCommits(String key, Body body) throws Exception {
            body.run();
        }

        @Idempotent(key = "#key", ignore = "body")
        @Transactional
        public void seldomCommits(String key, Body body) throws Exception {
            body.run();
        }

        @Idempotent(key = "#key", ignore = "body")
        @Transactional
        public void commitsOnce(String key, Body body) throws Exception {
            body.run();
        }
    }

    private final String key = UUID.randomUUID().toString();
    private final AtomicInteger runs = new AtomicInteger();
    private App app;
    private Service service;
    private JdbcTemplate jdbc;

    @BeforeEach
    void letEachOperationBeSeenOnce() throws Exception {
        app = APPS.on(Backend.POSTGRESQL);
        service = app.bean(Service.class);
        jdbc = app.bean(JdbcTemplate.class);
        service.plain("before " + key, () -> {});
        service.brief("before " + key, () -> {});
        service.serializable("before " + key, () -> {});
        service.seldomCommits("before " + key, () -> {});
        jdbc.update("DELETE FROM idem_record");
    }

    @Test
    void itsTransactionWritesTheRecordOnceAndARepeatIsReplayed() throws Exception {
        service.plain(key, runs::incrementAndGet);
        APPS.other(Backend.POSTGRESQL).bean(Service.class).plain(key, runs::incrementAndGet);

        assertThat(runs).hasValue(1);
        assertThat(wasWrittenByItsFirstStatement()).isTrue();
        assertThat(jdbc.queryForMap(
                        "SELECT state, lease_until, ttl, namespace, operation, caller, record_key FROM idem_record"))
                .allSatisfy((column, value) -> assertThat(value).isEqualTo(column.equals("state") ? "D" : null));
    }

    @Test
    void theTtlCountsFromTheCommitAfterALongTransactionAndIfItIsShort() throws Exception {
        AtomicReference<Long> end = new AtomicReference<>();
        service.plain(key, () -> {
            Machine.sleep(1100);
            end.set(System.currentTimeMillis());
        });
        assertThat(column("expires_at", Long.class)).isGreaterThanOrEqualTo(end.get() + DAY);

        jdbc.update("DELETE FROM idem_record");
        service.brief(key, () -> end.set(System.currentTimeMillis()));
        assertThat(column("expires_at", Long.class)).isBetween(end.get() + 10_000, System.currentTimeMillis() + 10_001);
    }

    @Test
    void aRepeatFromInsideTheMethodIsInProgress() throws Exception {
        service.plain(
                key,
                () -> assertThatThrownBy(() -> service.plain(key, runs::incrementAndGet))
                        .isInstanceOf(IdemException.InProgress.class));
    }

    @Test
    void aFailureThatCommitsLeavesTheKeyFreeOrInDoubtAsItsRuleSays() {
        assertThat(catchThrowable(() -> service.plain(key, () -> {
                    throw new Declined();
                })))
                .isInstanceOf(Declined.class);
        assertThat(catchThrowable(() -> service.plain(key, () -> {
                    throw new Exception("broke");
                })))
                .hasMessage("broke");

        assertThatThrownBy(() -> service.plain(key, () -> {})).isInstanceOf(IdemException.OutcomeUnknown.class);
        assertThat(app.bean(Idem.class).keysInDoubt(10)).map(KeyInDoubt::key).containsExactly(key);
    }

    @Test
    void aSwallowedErrorFreesTheKeyAndOneThatASavepointUndoesKeepsIt() throws Exception {
        service.plain(key, this::swallowAnError);
        service.plain(key, () -> {
            runs.incrementAndGet();
            jdbc.execute("SAVEPOINT own");
            swallowAnError();
            jdbc.execute("ROLLBACK TO SAVEPOINT own");
        });
        service.plain(key, runs::incrementAndGet);

        assertThat(runs).hasValue(1);
    }

    @Test
    void workThatRollsItsConnectionBackAndGoesOnCannotCommitWithoutItsRecord() {
        assertThatThrownBy(() -> service.plain(key, () -> {
                    connection().rollback();
                    jdbc.execute("CREATE TABLE after_the_rollback (id INT)");
                }))
                .hasMessageContaining("given up the transaction");

        assertThat(jdbc.queryForObject("SELECT to_regclass('after_the_rollback')::text", String.class))
                .isNull();
    }

    @Test
    void workThatAlwaysCommitsItsConnectionNeverShowsItsRecordAsDoneTooSoon() throws Exception {
        for (int call = 0; call < 3; call++) {
            service.alwaysCommits(key + call, this::commitAndBeSeenRunning);
        }
    }

    @Test
    void workThatCommitsItsConnectionAndThenFailsIsNotTakenForDone() throws Exception {
        assertThatThrownBy(() -> service.seldomCommits(key, () -> {
                    connection().commit();
                    throw new IllegalStateException("half done");
                }))
                .hasMessage("half done");

        assertThat(column("state", String.class)).isEqualTo("R");
        assertThat(column("result", byte[].class)).isNull();
        jdbc.update("DELETE FROM idem_record");
        service.seldomCommits(key, this::commitAndBeSeenRunning);
    }

    @Test
    void workThatCommitsItsConnectionAndWhoseLastCommitHasAnUnknownOutcomeIsNotTakenForDone() throws Exception {
        service.commitsOnce("before " + key, () -> {});
        jdbc.update("DELETE FROM idem_record");

        // Spring cannot translate this error, so it does not take the commit for a rollback.
        assertThatThrownBy(() -> service.commitsOnce(key, () -> {
                    connection().commit();
                    jdbc.execute("""
                            CREATE TEMPORARY TABLE late (n INT);
                            CREATE FUNCTION pg_temp.fail() RETURNS TRIGGER LANGUAGE plpgsql AS 'BEGIN RAISE raise_exception; END';
                            CREATE CONSTRAINT TRIGGER late AFTER INSERT ON late INITIALLY DEFERRED
                                FOR EACH ROW EXECUTE FUNCTION pg_temp.fail();
                            INSERT INTO late VALUES (1)""");
                }))
                .isInstanceOf(TransactionSystemException.class);

        assertThat(jdbc.queryForList("SELECT state FROM idem_record", String.class))
                .doesNotContain("D");
    }

    @Test
    void serializableCallsWithDifferentKeysWriteOnceAndDoNotConflict() {
        jdbc.execute("ANALYZE idem_record");
        CyclicBarrier all = new CyclicBarrier(4);

        List<Throwable> failures = Race.of(
                4, i -> catchThrowable(() -> service.serializable(key + i, () -> all.await(20, TimeUnit.SECONDS))));

        assertThat(failures).containsOnlyNulls();
        assertThat(jdbc.queryForList("SELECT state FROM idem_record", String.class))
                .containsExactly("D", "D", "D", "D");
        assertThat(catchThrowable(() -> service.serializable(key + 0, runs::incrementAndGet)))
                .isNull();
        assertThat(runs).hasValue(0);
    }

    @Test
    void theConnectionsNextTransactionCanWrite() throws Exception {
        AtomicReference<String> afterTheCommit = new AtomicReference<>();
        service.plain(
                key,
                () -> TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                    @Override
                    public void afterCommit() {
                        afterTheCommit.set(jdbc.queryForObject("SHOW transaction_read_only", String.class));
                    }
                }));

        assertThat(afterTheCommit).hasValue("off");
    }

    private void swallowAnError() {
        assertThatThrownBy(() -> jdbc.execute("SELECT 1 / 0")).rootCause().hasMessageContaining("division by zero");
    }

    private void commitAndBeSeenRunning() throws SQLException {
        connection().commit();
        assertThat(OpenStore.elsewhere(() -> jdbc.queryForList("SELECT state FROM idem_record", String.class)))
                .containsOnlyOnce("R");
    }

    /** PostgreSQL notes in each row which statement of its transaction wrote it. An update gives it a later number. */
    private boolean wasWrittenByItsFirstStatement() {
        return column("cmin::text", String.class).equals("0");
    }

    private Connection connection() {
        return DataSourceUtils.getConnection(app.bean(DataSource.class));
    }

    private <T> T column(String name, Class<T> type) {
        return jdbc.queryForObject("SELECT " + name + " FROM idem_record WHERE state <> 'C'", type);
    }
}
