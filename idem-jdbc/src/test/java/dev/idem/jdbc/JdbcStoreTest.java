package dev.idem.jdbc;

import static dev.idem.jdbc.TestClaims.HOUR;
import static dev.idem.jdbc.TestClaims.id;
import static dev.idem.jdbc.TestClaims.key;
import static dev.idem.jdbc.TestClaims.token;
import static dev.idem.store.Found.Signal.ACQUIRED;
import static dev.idem.store.Found.Signal.BUSY;
import static dev.idem.store.Found.Signal.NO_SUCH_TOKEN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.jdbc.internal.RecordSql;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import org.h2.jdbcx.JdbcConnectionPool;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.springframework.dao.ConcurrencyFailureException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** The store on embedded H2. A test lets time pass by moving the times in the table. */
class JdbcStoreTest {

    private static final byte[] RESULT = {1, 2, 3};

    private final JdbcConnectionPool pool =
            JdbcConnectionPool.create("jdbc:h2:mem:" + UUID.randomUUID() + ";LOCK_TIMEOUT=1", "", "");
    private final JdbcTemplate jdbc = new JdbcTemplate(pool);
    private final TransactionTemplate transaction = new TransactionTemplate(new DataSourceTransactionManager(pool));
    private final JdbcStore store = new JdbcStore(pool, pool, true);

    @AfterEach
    void close() {
        pool.dispose();
    }

    @Test
    void aRepeatSeesTheRecordRunningAndThenDoneWithItsResult() {
        assertThat(store.claim(key(1, 10))).isEqualTo(ACQUIRED);
        assertThat(seenByAnother(1).state()).isEqualTo(Found.State.RUNNING);

        assertThat(store.complete(key(1, 10), RESULT)).isTrue();

        assertThat(seenByAnother(1).state()).isEqualTo(Found.State.DONE);
        assertThat(seenByAnother(1).result()).isEqualTo(RESULT);
    }

    @Test
    void onlyTheOwnerCanChangeARecord() {
        store.claim(key(1, 10));

        assertThat(store.renew(key(1, 11))).isFalse();
        assertThat(store.markCommit(key(1, 11))).isFalse();
        assertThat(store.complete(key(1, 11), RESULT)).isFalse();
        assertThat(store.release(key(1, 11))).isFalse();
        assertThat(store.release(key(1, 10))).isTrue();
    }

    @Test
    void aRecordWhoseLeaseHasLapsedIsInDoubtUntilItIsRenewed() {
        store.claim(key(1, 10));
        lapseLeases();

        assertThat(store.inDoubt("shop", 10))
                .extracting(doubt -> doubt.claim().label())
                .containsExactly(key(1, 10).label());
        assertThat(store.renew(key(1, 10))).isTrue();
        assertThat(store.inDoubt("shop", 10)).isEmpty();
    }

    @Test
    void aRecordThatWasTakenOverFallsBackIntoDoubtEvenIfTheNewClaimWasFreeUntilACommit() {
        store.claim(key(1, 10));
        assertThat(store.takeOver(key(1, 11), 10)).isFalse();
        lapseLeases();

        assertThat(store.takeOver(key(1, 11).untilFirstCommit(), 10)).isTrue();
        lapseLeases();

        assertThat(seenByAnother(1).state()).isEqualTo(Found.State.IN_DOUBT);
        assertThat(seenByAnother(1).owner()).isEqualTo(11);
    }

    @Test
    void aLapsedRecordThatWasFreeUntilACommitIsReleasedUnlessACommitMarkedIt() {
        store.claim(key(1, 10).untilFirstCommit());
        store.claim(key(2, 10).untilFirstCommit());
        store.markCommit(key(2, 10));
        lapseLeases();

        assertThat(store.claim(key(1, 11))).isEqualTo(ACQUIRED);
        assertThat(seenByAnother(2).state()).isEqualTo(Found.State.IN_DOUBT);
    }

    @Test
    void anExpiredRecordCountsAsAbsent() {
        store.claim(key(1, 10));
        expireRecords();

        assertThat(store.complete(key(1, 10), RESULT)).isFalse();
        assertThat(store.claim(key(1, 11))).isEqualTo(ACQUIRED);
    }

    @Test
    void aTokenMustBeIssuedAndKeepsItsFirstExpiryWhenItIsReleased() {
        assertThat(store.claim(token(1, 10))).isEqualTo(NO_SUCH_TOKEN);
        store.issue(id(1), HOUR / 2);
        long expiry = expiry();
        store.issue(id(1), HOUR);

        assertThat(store.claim(token(1, 10))).isEqualTo(ACQUIRED);
        assertThat(store.release(token(1, 10))).isTrue();

        assertThat(expiry()).isEqualTo(expiry);
        assertThat(store.spend(token(1, 11))).isEqualTo(ACQUIRED);
        assertThat(store.spend(token(1, 12))).isInstanceOf(Found.Existing.class);
    }

