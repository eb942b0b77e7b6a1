package dev.idem.boot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.concurrent.CompletableFuture;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.test.context.junit.jupiter.web.SpringJUnitWebConfig;
import org.springframework.transaction.support.TransactionTemplate;

@SpringJUnitWebConfig(Shop.class)
class GuardedTransactionTest {
    private final Shop.Orders orders;
    private final JdbcTemplate jdbc;

    /** Its manager is not a bean, so Idem has no listener on it and first meets its transactions in a guarded call. */
    private final TransactionTemplate unregistered;

    @Autowired
    GuardedTransactionTest(Shop.Orders orders, DataSource dataSource) {
        this.orders = orders;
        this.jdbc = new JdbcTemplate(dataSource);
        this.unregistered = new TransactionTemplate(new DataSourceTransactionManager(dataSource));
    }

    @Test
    void aRollbackOfTheMethodsTransactionFreesTheKeyAndACommitKeepsIt() {
        assertThatThrownBy(() -> orders.placeInOwnTransaction("kettle", () -> {
                    throw new IllegalStateException("Out of stock");
                }))
                .hasMessage("Out of stock");
        assertThat(orders.count("kettle")).isZero();

        String receipt = orders.placeInOwnTransaction("kettle", () -> {});

        assertThat(orders.placeInOwnTransaction("kettle", () -> {})).isEqualTo(receipt);
        assertThat(orders.count("kettle")).isEqualTo(1);
    }

    @Test
    void theRecordCommitsWithATransactionWhoseManagerIsNotABean() {
        int before = committedRecords();

        String receipt = unregistered.execute(status -> {
            String placed = orders.place("clock");
            assertThat(committedRecords()).isEqualTo(before);
            return placed;
        });

        assertThat(committedRecords()).isEqualTo(before + 1);
        assertThat(orders.place("clock")).isEqualTo(receipt);
        assertThat(orders.count("clock")).isEqualTo(1);
    }

    @Test
    void theRecordRollsBackWithATransactionWhoseManagerIsNotABean() {
        String undone = unregistered.execute(status -> {
            status.setRollbackOnly();
            return orders.place("vase");
        });
        assertThat(orders.count("vase")).isZero();

        assertThat(orders.place("vase")).isNotEqualTo(undone);
        assertThat(orders.count("vase")).isEqualTo(1);
    }

    /** Counts on another thread, which is outside the test's transaction. */
    private int committedRecords() {
        return CompletableFuture.supplyAsync(
                        () -> jdbc.queryForObject("SELECT COUNT(*) FROM idem_record", Integer.class))
                .join();
    }
}
