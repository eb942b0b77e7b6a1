package dev.idem.it.stores;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.it.rig.Servers;
import dev.idem.jdbc.JdbcStore;
import dev.idem.servers.Database;
import dev.idem.store.Store;
import dev.idem.test.StoreContract;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestInstance;

@Tag("once")
class JdbcStoresTest {

    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    abstract static class OnPool extends StoreContract {

        private final HikariDataSource pool = new HikariDataSource();
        private Store store;

        abstract void configure(HikariDataSource pool);

        @BeforeAll
        void open() {
            pool.setUsername(Database.USER);
            configure(pool);
            store = new JdbcStore(pool, pool, true);
        }

        @AfterAll
        void close() {
            pool.close();
        }

        @Override
        protected Store store() {
            return store;
        }
    }

    @Nested
    class OnH2 extends OnPool {
        @Override
        void configure(HikariDataSource pool) {
            pool.setJdbcUrl(Servers.h2());
        }
    }

    @Nested
    class OnPostgresql extends OnPool {
        @Override
        void configure(HikariDataSource pool) {
            pool.setJdbcUrl(Servers.POSTGRESQL.get().create());
        }
    }

    @Nested
    class OnPostgresqlWithRepeatableReadAndNoAutoCommit extends OnPool {
        @Override
        void configure(HikariDataSource pool) {
            pool.setJdbcUrl(Servers.POSTGRESQL.get().create());
            pool.setAutoCommit(false);
            pool.setTransactionIsolation("TRANSACTION_REPEATABLE_READ");
        }
    }

    @Nested
    class OnMariaDb extends OnPool {
        @Override
        void configure(HikariDataSource pool) {
            pool.setJdbcUrl(Servers.MARIADB.get().create());
        }
    }

    @Nested
    class OnMariaDbWithMysqlsDriverAndNoAutoCommit extends OnPool {
        @Override
        void configure(HikariDataSource pool) {
            pool.setJdbcUrl(Servers.MARIADB.get().create().replace("jdbc:mariadb", "jdbc:mysql"));
            pool.setAutoCommit(false);
        }
    }

    @Nested
    class OnMariaDbBehindDruidsWall extends OnPool {
        @Override
        void configure(HikariDataSource pool) {
            DruidWallTest.putBehindWall(pool, Servers.MARIADB.get().create().replace("jdbc:mariadb", "jdbc:mysql"));
        }
    }

    @Nested
    @Tag("soak")
    class OnPostgresqlBehindDruidsWall extends OnPool {
        @Override
        void configure(HikariDataSource pool) {
            DruidWallTest.putBehindWall(pool, Servers.POSTGRESQL.get().create());
        }
    }

    @Nested
    @Tag("soak")
    class OnH2BehindDruidsWall extends OnPool {
        @Override
        void configure(HikariDataSource pool) {
            DruidWallTest.putBehindWall(pool, Servers.h2());
        }
    }

    @Nested
    @Tag("soak")
    class OnPostgresqlWithSerializable extends OnPool {
        @Override
        void configure(HikariDataSource pool) {
            pool.setJdbcUrl(Servers.POSTGRESQL.get().create());
            pool.setTransactionIsolation("TRANSACTION_SERIALIZABLE");
        }
    }

    @Nested
    @Tag("soak")
    @Tag("mysql")
    class OnMySql extends OnPool {
        @Override
        void configure(HikariDataSource pool) {
            pool.setJdbcUrl(Servers.MYSQL.get().create());
        }
    }

    @Nested
    @Tag("soak")
    @Tag("mysql")
    class OnMySqlBehindDruidsWall extends OnPool {
        @Override
        void configure(HikariDataSource pool) {
            DruidWallTest.putBehindWall(pool, Servers.MYSQL.get().create());
        }
    }

    @Nested
    @Tag("soak")
    @Tag("mysql")
    class OnMySqlWithMaxPerformanceAndAffectedRows extends OnPool {
        @Override
        void configure(HikariDataSource pool) {
            pool.setJdbcUrl(Servers.MYSQL.get().create() + "?useConfigs=maxPerformance&useAffectedRows=true");
            pool.setAutoCommit(false);
        }
    }
}