    @Test
    void aBatchStopsAtTheFirstRecordThatAnOpenTransactionHolds() throws SQLException {
        store.claim(key(2, 10));
        expireRecords();
        try (Connection other = pool.getConnection();
                Statement statement = other.createStatement()) {
            other.setAutoCommit(false);
            statement.execute("UPDATE idem_record SET ttl = 1");

            assertThat(store.claimAll(List.of(key(1, 11), key(2, 11), key(3, 11))))
                    .containsExactly(ACQUIRED, BUSY, BUSY);
        }
    }

    @Test
    void completingABatchFailsIfOneOfItsRecordsWasLost() {
        List<Claim> batch = List.of(key(1, 10), key(2, 10));
        store.claimAll(batch);
        assertThat(store.renewAll(batch)).isTrue();

        store.release(key(2, 10));

        assertThat(store.completeAll(batch)).isFalse();
    }

    @Test
    void aJoinedClaimRollsBackWithItsTransactionButAnIssuedTokenStays() {
        transaction.executeWithoutResult(status -> {
            assertThat(store.claim(key(1, 10).inTransaction())).isEqualTo(ACQUIRED);
            store.issue(id(2), HOUR);
            status.setRollbackOnly();
        });

        assertThat(store.claim(key(1, 11))).isEqualTo(ACQUIRED);
        assertThat(store.claim(token(2, 11))).isEqualTo(ACQUIRED);
    }

    @Test
    void aDoneRecordWhoseResultIsStillToComeCountsAsRunningForOneLease() {
        transaction.executeWithoutResult(status -> {
            store.claim(key(1, 10).inTransaction());
            store.completeLater(key(1, 10).inTransaction());
        });
        assertThat(seenByAnother(1).state()).isEqualTo(Found.State.RUNNING);

        lapseLeases();

        assertThat(seenByAnother(1).state()).isEqualTo(Found.State.DONE);
    }

    @Test
    void onlyAReadWriteTransactionCanBeJoined() {
        assertThat(store.currentTransaction()).isNull();
        transaction.executeWithoutResult(
                status -> assertThat(store.currentTransaction()).isNotNull());
        transaction.setReadOnly(true);
        transaction.executeWithoutResult(
                status -> assertThat(store.currentTransaction()).isNull());
    }

    @Test
    void aForbiddenCommitFailsWithItsReason() {
        RuntimeException reason = new IllegalStateException("deadlock");

        assertThatThrownBy(() -> transaction.executeWithoutResult(status -> store.forbidCommit(reason)))
                .isInstanceOf(ConcurrencyFailureException.class)
                .hasCause(reason);
    }

    @Test
    void thePurgeRemovesExpiredRecordsABatchAtATimeAndSparesCounters() {
        IntStream.rangeClosed(0, RecordSql.PURGE_BATCH).forEach(record -> store.issue(id(record), HOUR));
        expireRecords();
        assertThat(store.increment(0)).isEqualTo(1);

        assertThat(store.purge()).isTrue();
        assertThat(store.purge()).isFalse();

        assertThat(jdbc.queryForList("SELECT state FROM idem_record", String.class))
                .containsExactly("C");
        assertThat(store.increment(0)).isEqualTo(2);
    }

    @Test
    void aRecordFromANewerReleaseIsRefused() {
        store.claim(key(1, 10));
        jdbc.update("UPDATE idem_record SET version = 2");

        assertThatThrownBy(() -> store.claim(key(1, 11)))
                .isInstanceOf(IdemException.StoreUnavailable.class)
                .hasMessageContaining("format 2");
    }

    @Test
    void aMissingTableFailsTheStartUnlessItMayBeCreated() {
        jdbc.execute("DROP TABLE idem_record");

        assertThatThrownBy(() -> new JdbcStore(pool, pool, false))
                .isInstanceOf(SetupException.class)
                .hasMessageContaining("idem_record cannot be read");
    }

    private Found.Existing seenByAnother(int record) {
        return (Found.Existing) store.claim(key(record, 99));
    }

    private void lapseLeases() {
        jdbc.update("UPDATE idem_record SET lease_until = 1");
    }

    private void expireRecords() {
        jdbc.update("UPDATE idem_record SET expires_at = 1");
    }

    private long expiry() {
        return jdbc.queryForObject("SELECT expires_at FROM idem_record", Long.class);
    }
}
