package dev.idem.it.shardingsphere;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.jdbc.JdbcStore;
import dev.idem.store.Store;
import dev.idem.test.StoreContract;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.TestInstance;

class ContractTest {

    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    abstract static class Behind extends StoreContract {
        private final HikariDataSource pool = new HikariDataSource();
        private final Store store;

        Behind(Server server) {
            pool.setJdbcUrl(Server.shardingSphere(Server.SINGLE_TABLES, server.create()));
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
    class OnPostgresql extends Behind {
        OnPostgresql() {
            super(Server.POSTGRESQL);
        }
    }

    @Nested
    class OnMariaDb extends Behind {
        OnMariaDb() {
            super(Server.MARIADB);
        }
    }
}
