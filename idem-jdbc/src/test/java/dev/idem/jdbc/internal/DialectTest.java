package dev.idem.jdbc.internal;

import static dev.idem.jdbc.TestClaims.HOUR;
import static dev.idem.jdbc.TestClaims.key;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.jdbc.internal.Dialect.Failure;
import dev.idem.jdbc.internal.Dialect.Feature;
import dev.idem.store.Claim;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** What can be checked of each dialect without its server. */
class DialectTest {

    private static final Dialect POSTGRES = new PostgresDialect(Set.of(), Connection.TRANSACTION_READ_COMMITTED, 0);
    private static final Dialect MARIADB =
            new MySqlDialect(Set.of(Feature.SET_STATEMENT), false, Connection.TRANSACTION_REPEATABLE_READ);
    private static final Dialect MYSQL =
            new MySqlDialect(Set.of(Feature.SHARE_NOWAIT), false, Connection.TRANSACTION_REPEATABLE_READ);

    @ParameterizedTest
    // The values for a journal come from JournalTable.
    @EnumSource(names = "CLAIM_WITH_JOURNAL", mode = EnumSource.Mode.EXCLUDE)
    void everyParameterOfAStatementHasAValue(RecordSql sql) {
        for (Dialect dialect : List.of(POSTGRES, MARIADB, MYSQL, new H2Dialect(Set.of()))) {
            SqlStatement.Parameters values = dialect.parameters(key(1, 10))
                    .with("previous_owner", 9L)
                    .with("limit", 10)
                    .with("now", 0L);

            assertThat(dialect.statement(sql).parameterNames().stream().map(values::get))
                    .doesNotContainNull();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"CLAIM_NEW", "CLAIM_EXPIRED_OR_ABANDONED", "CLAIM_TOKEN", "SPEND_TOKEN", "TAKE_OVER"})
    void noClaimWaitsLongForARowThatAnotherTransactionHolds(RecordSql sql) {
        assertThat(POSTGRES.statement(sql).text()).contains("pg_try_advisory_xact_lock(?)");
        assertThat(MARIADB.statement(sql).text()).startsWith("SET STATEMENT innodb_lock_wait_timeout = 0 FOR ");
        assertThat(MYSQL.statement(sql).timeoutSeconds()).isOne();
    }

    @ParameterizedTest
    @CsvSource({
        "1205, 40001, ROW_LOCKED",
        "3572, HY000, ROW_LOCKED",
        "1213, 40001, ABORTED_BY_CONFLICT",
        "1020, HY000, ABORTED_BY_CONFLICT",
        "1146, 42S02, OTHER"
    })
    void mySqlsErrorsAreToldApartByTheVendorsCode(int code, String state, Failure failure) {
        assertThat(MYSQL.classify(new SQLException("", state, code))).isEqualTo(failure);
    }

    @Test
    void aLockTimeoutAbortsTheTransactionOnAServerThatRollsBackOnTimeout() {
        assertThat(new MySqlDialect(Set.of(Feature.SET_STATEMENT), true, Connection.TRANSACTION_REPEATABLE_READ)
                        .classify(new SQLException("", "HY000", 1205)))
                .isEqualTo(Failure.ABORTED_BY_TIMEOUT);
    }

    @Test
    void aCancellationMeansALockedRowOnlyWhereNothingElseLimitsTheWait() {
        assertThat(MYSQL.classify(new SQLTimeoutException())).isEqualTo(Failure.ROW_LOCKED);
        assertThat(MARIADB.classify(new SQLTimeoutException())).isEqualTo(Failure.OTHER);
    }

    @ParameterizedTest
    @CsvSource({"40001, true", "40P01, true", "55P03, false", "25P02, false", "08006, false"})
    void onPostgresOnlyASerializationFailureOrADeadlockIsRetryable(String state, boolean retryable) {
        assertThat(POSTGRES.classify(new SQLException("", state)).isRetryable()).isEqualTo(retryable);
    }

    @Test
    void onPostgresOnlyALiveClaimInATransactionWritesItsFinalExpiry() {
        Claim joined = key(1, 10).inTransaction();

        assertThat(POSTGRES.parameters(joined).get("lifetime")).isEqualTo(HOUR + 1000);
        assertThat(POSTGRES.parameters(joined.lapsed()).get("lifetime")).isEqualTo(HOUR);
        assertThat(POSTGRES.parameters(key(1, 10)).get("lifetime")).isEqualTo(2 * HOUR);
    }

    @Test
    void mySqlSplitsALargeBatch() {
        List<Claim> claims =
                IntStream.range(0, 2001).mapToObj(record -> key(record, 10)).toList();

        assertThat(MYSQL.partition(claims)).extracting(List::size).containsExactly(1000, 1000, 1);
        assertThat(POSTGRES.partition(claims)).containsExactly(claims);
    }
}
