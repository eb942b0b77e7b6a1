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
import dev.idem.store.Store;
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
import org.junit.jupiter.params.provider.ValueSource;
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

    @ParameterizedTest
    @ValueSource(strings = {"hikari", "druid"})
    void aConnectionThatTakesLongerToOpenThanARenewalMayWaitServesALaterOne(String kind) throws Exception {
        Database server = Servers.POSTGRESQL.get();
        try (FaultyLink link = new FaultyLink(server.port())) {
            DataSource pool = pool(kind, server.through(link.port(), server.create()));
            try (JdbcStore store = new JdbcStore(pool, new JdbcStore.Options(true, null, null))) {
                store.claimAll(claims);

                link.delayConnecting(BRIEF.multipliedBy(2));
                link.cut();

                await().ignoreExceptionsInstanceOf(IdemException.StoreUnavailable.class)
                        .untilAsserted(
                                () -> assertThat(store.renewEach(claims, BRIEF)).containsOnly(RENEWED));
            } finally {
                ((AutoCloseable) pool).close();
            }
        }
    }

    @Test
    void aRenewalThatIsGivenUpDoesNotEndAnother() {
        try (OpenStore open = PoolSetup.POSTGRESQL.open()) {
            open.store().claimAll(claims);

            CompletableFuture<List<Store.Renewal>> patient = open.committed(() -> {
                open.jdbc().execute("LOCK TABLE idem_record");
                var waiting = CompletableFuture.supplyAsync(() -> open.store().renewEach(claims, PATIENT));
                await().until(() -> open.jdbc()
                                .queryForObject(
                                        "SELECT COUNT(*) FROM pg_locks WHERE NOT granted AND relation = 'idem_record'::regclass",
                                        Long.class)
                        > 0);
                assertThatThrownBy(() -> open.store().renewEach(claims.subList(0, 1), BRIEF))
                        .isInstanceOf(IdemException.StoreUnavailable.class);
                await().during(BRIEF).until(() -> !waiting.isDone());
                assertThat(((JdbcStore) open.store()).load().busyThreads()).isPositive();
                return waiting;
            });

            assertThat(patient.join().subList(1, 3)).containsOnly(RENEWED);
        }
    }

    @Test
    @Tag("soak")
    @Timeout(60)
    void connectionsThatAreKeptFromAPoolOutlastAQuietSpell() throws Exception {
        Database server = Servers.POSTGRESQL.get();
        org.apache.tomcat.jdbc.pool.DataSource pool = new org.apache.tomcat.jdbc.pool.DataSource();
        try (FaultyLink link = new FaultyLink(server.port())) {
            pool.setDriverClassName("org.postgresql.Driver");
            pool.setUrl(server.through(link.port(), server.create()));
            pool.setUsername(Database.USER);
            pool.setInitialSize(0);
            pool.setMaxActive(3);
            pool.setTestOnBorrow(true);
            pool.setValidationInterval(0);
            pool.setRemoveAbandoned(true);
            pool.setRemoveAbandonedTimeout(27);
            pool.setTimeBetweenEvictionRunsMillis(1000);
            try (JdbcStore store = new JdbcStore(pool, new JdbcStore.Options(true, null, null))) {
                store.claimAll(claims);

                await().during(Duration.ofSeconds(29))
                        .atMost(Duration.ofSeconds(31))
                        .until(() -> pool.getRemoveAbandonedCount() == 0);
                // Tomcat does not count a connection that it has just created as borrowed.
                long lent = pool.getBorrowedCount() + pool.getCreatedCount();
                link.cut();
                await().until(() -> pool.getBorrowedCount() + pool.getCreatedCount() >= lent + 2);

                try (Connection last = pool.getConnection()) {
                    assertThat(last.isValid(1)).isTrue();
                    assertThat(pool.getActive()).isEqualTo(3);
                    assertThat(store.renewEach(claims, Duration.ofSeconds(4))).containsOnly(RENEWED);
                }
            }
        } finally {
            pool.close();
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
                await().until(() -> LockWaits.count(outside) == 4);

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
