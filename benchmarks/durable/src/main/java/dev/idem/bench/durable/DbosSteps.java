package dev.idem.bench.durable;

import dev.dbos.transact.DBOS;
import dev.dbos.transact.config.DBOSConfig;
import dev.dbos.transact.context.WorkflowOptions;
import dev.dbos.transact.txstep.JdbcStepFactory;
import dev.dbos.transact.workflow.Workflow;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.springframework.context.annotation.Import;

/** An insert, a remote call and an update, as a workflow of DBOS Transact. With no key for Conductor, it talks only to its database. */
@Import(Application.Plain.class)
final class DbosSteps implements Work, AutoCloseable {

    public interface Checkout {
        String checkout(Order order) throws SQLException;
    }

    public final class CheckoutWorkflow implements Checkout {
        @Workflow
        @Override
        public String checkout(Order order) throws SQLException {
            transactions.txStep(
                    connection -> {
                        Work.execute(connection, INSERT, order.id(), "");
                    },
                    "order");
            String charge = dbos.runStep(() -> gateway.receive(order), "charge");
            transactions.txStep(
                    connection -> {
                        Work.execute(connection, UPDATE, charge, order.id());
                    },
                    "paid");
            return charge;
        }
    }

    private final Receiver gateway;
    private final DBOS dbos;
    private final JdbcStepFactory transactions;
    private final Checkout workflow;

    DbosSteps(DataSource pool, Receiver gateway) {
        this.gateway = gateway;
        dbos = new DBOS(DBOSConfig.defaults("bench").withDataSource(pool).withAppVersion("1"));
        transactions = new JdbcStepFactory(dbos, pool);
        workflow = dbos.registerProxy(Checkout.class, new CheckoutWorkflow());
        dbos.launch();
    }

    @Override
    public void perform(Order order) throws SQLException {
        try (var ignored = new WorkflowOptions("order-" + order.id()).setContext()) {
            workflow.checkout(order);
        }
    }

    @Override
    public String tables() {
        return "dbos.workflow_status, dbos.tx_step_outputs";
    }

    @Override
    public String unfinished() {
        return "dbos.workflow_status WHERE status <> 'SUCCESS'";
    }

    @Override
    public void close() {
        dbos.close();
    }
}
