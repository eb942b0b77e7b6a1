package dev.idem.jdbc;

import static dev.idem.jdbc.GroupCommit.Result.NOT_RUN;
import static dev.idem.jdbc.GroupCommit.Result.NO_ROW;
import static dev.idem.jdbc.GroupCommit.Result.WRITTEN;
import static dev.idem.jdbc.TestClaims.key;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.IdemException;
import dev.idem.jdbc.GroupCommit.Result;
import dev.idem.jdbc.internal.RecordSql;
import dev.idem.jdbc.internal.SqlStatement;
import dev.idem.jdbc.internal.place.Place;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.h2.jdbcx.JdbcConnectionPool;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.jdbc.datasource.DelegatingDataSource;

/** Groups on embedded H2. The pool gives out no connection until all writes of a test have joined a group. */
@Timeout(value = 30, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class GroupCommitTest {

    private final JdbcConnectionPool h2 = JdbcConnectionPool.create("jdbc:h2:mem:" + UUID.randomUUID(), "", "");
    private final JdbcStore store = new JdbcStore(h2, h2, true);
    private final GatedPool pool = new GatedPool();
    private final Database database =
            Database.at(new Place.Access("h2", pool::getConnection, pool::getConnection, null, () -> null, false, 0));
    private final GroupCommit groupCommit = new GroupCommit(database, true);

    @AfterEach
    void close() {
        h2.dispose();
    }

    @Test
    void concurrentWritesShareOneConnectionAndEachGetsItsOwnResult() {
        store.claim(key(1, 10));

        assertThat(writeTogether(RecordSql.RELEASE_KEY, 3))
                .extracting(CompletableFuture::join)
                .containsExactly(NO_ROW, WRITTEN, NO_ROW);
        assertThat(pool.borrowed).hasValue(1);
    }

    @Test
    void theWriteAfterAFullGroupStartsAnother() {
        assertThat(writeTogether(RecordSql.CLAIM_NEW, 65))
                .extracting(CompletableFuture::join)
                .containsOnly(WRITTEN);
        assertThat(pool.borrowed).hasValue(2);
    }

    @Test
    void aGroupThatTheDatabaseRefusesWritesNothingAndLeavesEachWriteToItsCaller() {
        store.claim(key(1, 99));

        assertThat(writeTogether(RecordSql.CLAIM_NEW, 3))
                .extracting(CompletableFuture::join)
                .containsOnly(NOT_RUN);
        assertThat(store.release(key(0, 10))).isFalse();
    }

    @Test
    void aLostConnectionFailsEveryWriteBecauseTheGroupMayHaveCommitted() {
        pool.failure = new SQLException("Connection reset", "08006");

        assertThat(writeTogether(RecordSql.CLAIM_NEW, 3))
                .allSatisfy(write ->
                        assertThatThrownBy(write::join).hasCauseInstanceOf(IdemException.StoreUnavailable.class));
    }

    @Test
    void aWriteInTheApplicationsTransactionIsNeverGrouped() {
        assertThat(groupCommit.write(true, RecordSql.CLAIM_NEW, database.dialect.parameters(key(1, 10))))
                .isEqualTo(NOT_RUN);
    }

    private List<CompletableFuture<Result>> writeTogether(RecordSql sql, int writers) {
        pool.borrowed.set(0);
        pool.gate = new CompletableFuture<>();
        List<CompletableFuture<Result>> results = new ArrayList<>();
        List<Thread> threads = new ArrayList<>();
        for (int record = 0; record < writers; record++) {
            SqlStatement.Parameters values = database.dialect.parameters(key(record, 10));
            results.add(CompletableFuture.supplyAsync(
                    () -> groupCommit.write(false, sql, values), task -> threads.add(new Thread(task))));
        }
        threads.forEach(Thread::start);
        await().pollInterval(Duration.ofMillis(1))
                .until(() -> threads.stream().allMatch(thread -> thread.getState() == Thread.State.WAITING));
        pool.gate.complete(null);
        return results;
    }

    private final class GatedPool extends DelegatingDataSource {
        final AtomicInteger borrowed = new AtomicInteger();
        volatile CompletableFuture<Void> gate = CompletableFuture.completedFuture(null);
        volatile SQLException failure;

        GatedPool() {
            super(h2);
        }

        @Override
        public Connection getConnection() throws SQLException {
            gate.join();
            if (failure != null) {
                throw failure;
            }
            borrowed.incrementAndGet();
            Connection connection = super.getConnection();
            // With auto-commit, H2 would commit each statement of a group on its own.
            connection.setAutoCommit(false);
            return connection;
        }
    }
}
