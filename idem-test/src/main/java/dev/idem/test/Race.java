package dev.idem.test;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/** Runs calls at the same moment, each on its own thread. */
public final class Race {

    private static final long LIMIT_SECONDS = 120;

    private Race() {}

    /** One of the racing calls. */
    @FunctionalInterface
    public interface Runner<T> {
        T call(int index) throws Exception;
    }

    /**
     * Returns the results, in the order of their indexes.
     *
     * @throws AssertionError if a call throws, or takes more than two minutes
     */
    public static <T> List<T> of(int threads, Runner<T> runner) {
        ExecutorService pool = Executors.newFixedThreadPool(threads);
        CyclicBarrier start = new CyclicBarrier(threads);
        try {
            List<Callable<T>> calls = IntStream.range(0, threads)
                    .<Callable<T>>mapToObj(index -> () -> {
                        start.await();
                        return runner.call(index);
                    })
                    .toList();
            List<T> results = new ArrayList<>();
            for (Future<T> result : pool.invokeAll(calls, LIMIT_SECONDS, TimeUnit.SECONDS)) {
                results.add(result.get());
            }
            return results;
        } catch (ExecutionException | CancellationException e) {
            throw new AssertionError("A racing call failed or did not end", e.getCause() == null ? e : e.getCause());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new AssertionError(e);
        } finally {
            pool.shutdownNow();
        }
    }
}
