package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.baomidou.dynamic.datasource.annotation.DSTransactional;
import com.baomidou.dynamic.datasource.tx.DsPropagation;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.seata.core.context.RootContext;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/** Transactions that Spring does not manage: Idem follows dynamic-datasource's, and refuses to run inside Seata's. */
class ForeignTransactionTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend ->
            backend.setup(DynamicTransactions.class, Orders.class).withoutWeb().withDynamicDataSource());

    static class DynamicTransactions {
        @DSTransactional
        public <T> T around(Callable<T> work) throws Exception {
            return work.call();
        }

        @DSTransactional(propagation = DsPropagation.NESTED)
        public <T> T fromSavepoint(Callable<T> work) throws Exception {
            return work.call();
        }
    }

    static class Orders {
        private final Effects effects;
        private final JdbcTemplate jdbc;

        Orders(Effects effects, JdbcTemplate jdbc) {
            this.effects = effects;
            this.jdbc = jdbc;
            jdbc.execute("CREATE TABLE counter AS SELECT 0 AS total");
        }

        @Idempotent(key = "#stubId")
        public Effects.Done place(String stubId) throws Exception {
            return effects.make(stubId);
        }

        @Idempotent(key = "#stubId")
        @Transactional
        public Effects.Done placeInTransaction(String stubId) throws Exception {
            return effects.make(stubId);
        }

        @DistributedLock(key = "'counter'", waitFor = "30s")
        public int increment() {
            return jdbc.update("UPDATE counter SET total = ?", total() + 1);
        }

        public int total() {
            return jdbc.queryForObject("SELECT total FROM counter", Integer.class);
        }
    }

    private final App app = APPS.on(Backend.REDIS);
    private final DynamicTransactions transactions = app.bean(DynamicTransactions.class);
    private final Orders orders = app.bean(Orders.class);

    @Test
    void aRollbackAroundAGuardedCallFreesItsKeyAndACommitKeepsIt() throws Exception {
        Stub stub = Stub.plain();
        assertThatThrownBy(() -> transactions.around(() -> {
                    orders.place(stub.id());
                    throw new IllegalStateException("The caller fails");
                }))
                .hasMessage("The caller fails");
        assertThat(app.rows(stub)).isZero();

        Effects.Done retried = transactions.around(() -> orders.place(stub.id()));

        assertThat(app.rows(stub)).isEqualTo(1);
        assertThat(orders.place(stub.id())).isEqualTo(retried);
        assertThat(stub.runs()).isEqualTo(2);
    }

    @Test
    void aRollbackToASavepointFreesOnlyTheKeysThatCameAfterIt() throws Exception {
        Stub before = Stub.plain();
        Stub after = Stub.plain();

        transactions.around(() -> {
            orders.place(before.id());
            return assertThatThrownBy(() -> transactions.fromSavepoint(() -> {
                        orders.place(after.id());
                        throw new IllegalStateException("The nested call fails");
                    }))
                    .hasMessage("The nested call fails");
        });

        assertThat(orders.place(before.id()).run()).isEqualTo(1);
        assertThat(orders.place(after.id()).run()).isEqualTo(2);
        assertThat(List.of(app.rows(before), app.rows(after))).containsExactly(1, 1);
    }

    @Test
    void aLockIsHeldUntilTheTransactionAroundItHasCommitted() {
        Race.of(6, client -> {
            for (int i = 0; i < 10; i++) {
                transactions.around(() -> {
                    orders.increment();
                    // The pause leaves time for the next holder to read, if the lock is already free.
                    Thread.sleep(5);
                    return null;
                });
            }
            return null;
        });

        assertThat(orders.total()).isEqualTo(60);
    }

    @Test
    void aCallInsideASeataTransactionIsRefusedAndSpendsNoKey() throws Exception {
        Stub stub = Stub.plain();
        RootContext.bind("global-transaction");
        try {
            assertThatThrownBy(() -> orders.place(stub.id())).hasMessageContaining("Seata");
            assertThatThrownBy(() -> orders.placeInTransaction(stub.id())).hasMessageContaining("Seata");
        } finally {
            RootContext.unbind();
        }

        assertThat(orders.place(stub.id()).run()).isEqualTo(1);
        assertThat(orders.placeInTransaction(stub.id()).run()).isEqualTo(2);
    }
}
