package dev.idem.bench.durable;

import dev.idem.bench.Comparison;
import dev.idem.servers.Machine;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** Gives one library its turns. A turn is timed until its last order has reached the receiver, and is checked afterwards. */
final class Load implements Comparison.Contender {
    static final int THREADS = 16;
    static final String SHORT_TEXT = "Thank you for your order";

    private final Application application;
    private final Work work;
    private final String text;
    private long nextId;
    private double lastRate = 300;

    Load(Application application, Work work, String text) {
        this.application = application;
        this.work = work;
        this.text = text;
    }

    /** A turn has a fixed number of operations, so that a library whose handlers fall behind does not take much longer. */
    @Override
    public double run(int seconds) throws Exception {
        empty();
        lastRate = turn(THREADS, (int) Math.min(lastRate * seconds, 500_000) + THREADS);
        return lastRate;
    }

    /** On few cores, many busy threads starve the JIT compiler, so one thread does this. */
    void warmUp(int seconds) throws Exception {
        long end = System.nanoTime() + TimeUnit.SECONDS.toNanos(seconds);
        while (end - System.nanoTime() > 0) {
            empty();
            lastRate = turn(1, (int) lastRate + 1);
        }
    }

    void empty() {
        application.jdbc.execute("TRUNCATE purchase, " + work.tables() + " CASCADE");
    }

    /** Returns operations a second. */
    double turn(int threads, int operations) throws Exception {
        long firstId = nextId;
        nextId += operations;
        application.receiver.expect(firstId, operations, text.length());
        AtomicInteger begun = new AtomicInteger();
        long start = System.nanoTime();
        onThreads(threads, () -> {
            for (int i = begun.getAndIncrement(); i < operations; i = begun.getAndIncrement()) {
                work.perform(new Work.Order(firstId + i, text));
            }
            return null;
        });
        application.receiver.awaitAll();
        double rate = operations * 1e9 / (System.nanoTime() - start);

        Machine.until("the library to finish", () -> application.count(work.unfinished() + Testbed.NOT_COUNTED) == 0);
        application.receiver.requireEachOnce();
        long charged = application.count("purchase WHERE charge <> '' AND id >= " + firstId + Testbed.NOT_COUNTED);
        if (charged != operations) {
            throw new IllegalStateException(operations + " operations have left " + charged + " charged purchases");
        }
        return rate;
    }

    static void onThreads(int threads, Callable<@Nullable Void> each) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(threads);
        try {
            for (Future<?> thread : pool.invokeAll(Collections.nCopies(threads, each), 150, TimeUnit.SECONDS)) {
                thread.get();
            }
        } finally {
            pool.shutdownNow();
        }
    }
}
