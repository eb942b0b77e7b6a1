package dev.idem.it.routing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.alibaba.druid.pool.DruidDataSource;
import com.zaxxer.hikari.HikariDataSource;
import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Database;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import javax.sql.DataSource;
import org.apache.commons.dbcp2.BasicDataSource;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** With each pool, a lock's lease is renewed while the application has taken every connection that it can get. */
@Tag("once")
class SecondPoolTest {

    private static final int POOL_SIZE = 3;

    private final String user = "u" + UUID.randomUUID().toString().substring(0, 8);

    @Test
    void tomcatsPoolWithAPassword() throws Exception {
        org.apache.tomcat.jdbc.pool.DataSource pool = new org.apache.tomcat.jdbc.pool.DataSource();
        pool.setDriverClassName("org.mariadb.jdbc.Driver");
        pool.setUrl(databaseWithPassword());
        pool.setUsername(user);
        pool.setPassword("first");
        pool.setMaxActive(POOL_SIZE);
        pool.setMaxWait(200);
        try {
            staysLocked(pool, pool.getUrl(), () -> {});
        } finally {
            pool.close();
        }
    }

    @Test
    void dbcpThatLosesItsConnections() throws Exception {
        try (BasicDataSource pool = dbcp(POOL_SIZE)) {
            staysLocked(pool, pool.getUrl(), () -> Database.execute(pool.getUrl(), "KILL USER " + user));
        }
    }

    @Test
    void aPoolThatCannotSpareAConnectionIsRefused() throws SQLException {
        try (BasicDataSource pool = dbcp(2)) {
            assertThat(on(pool).startupFailure()).hasMessageContaining("at least 3");
        }
    }

    @Test
    void druidWithAPasswordThatRotates() throws Exception {
        try (DruidDataSource pool = new DruidDataSource()) {
            pool.setUrl(databaseWithPassword());
            pool.setUsername(user);
            pool.setPassword("first");
            pool.setMaxActive(1);
            pool.setMaxWait(200);
            pool.setTestOnBorrow(true);
            pool.setValidationQuery("SELECT 1");
            staysLocked(pool, pool.getUrl(), () -> {
                pool.setPassword("second");
                rotate(pool.getUrl());
            });
        }
    }

    @Test
    void hikariWithAPasswordThatRotates() throws Exception {
        try (HikariDataSource pool = small(new HikariDataSource(), databaseWithPassword())) {
            pool.setPassword("first");
            staysLocked(pool, pool.getJdbcUrl(), () -> {
                pool.getHikariConfigMXBean().setPassword("second");
                rotate(pool.getJdbcUrl());
                pool.getHikariPoolMXBean().softEvictConnections();
            });
        }
    }

    @Test
    void aSubclassOfHikariThatSetsItselfUpAndChoosesTheDatabase() throws Exception {
        String url = databaseWithPassword();
        int slash = url.lastIndexOf('/') + 1;
        HikariDataSource subclass = new HikariDataSource() {
            @Override
            public Connection getConnection() throws SQLException {
                setPassword("first");
                Connection connection = super.getConnection();
                connection.setCatalog(url.substring(slash));
                return connection;
            }
        };
        try (HikariDataSource pool = small(subclass, url.substring(0, slash))) {
            staysLocked(pool, url, () -> {});
        }
    }

    @Test
    void hikariWithASchemaAndNoAutoCommit() throws Exception {
        String url = Servers.POSTGRESQL.get().create();
        Database.execute(url, "CREATE SCHEMA shop");
        try (HikariDataSource pool = small(new HikariDataSource(), url)) {
            pool.setUsername(Database.USER);
            pool.setSchema("shop");
            pool.setAutoCommit(false);

            staysLocked(pool, url + "?currentSchema=shop", () -> {});

            try (Connection connection = pool.getConnection()) {
                assertThat(connection.getSchema()).isEqualTo("shop");
            }
        }
    }

    private void staysLocked(DataSource pool, String url, Runnable whileLocked) throws SQLException {
        try (App app = on(pool).start()) {
            Idem idem = app.bean(Idem.class);
            idem.lock("report", "daily").call(() -> {
                whileLocked.run();
                // A lease that was written after this moment has been renewed while the pool had nothing to give.
                List<Connection> taken = takeAll(pool);
                long leaseEnd = System.currentTimeMillis() + 1000;
                try {
                    await().atMost(Duration.ofSeconds(5))
                            .until(() -> Sql.count(url, "idem_record WHERE lease_until > ?", leaseEnd) == 1);
                } finally {
                    for (Connection connection : taken) {
                        connection.close();
                    }
                }
                return null;
            });
        }
    }

    private static List<Connection> takeAll(DataSource pool) {
        List<Connection> taken = new ArrayList<>();
        try {
            while (taken.size() < POOL_SIZE) {
                taken.add(pool.getConnection());
            }
        } catch (SQLException exhausted) {
            assertThat(taken).isNotEmpty();
        }
        return taken;
    }

    private static Setup on(DataSource pool) {
        return new Setup().withoutWeb().bean("dataSource", pool).set("idem.lease", "1s");
    }

    private BasicDataSource dbcp(int size) {
        BasicDataSource pool = new BasicDataSource();
        pool.setUrl(databaseWithPassword());
        pool.setUsername(user);
        pool.setPassword("first");
        pool.setMaxTotal(size);
        pool.setMaxWait(Duration.ofMillis(200));
        return pool;
    }

    private HikariDataSource small(HikariDataSource pool, String url) {
        pool.setJdbcUrl(url);
        pool.setUsername(user);
        pool.setMaximumPoolSize(POOL_SIZE);
        pool.setConnectionTimeout(1000);
        return pool;
    }

    private String databaseWithPassword() {
        String url = Servers.MARIADB.get().create();
        Database.execute(
                url,
                "CREATE USER " + user + "@localhost IDENTIFIED BY 'first'",
                "GRANT ALL ON " + url.substring(url.lastIndexOf('/') + 1) + ".* TO " + user + "@localhost");
        return url;
    }

    private void rotate(String url) {
        Database.execute(url, "ALTER USER " + user + "@localhost IDENTIFIED BY 'second'", "KILL USER " + user);
    }
}
