package dev.idem.bench.durable;

import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.function.Supplier;

/** Runs the benchmarks of steps and the outbox that its arguments name, or with none or {@code durable} all of them. */
public final class DurableBench {

    private interface Suite {
        void run(Testbed testbed) throws Exception;
    }

    private record Entry(String name, Suite suite) {}

    private static final String STEPS = "an insert, a remote call and an update";
    private static final String OUTBOX = "an insert and an entry, until it is handled";

    /** Steps have the longest warm-up, since they come first, and make the fewest calls in a second. */
    private static final List<Entry> ALL = List.of(
            new Entry(
                    "steps",
                    testbed ->
                            steps(testbed, STEPS, testbed::newDatabase).time(9).count()),
            new Entry(
                    "outbox",
                    testbed -> outboxes(testbed, OUTBOX, Load.SHORT_TEXT, testbed::newDatabase)
                            .time(3)
                            .count()),
            new Entry("backlog", Drain::run),
            new Entry("idle", DurableBench::idle),
            new Entry("handlers", DurableBench::handlers),
            new Entry("payloads", DurableBench::payloads),
            new Entry("distant", DurableBench::distant),
            new Entry("vacuumed", DurableBench::vacuumed));

    private DurableBench() {}

    public static void main(String[] arguments) throws Exception {
        // Shorter than the defaults of Comparison, since there are more contenders.
        System.getProperties().putIfAbsent("seconds", "1");
        System.getProperties().putIfAbsent("warmups", "3");
        List<String> wanted = List.of(arguments);
        List<Entry> entries = ALL.stream()
                .filter(entry -> wanted.isEmpty() || wanted.contains("durable") || wanted.contains(entry.name))
                .toList();
        if (!entries.isEmpty()) {
            try (Testbed testbed = new Testbed()) {
                for (Entry entry : entries) {
                    entry.suite.run(testbed);
                    testbed.stopApplications();
                }
            }
        }
    }

    private static Contest steps(Testbed testbed, String title, Supplier<String> databases) {
        return new Contest(testbed, title, Load.SHORT_TEXT)
                .add("DBOS Transact", DbosSteps.class, databases.get())
                .add("Idem", IdemSteps.class, databases.get());
    }

    private static Contest outboxes(Testbed testbed, String title, String text, Supplier<String> databases) {
        return new Contest(testbed, title, text)
                .add("transaction-outbox", GruelboxOutbox.class, databases.get())
                .add("db-scheduler", DbSchedulerOutbox.class, databases.get())
                .add("Spring Modulith", ModulithOutbox.class, databases.get())
                .add("Idem", IdemEntries.class, databases.get());
    }

    private static void idle(Testbed testbed) throws Exception {
        Application application = testbed.start(testbed.newDatabase(), IdemSteps.class, IdemEntries.class);
        new Load(application, application.bean(IdemSteps.class), Load.SHORT_TEXT).run(1);
        new Load(application, application.bean(IdemEntries.class), Load.SHORT_TEXT).run(1);
        System.out.println("\nPOSTGRESQL: an idle application that has used steps and the outbox");
        Drain.idle(testbed, application, 60);
    }

    private static void handlers(Testbed testbed) throws Exception {
        new Contest(testbed, "kinds of entries in Idem's outbox", Load.SHORT_TEXT)
                .add("the insert alone", NoOutbox.class)
                .add("the insert and SELECT 1", NoOutbox.WithEmptyStatement.class)
                .add("a plain entry", IdemEntries.class)
                .add("@Transactional handler", IdemEntries.WithTransactionalHandler.class)
                .add("a new order key each", IdemEntries.WithNewKeys.class)
                .add("16 order keys", IdemEntries.WithBusyKeys.class)
                .time(3)
                .count();
    }

    /** PostgreSQL cannot compress the random text, and can compress the order lines. */
    private static void payloads(Testbed testbed) throws Exception {
        Random random = new Random(1);
        byte[] bytes = new byte[75_000];
        random.nextBytes(bytes);
        outboxes(
                        testbed,
                        OUTBOX + ", 100 KB of random text",
                        Base64.getEncoder().encodeToString(bytes),
                        testbed::newDatabase)
                .time(3);
        testbed.stopApplications();
        StringBuilder lines = new StringBuilder();
        while (lines.length() < 100_000) {
            lines.append("{sku:SKU-%d,name:Article %d,quantity:%d,price:%d,currency:EUR},"
                    .formatted(
                            random.nextInt(1_000_000),
                            random.nextInt(5_000),
                            random.nextInt(9),
                            random.nextInt(100_000)));
        }
        outboxes(testbed, OUTBOX + ", 100 KB of order lines", lines.toString(), testbed::newDatabase)
                .time(3);
    }

    private static void distant(Testbed testbed) throws Exception {
        steps(testbed, STEPS + ", 0.5 ms away", testbed::newDistantDatabase).time(3);
        testbed.stopApplications();
        outboxes(testbed, OUTBOX + ", 0.5 ms away", Load.SHORT_TEXT, testbed::newDistantDatabase)
                .time(3);
    }

    /** PostgreSQL keeps a statement's plan, and for a table that it knows to be empty, the cheapest plan reads all of it. */
    private static void vacuumed(Testbed testbed) throws Exception {
        System.out.println(
                "\nPOSTGRESQL: turns of 4,000 operations, after a vacuum of the empty idem_work and 200 lone calls");
        for (Class<? extends Work> work : List.of(
                IdemSteps.class,
                IdemEntries.class,
                IdemEntries.WithTransactionalHandler.class,
                IdemEntries.WithNewKeys.class)) {
            Application application = testbed.start(testbed.newDatabase(), work);
            Load load = new Load(application, application.bean(work), Load.SHORT_TEXT);
            load.turn(Load.THREADS, 8000);
            application.jdbc.execute("VACUUM ANALYZE idem_work");
            load.turn(1, 200);
            Testbed.Counts counts = testbed.count(application, () -> {
                System.out.printf("  %-26s", work.getSimpleName());
                for (int turn = 0; turn < 5; turn++) {
                    System.out.printf(Locale.ROOT, " %,7.0f/s", load.turn(Load.THREADS, 4000));
                }
                System.out.println();
                return load;
            });
            if (Boolean.getBoolean("statements")) {
                Contest.print(counts);
            }
            testbed.stopApplications();
        }
    }
}
