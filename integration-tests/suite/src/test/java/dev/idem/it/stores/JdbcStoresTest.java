package dev.idem.it.stores;

import dev.idem.servers.Database;
import dev.idem.store.Store;
import dev.idem.test.JournalContract;
import dev.idem.test.StoreContract;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestInstance;

@Tag("once")
@Tag("patient")
class JdbcStoresTest {

    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    abstract static class OnPool extends StoreContract {

        private final OpenStore open;

        OnPool(PoolSetup setup) {
            open = setup.open();
        }

        @AfterAll
        void close() {
            open.close();
        }

        @Override
        protected Store store() {
            return open.store();
        }

        @Nested
        class Journals extends JournalContract {
            @Override
            protected Store store() {
                return open.store();
            }
        }
    }

    @Nested
    class OnH2 extends OnPool {
        OnH2() {
            super(PoolSetup.H2);
        }
    }

    @Nested
    class OnPostgresql extends OnPool {
        OnPostgresql() {
            super(PoolSetup.POSTGRESQL);
        }
    }

    @Nested
    class OnPostgresqlWithRepeatableReadAndNoAutoCommit extends OnPool {
        OnPostgresqlWithRepeatableReadAndNoAutoCommit() {
            super(PoolSetup.POSTGRESQL_REPEATABLE_READ_NO_AUTO_COMMIT);
        }
    }

    @Nested
    class OnMariaDb extends OnPool {
        OnMariaDb() {
            super(PoolSetup.MARIADB);
        }
    }

    @Nested
    class OnMariaDbWithMysqlsDriverAndNoAutoCommit extends OnPool {
        OnMariaDbWithMysqlsDriverAndNoAutoCommit() {
            super(PoolSetup.MARIADB_MYSQL_DRIVER_NO_AUTO_COMMIT);
        }
    }

    @Nested
    class OnMariaDbBehindDruidsWall extends OnPool {
        OnMariaDbBehindDruidsWall() {
            super(PoolSetup.MARIADB_MYSQL_DRIVER_BEHIND_WALL);
        }
    }

    @Nested
    @Tag("soak")
    class OnPostgresqlBehindDruidsWall extends OnPool {
        OnPostgresqlBehindDruidsWall() {
            super(PoolSetup.POSTGRESQL_BEHIND_WALL);
        }
    }

    @Nested
    @Tag("soak")
    class OnH2BehindDruidsWall extends OnPool {
        OnH2BehindDruidsWall() {
            super(PoolSetup.H2_BEHIND_WALL);
        }

        /** The filter cannot parse H2's identity column, so the manual says to run the script by hand. */
        @BeforeAll
        void makeTheWorkTable() {
            Database.execute(
                    super.open.pool().getJdbcUrl().replace("jdbc:wrap-jdbc:filters=wall:", ""),
                    "RUNSCRIPT FROM 'classpath:dev/idem/jdbc/work-h2.sql'");
        }
    }

    @Nested
    @Tag("soak")
    class OnPostgresqlWithSerializable extends OnPool {
        OnPostgresqlWithSerializable() {
            super(PoolSetup.POSTGRESQL_SERIALIZABLE);
        }
    }

    @Nested
    @Tag("soak")
    @Tag("mysql")
    class OnMySql extends OnPool {
        OnMySql() {
            super(PoolSetup.MYSQL);
        }
    }

    @Nested
    @Tag("soak")
    @Tag("mysql")
    class OnMySqlBehindDruidsWall extends OnPool {
        OnMySqlBehindDruidsWall() {
            super(PoolSetup.MYSQL_BEHIND_WALL);
        }
    }

    @Nested
    @Tag("soak")
    @Tag("mysql")
    class OnMySqlWithMaxPerformanceAndAffectedRows extends OnPool {
        OnMySqlWithMaxPerformanceAndAffectedRows() {
            super(PoolSetup.MYSQL_MAX_PERFORMANCE_NO_AUTO_COMMIT);
        }
    }
}
