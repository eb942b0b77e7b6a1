package dev.idem.it.routing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import com.alibaba.druid.pool.DruidDataSource;
import com.alibaba.druid.wall.WallConfig;
import com.alibaba.druid.wall.WallFilter;
import com.zaxxer.hikari.HikariDataSource;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachDatabase;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.jdbc.JdbcStore;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.aop.GuardedMethods;
import dev.idem.store.Store;
import java.io.IOException;
import java.util.List;
import javax.sql.DataSource;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.jdbc.DataSourceBuilder;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.annotation.Transactional;

/** A database that cannot keep the records is found out before the first call. */
@Tag("once")
@Tag("patient")
class TrialTest {

    static class Orders {
        @Idempotent(key = "#id")
        @Transactional
        public void place(String id) {}
    }

    @OnEachDatabase
    void theTrialLeavesNothingBehind(Backend backend) {
        try (HikariDataSource pool = Sql.pool(backend.setup().get("spring.datasource.url"))) {
            new JdbcStore(pool, pool, true);

            assertThat(Sql.count(pool.getJdbcUrl(), "idem_record")).isZero();
            assertThat(pool.getHikariPoolMXBean().getActiveConnections()).isZero();
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ALTER ROLE %s SET default_transaction_read_only = on | is read-only
            REVOKE DELETE ON idem_record FROM %s                 | select, insert, update and delete
            ALTER TABLE idem_record DROP COLUMN ttl              | columns
            ALTER TABLE idem_record ALTER result TYPE TEXT       | columns
            ALTER ROLE %s NOLOGIN                                | user name
            """)
    void aFaultOfTheDatabaseIsNamedWithItsFix(String fault, String fix) throws IOException {
        String url = withTable();
        String user = "user_of_" + url.substring(url.lastIndexOf('/') + 1);
        Database.execute(url, "CREATE USER " + user, "GRANT ALL ON idem_record TO " + user, fault.replace("%s", user));
        try (HikariDataSource pool = Sql.pool(url)) {
            pool.setUsername(user);
            pool.setInitializationFailTimeout(0);
            pool.setConnectionTimeout(500);

            assertThat(refusal(pool, pool).fix()).contains(fix);
        }
    }

    @Test
    void aTableThatCannotRollBackIsRefused() {
        try (HikariDataSource pool = Sql.pool(Servers.MARIADB.get().create())) {
            new JdbcStore(pool, pool, true);
            Database.execute(pool.getJdbcUrl(), "ALTER TABLE idem_record ENGINE = MyISAM");

            assertThat(refusal(pool, pool).fix()).contains("InnoDB");
            assertThat(Sql.count(pool.getJdbcUrl(), "idem_record")).isZero();
        }
    }

    @Test
    void aFirewallThatRefusesOneStatementIsNamed() throws IOException {
        WallConfig noDeletes = new WallConfig();
        noDeletes.setDeleteAllow(false);
        WallFilter wall = new WallFilter();
        wall.setConfig(noDeletes);
        try (DruidDataSource pool = new DruidDataSource()) {
            pool.setUrl(withTable());
            pool.setUsername(Database.USER);
            pool.setProxyFilters(List.of(wall));

            assertThat(refusal(pool, pool)).hasMessageContainingAll("delete not allow", "firewall");
        }
    }

    @Test
    void twoPoolsOnDifferentDatabasesAreRefused() throws IOException {
        try (HikariDataSource pool = Sql.pool(withTable());
                HikariDataSource side = Sql.pool(withTable())) {
            assertThat(refusal(pool, side).fix()).contains("same database");
            assertThat(Sql.count(pool.getJdbcUrl(), "idem_record") + Sql.count(side.getJdbcUrl(), "idem_record"))
                    .isZero();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"com.zaxxer.hikari.HikariDataSource", "com.alibaba.druid.pool.DruidDataSource"})
    void aDatabaseThatIsDownAtStartUpIsTriedWhenItIsUp(Class<DataSource> type) throws Exception {
        Database server = Servers.POSTGRESQL.get();
        String url = withTable();
        try (FaultyLink link = new FaultyLink(server.port())) {
            link.down(true);
            DataSource pool = DataSourceBuilder.create()
                    .type(type)
                    .url(server.through(link.port(), url))
                    .username(Database.USER)
                    .build();
            Setup setup = new Setup(Orders.class)
                    .withoutWeb()
                    .bean("dataSource", pool)
                    .bean("transactionManager", new JdbcTransactionManager(pool));
            try (App app = setup.start()) {
                Idem idem = app.bean(Idem.class);
                // A listener with no rule for keys in doubt stops the start unless this is known.
                assertThat(app.bean(GuardedMethods.class).all())
                        .singleElement()
                        .matches(spec -> spec.isExactlyOnce(app.bean(Store.class)));
                assertThatThrownBy(() -> idem.guard("op", "1").call(String.class, () -> "down"))
                        .isInstanceOf(IdemException.StoreUnavailable.class);

                Database.execute(url, "ALTER TABLE idem_record ALTER result TYPE TEXT");
                link.down(false);
                assertThatThrownBy(() -> idem.guard("op", "1").call(String.class, () -> "broken"))
                        .isInstanceOf(SetupException.class);

                Database.execute(url, "DROP TABLE idem_record");
                idem.guard("op", "1").call(String.class, () -> "first");
                assertThat(idem.guard("op", "1").call(String.class, () -> "second"))
                        .isEqualTo("first");
            } finally {
                ((AutoCloseable) pool).close();
            }
        }
    }

    private static SetupException refusal(DataSource pool, DataSource side) {
        return catchThrowableOfType(SetupException.class, () -> new JdbcStore(pool, side, true));
    }

    private static String withTable() throws IOException {
        String url = Servers.POSTGRESQL.get().create();
        Database.execute(url, new ClassPathResource("dev/idem/jdbc/schema-postgresql.sql").getContentAsString(UTF_8));
        return url;
    }
}
