package dev.idem.it.shardingsphere;

import static dev.idem.store.Store.Renewal.RENEWED;
import static dev.idem.store.Store.Renewal.UNKNOWN;
import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.jdbc.JdbcStore;
import dev.idem.store.Claim;
import dev.idem.store.Store;
import dev.idem.store.StoreTrial;
import dev.idem.test.StoreContract;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;

class ContractTest {

    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    abstract static class Behind extends StoreContract {
        private final HikariDataSource pool = new HikariDataSource();
        private final JdbcStore store;

        Behind(Server server) {
            pool.setJdbcUrl(Server.shardingSphere(Server.SINGLE_TABLES, server.create()));
            store = new JdbcStore(pool, pool, true);
        }

        @Test
        void aRowThatATransactionHoldsCostsNoOtherLeaseItsRenewal() throws SQLException {
            List<Claim> claims = Stream.generate(StoreTrial::newClaim).limit(5).toList();
            claims.forEach(claim -> store.claim(claim.by(claim.owner(), new Claim.Times(0, 60_000, 60_000))));
            try (Connection other = pool.getConnection();
                    PreparedStatement lock = other.prepareStatement("UPDATE idem_record SET ttl = 1 WHERE id = ?")) {
                other.setAutoCommit(false);
                lock.setBytes(1, claims.get(1).id().bytes());
                lock.executeUpdate();

                assertThat(store.renewEach(claims, Duration.ofSeconds(30)))
                        .containsExactly(RENEWED, UNKNOWN, RENEWED, RENEWED, RENEWED);
                other.rollback();
            }
        }

        @AfterAll
        void close() {
            store.close();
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
