package dev.idem.bench.durable;

import com.gruelbox.transactionoutbox.Dialect;
import com.gruelbox.transactionoutbox.Instantiator;
import com.gruelbox.transactionoutbox.Persistor;
import com.gruelbox.transactionoutbox.Submitter;
import com.gruelbox.transactionoutbox.TransactionManager;
import com.gruelbox.transactionoutbox.TransactionOutbox;
import java.sql.SQLException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import javax.sql.DataSource;
import org.springframework.context.annotation.Import;

/** An insert and one entry of gruelbox's transaction-outbox. Its queue has no bound, so no entry waits for a flush. */
@Import(Application.Plain.class)
final class GruelboxOutbox implements Work, AutoCloseable {

    public interface Mailer {
        void send(long id, String text);
    }

    private final ExecutorService handlers = Executors.newFixedThreadPool(Load.THREADS);
    private final TransactionManager transactions;
    private final TransactionOutbox outbox;

    GruelboxOutbox(DataSource pool, Receiver receiver) {
        Mailer mailer = (id, text) -> receiver.receive(new Order(id, text));
        transactions = TransactionManager.fromDataSource(pool);
        outbox = TransactionOutbox.builder()
                .transactionManager(transactions)
                .persistor(Persistor.forDialect(Dialect.POSTGRESQL_9))
                .instantiator(Instantiator.using(type -> mailer))
                .submitter(Submitter.withExecutor(handlers))
                .serializeMdc(false)
                .build();
    }

    @Override
    public void perform(Order order) throws SQLException {
        transactions.inTransactionThrows(transaction -> {
            Work.execute(transaction.connection(), INSERT, order.id(), "paid");
            outbox.schedule(Mailer.class).send(order.id(), order.text());
        });
    }

    @Override
    public String tables() {
        return "txno_outbox";
    }

    @Override
    public void close() {
        handlers.shutdown();
    }
}
