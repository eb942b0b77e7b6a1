package dev.idem.bench.durable;

import com.github.kagkarlsson.scheduler.Scheduler;
import com.github.kagkarlsson.scheduler.SchedulerClient;
import com.github.kagkarlsson.scheduler.SchedulerName;
import com.github.kagkarlsson.scheduler.serializer.GsonSerializer;
import com.github.kagkarlsson.scheduler.task.helper.OneTimeTask;
import com.github.kagkarlsson.scheduler.task.helper.Tasks;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import javax.sql.DataSource;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;
import org.springframework.transaction.annotation.Transactional;

/** An insert and one task of db-scheduler, which locks and fetches large batches with one statement. */
@Import(Application.Plain.class)
class DbSchedulerOutbox implements Work, AutoCloseable {
    private final JdbcTemplate jdbc;
    private final OneTimeTask<Order> task;
    private final Scheduler scheduler;
    private final SchedulerClient client;

    DbSchedulerOutbox(DataSource pool, JdbcTemplate jdbc, Receiver receiver) {
        this.jdbc = jdbc;
        // It leaves its table to the application. Priorities are off, so their index is left out.
        jdbc.execute("""
                CREATE TABLE scheduled_tasks (
                    task_name TEXT, task_instance TEXT, task_data BYTEA, execution_time TIMESTAMPTZ NOT NULL,
                    picked BOOLEAN NOT NULL, picked_by TEXT, last_success TIMESTAMPTZ, last_failure TIMESTAMPTZ,
                    consecutive_failures INT, last_heartbeat TIMESTAMPTZ, version BIGINT NOT NULL, priority SMALLINT,
                    PRIMARY KEY (task_name, task_instance));
                CREATE INDEX ON scheduled_tasks (execution_time);
                CREATE INDEX ON scheduled_tasks (last_heartbeat)""");
        task = Tasks.oneTime("receipt", Order.class)
                .execute((instance, context) -> receiver.receive(instance.getData()));
        client = SchedulerClient.Builder.create(new TransactionAwareDataSourceProxy(pool), task)
                .serializer(new GsonSerializer())
                .build();
        scheduler = Scheduler.create(pool, task)
                .schedulerName(new SchedulerName.Fixed("bench"))
                .serializer(new GsonSerializer())
                .threads(Load.THREADS)
                .pollUsingLockAndFetch(4, 20)
                .pollingInterval(Duration.ofMillis(20))
                .build();
        scheduler.start();
    }

    /** A batch of one spares it the query that it makes before a single insert. */
    @Transactional
    @Override
    public void perform(Order order) {
        jdbc.update(INSERT, order.id(), "paid");
        client.scheduleBatch(List.of(task.instance(String.valueOf(order.id()), order)), Instant.now());
    }

    @Override
    public String tables() {
        return "scheduled_tasks";
    }

    @Override
    public void close() {
        scheduler.stop();
    }
}
