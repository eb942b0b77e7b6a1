package dev.idem.bench;

import dev.idem.bench.app.Business;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.HdrHistogram.Histogram;

/** Times method calls. Each thread makes its next call as soon as its last has returned. */
public record Calls(Meter meter) {

    private static final int REPEATED_KEYS = 8;
    private static final AtomicLong THREADS_STARTED = new AtomicLong();

    /** Each call gets a new key, and must run the work once. */
    public Sweep.Load fresh(Consumer<String> call) {
        return (threads, length) -> run(threads, length, call, false, 1);
    }

    /** Each thread repeats a few keys of its own, so that no two calls can share an answer. None may run the work again. */
    Sweep.Load repeated(Consumer<String> call) {
        return (threads, length) -> run(threads, length, call, true, 0);
    }

    /** Times something that takes no key and does not run the work. */
    Sweep.Load plain(Runnable call) {
        return (threads, length) -> run(threads, length, key -> call.run(), false, 0);
    }

    private Turn run(int threads, Duration length, Consumer<String> call, boolean repeat, int runsForEachCall)
            throws Exception {
        List<Caller> callers =
                Stream.generate(() -> new Caller(call, repeat)).limit(threads).toList();
        ExecutorService pool = Executors.newFixedThreadPool(threads);
        try {
            // This also starts the threads, before the clock does.
            onEach(pool, callers, Caller::prepare);
            meter.awaitIdle();
            Business.RUNS.reset();
            Turn turn = meter.measure(() -> {
                long start = System.nanoTime();
                onEach(pool, callers, caller -> caller.callUntil(start + length.toNanos()));
                return new Meter.Done(
                        callers.stream()
                                .mapToLong(caller -> caller.nanos.getTotalCount())
                                .sum(),
                        (System.nanoTime() - start) / 1e9);
            });
            Histogram nanos = new Histogram(3);
            callers.forEach(caller -> nanos.add(caller.nanos));
            if (Business.RUNS.sum() != nanos.getTotalCount() * runsForEachCall) {
                throw new IllegalStateException(
                        nanos.getTotalCount() + " calls ran the work " + Business.RUNS.sum() + " times");
            }
            return withLatencies(turn, nanos);
        } finally {
            pool.shutdownNow();
        }
    }

    public static Turn withLatencies(Turn turn, Histogram nanos) {
        return turn.withLatencies(nanos.getValueAtPercentile(50) / 1e3, nanos.getValueAtPercentile(99) / 1e3);
    }

    private static void onEach(ExecutorService pool, List<Caller> callers, Consumer<Caller> task) throws Exception {
        List<Callable<Object>> tasks = callers.stream()
                .map(caller -> Executors.callable(() -> task.accept(caller)))
                .toList();
        for (Future<Object> each : pool.invokeAll(tasks, 10, TimeUnit.MINUTES)) {
            each.get();
        }
    }

    /** The keys and latencies of one thread. */
    private static final class Caller {
        private final String prefix = "order-" + THREADS_STARTED.incrementAndGet() + "-";
        private final Histogram nanos = new Histogram(TimeUnit.MINUTES.toNanos(1), 3);
        private final Consumer<String> call;
        private final boolean repeat;

        Caller(Consumer<String> call, boolean repeat) {
            this.call = call;
            this.repeat = repeat;
        }

        void prepare() {
            for (int i = 0; repeat && i < REPEATED_KEYS; i++) {
                call.accept(prefix + i);
            }
        }

        void callUntil(long deadline) {
            long before = System.nanoTime();
            for (long i = 0; before - deadline < 0; i++) {
                call.accept(prefix + (repeat ? i % REPEATED_KEYS : i));
                long after = System.nanoTime();
                nanos.recordValue(after - before);
                before = after;
            }
        }
    }
}
