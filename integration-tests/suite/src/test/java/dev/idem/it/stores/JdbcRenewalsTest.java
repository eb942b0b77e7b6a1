package dev.idem.it.stores;

import static dev.idem.it.stores.OpenStore.newClaims;
import static dev.idem.store.Store.Renewal.RENEWED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.alibaba.druid.pool.DruidDataSource;
import com.zaxxer.hikari.HikariDataSource;
import dev.idem.IdemException;
import dev.idem.it.rig.Servers;
import dev.idem.jdbc.JdbcStore;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.store.Claim;
import dev.idem.test.Race;
import java.sql.Connection;
import java.sql.Statement;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import javax.sql.DataSource;
import org.apache.commons.dbcp2.BasicDataSource;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.jdbc.DataSourceBuilder;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** Renewals go on whatever happens to one connection, or to the other pools. */
@Tag("once")
@Timeout(value = 40, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class JdbcRenewalsTest {

    private static final Duration PATIENT = Duration.ofSeconds(20);
    private static final Duration BRIEF = Duration.ofMillis(200);

    private final List<Claim> claims = newClaims(3, 60_000);

    @ParameterizedTest
    @CsvSource({"POSTGRESQL,hikari", "MARIADB,hikari", "POSTGRESQL,druid", "POSTGRESQL,dbcp"})
    void aSilentConnectionIsGivenUpAndSoIsOneThatHangsWhileItIsOpened(PoolSetup setup, String kind) throws Exception {
        try (FaultyLink link = new FaultyLink(setup.server().port())) {
            DataSource pool = pool(
                    kind, setup.server().through(link.port(), setup.server().create()));
            JdbcStore store = new JdbcStore(pool, new JdbcStore.Options(true, null, null));
            try {
                store.claimAll(claims);
                assertThat(store.renewEach(claims, PATIENT)).containsOnly(RENEWED);

                link.swallowReplyTo("");
                assertThatThrownBy(() -> store.renewEach(claims, BRIEF))
                        .isInstanceOf(IdemException.StoreUnavailable.class);
                link.freeze(true);
                assertThatThrownBy(() -> store.renewEach(claims, BRIEF))
                        .isInstanceOf(IdemException.StoreUnavailable.class);
                link.silenceOpenConnections();
                link.freeze(false);

                assertThat(store.renewEach(claims, Duration.ofSeconds(4))).containsOnly(RENEWED);
            } finally {
                link.freeze(false);
                link.cut();
                store.close();
                ((AutoCloseable) pool).close();
            }
        }
    }

    @Test
    void renewalsAndLooksNeedNoConnectionThatTheApplicationOrItsOtherWritesHaveTaken() throws Exception {
        try (HikariDataSource pool = PoolSetup.POSTGRESQL.newPool()) {
            pool.setMaximumPoolSize(1);
            JdbcStore store = new JdbcStore(pool, new JdbcStore.Options(true, null, null));
            JdbcTemplate outside = new JdbcTemplate(new DriverManagerDataSource(pool.getJdbcUrl(), Database.USER, ""));
            store.claimAll(claims);
            store.increment(0);
            try (store;
                    Connection taken = pool.getConnection();
                    Statement statement = taken.createStatement()) {
                taken.setAutoCommit(false);
                statement.execute("SELECT 1 FROM idem_record WHERE state = 'C' FOR UPDATE");
                assertThat(store.isRunning(claims.get(0).id())).isTrue();
                CompletableFuture<List<Long>> blocked =
                        CompletableFuture.supplyAsync(() -> Race.of(4, i -> store.increment(0)));
                await().until(() -> outside.queryForObject(
                                "SELECT COUNT(*) FROM pg_stat_activity"
                                        + " WHERE wait_event_type = 'Lock' AND datname = current_database()",
                                Long.class)
                        == 4);

                assertThat(store.renewEach(claims, PATIENT)).containsOnly(RENEWED);

                taken.rollback();
                assertThat(blocked.join()).doesNotHaveDuplicates();
            }
        }
    }

    @Test
    void aBorrowedConnectionGoesBackWithoutIdemsNetworkTimeout() throws Exception {
        try (BasicDataSource pool =
                        (BasicDataSource) pool("dbcp", Servers.POSTGRESQL.get().create());
                JdbcStore store = new JdbcStore(pool, new JdbcStore.Options(true, null, null))) {
            store.claimAll(claims);

            try (Connection connection = pool.getConnection()) {
                assertThat(connection.getNetworkTimeout()).isZero();
            }
        }
    }

    private static DataSource pool(String kind, String url) {
        Class<? extends DataSource> type = switch (kind) {
            case "hikari" -> HikariDataSource.class;
            case "druid" -> DruidDataSource.class;
            default -> BasicDataSource.class;
        };
        DataSource pool = DataSourceBuilder.create()
                .type(type)
                .url(url)
                .username(Database.USER)
                .build();
        if (pool instanceof HikariDataSource hikari) {
            // A pool that is still filling would take the fault that is meant for a renewal.
            hikari.setMaximumPoolSize(1);
        }
        return pool;
    }
}
