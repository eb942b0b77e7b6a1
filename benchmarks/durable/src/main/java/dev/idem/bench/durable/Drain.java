package dev.idem.bench.durable;

import dev.idem.Outbox;
import dev.idem.bench.Comparison;
import dev.idem.servers.Database;
import dev.idem.servers.Machine;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.Statement;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.context.annotation.Import;
import org.springframework.transaction.annotation.Transactional;

/** Drains a backlog while a transaction keeps PostgreSQL from cleaning up after any of its entries. */
final class Drain {
    private static final int ENTRIES = Integer.getInteger("entries", 1_000_000);
    private static final int BATCH = 1000;

    /** An application with no handler, so that its entries pile up. */
    @Import(Application.WithIdem.class)
    static class Producer {
        private final Outbox outbox;

        Producer(Outbox outbox) {
            this.outbox = outbox;
        }

        @Transactional
        public void add(int fromId, int toId) {
            for (int id = fromId; id < toId; id++) {
                outbox.add("receipt", new Work.Order(id, Load.SHORT_TEXT));
            }
        }
    }

    private Drain() {}

    static void run(Testbed testbed) throws Exception {
        String url = testbed.newDatabase();
        try (Connection connection = DriverManager.getConnection(url, Database.USER, "");
                Statement longTransaction = connection.createStatement()) {
            longTransaction.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT txid_current()");
            fill(testbed.start(url, Producer.class).bean(Producer.class));
            testbed.stopApplications();

            Receiver receiver = new Receiver();
            receiver.expect(0, ENTRIES, Load.SHORT_TEXT.length());
            System.out.printf(Locale.ROOT, "%nPOSTGRESQL: a backlog of %,d, with a long transaction open%n", ENTRIES);
            try (Application consumer = new Application(url, receiver, IdemEntries.class)) {
                for (int tenth = 1; tenth <= 10; tenth++) {
                    double rate = rateUntil(receiver, (long) ENTRIES * (10 - tenth) / 10);
                    System.out.printf(
                            Locale.ROOT, "  tenth %2d %,10.0f/s, heap %d MiB%n", tenth, rate, Comparison.heapInUse());
                }
                Machine.until("the last removal", () -> consumer.count("idem_work") == 0);
                receiver.requireEachOnce();
                System.out.println("  Idle with that transaction still open, while the removed entries' leases end:");
                idle(testbed, consumer, 45);
                System.out.println("  And after that:");
                idle(testbed, consumer, 15);
            }
        }
    }

    static void idle(Testbed testbed, Application application, int seconds) throws Exception {
        Testbed.Counts counts = testbed.count(application, () -> {
            Machine.sleep(seconds * 1000L);
            return seconds;
        });
        System.out.printf(
                Locale.ROOT,
                "  %.2f queries a second, over %d seconds%n",
                (double) counts.statements() / seconds,
                seconds);
        Contest.print(counts);
    }

    private static void fill(Producer producer) throws Exception {
        AtomicInteger added = new AtomicInteger();
        Load.onThreads(4, () -> {
            for (int from = added.getAndAdd(BATCH); from < ENTRIES; from = added.getAndAdd(BATCH)) {
                producer.add(from, Math.min(from + BATCH, ENTRIES));
            }
            return null;
        });
    }

    private static double rateUntil(Receiver receiver, long missing) {
        long before = receiver.missing();
        long start = System.nanoTime();
        Machine.until("a tenth of the backlog", () -> receiver.missing() <= missing);
        return (before - receiver.missing()) * 1e9 / (System.nanoTime() - start);
    }
}
