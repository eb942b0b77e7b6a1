package dev.idem.it.stores;

import com.alibaba.druid.proxy.DruidDriver;
import com.zaxxer.hikari.HikariDataSource;
import dev.idem.it.rig.Servers;
import dev.idem.servers.Database;
import java.util.stream.Stream;

/** The databases, drivers and settings on which the database store is tested. */
public enum PoolSetup {
    H2,
    H2_BEHIND_WALL,
    POSTGRESQL,
    POSTGRESQL_BEHIND_WALL,
    POSTGRESQL_AUTOSAVE,
    POSTGRESQL_REPEATABLE_READ_NO_AUTO_COMMIT,
    POSTGRESQL_SERIALIZABLE,
    POSTGRESQL_SERIALIZABLE_BEHIND_WALL,
    MARIADB,
    MARIADB_SNAPSHOT_ISOLATION,
    MARIADB_MYSQL_DRIVER_NO_AUTO_COMMIT,
    MARIADB_MYSQL_DRIVER_BEHIND_WALL,
    MYSQL,
    MYSQL_BEHIND_WALL,
    MYSQL_MAX_PERFORMANCE_NO_AUTO_COMMIT;

    /** Returns a pool on a new, empty database. Each word of the constant's name stands for one setting. */
    HikariDataSource newPool() {
        HikariDataSource pool = new HikariDataSource();
        pool.setUsername(Database.USER);
        pool.setMinimumIdle(1);
        pool.setAutoCommit(!has("NO_AUTO_COMMIT"));
        String url = has("H2") ? Servers.h2() : server().create();
        url = has("MYSQL_DRIVER") ? url.replace("jdbc:mariadb", "jdbc:mysql") : url;
        url += has("MAX_PERFORMANCE") ? "?useConfigs=maxPerformance&useAffectedRows=true" : "";
        url += has("AUTOSAVE") ? "?autosave=always" : "";
        pool.setJdbcUrl(url);
        if (has("BEHIND_WALL")) {
            // Between Hikari and the driver, nothing but a refused statement shows that the wall is there.
            pool.setDriverClassName(DruidDriver.class.getName());
            pool.setJdbcUrl("jdbc:wrap-jdbc:filters=wall:" + url);
        }
        Stream.of("REPEATABLE_READ", "SERIALIZABLE")
                .filter(this::has)
                .forEach(level -> pool.setTransactionIsolation("TRANSACTION_" + level));
        if (has("SNAPSHOT_ISOLATION")) {
            pool.setConnectionInitSql("SET innodb_snapshot_isolation = ON");
        }
        return pool;
    }

    public OpenStore open() {
        return OpenStore.on(newPool());
    }

    public Database server() {
        return (has("POSTGRESQL") ? Servers.POSTGRESQL : has("MARIADB") ? Servers.MARIADB : Servers.MYSQL).get();
    }

    /** Opens a store that reaches its server through a proxy on the port. */
    public OpenStore openThrough(int port, String parameters) {
        HikariDataSource pool = newPool();
        pool.setJdbcUrl(server().through(port, pool.getJdbcUrl()) + parameters);
        return OpenStore.on(pool);
    }

    public String dropIndex() {
        if (has("H2")) {
            return "ALTER TABLE idem_record DROP CONSTRAINT idem_record_open";
        }
        return "DROP INDEX idem_record_open" + (has("POSTGRESQL") ? "" : " ON idem_record");
    }

    private boolean has(String word) {
        return name().contains(word);
    }
}
