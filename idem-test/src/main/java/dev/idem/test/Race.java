package dev.idem.test;

import dev.idem.IdemException;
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
import java.util.function.LongSupplier;
import java.util.stream.IntStream;

/** Runs calls at the same moment, each on its own thread. */
public final class Race {

    private static final long LIMIT_SECONDS = 120;
    private static final int CROWD = 32;

    private Race() {}

    /** One of the racing calls. */
    @FunctionalInterface
    public interface Runner<T> {
        T call(int index) throws Exception;
    }

    /**
     * Makes one call on 32 threads at once, and then once more, and asserts that all of that had one effect. A call that
     * Idem refuses as a duplicate, in progress or locked does not fail the test.
     *
     * @param effects counts the effects so far, such as the rows of a table
     * @throws AssertionError if the count did not grow by one, or a call threw anything else
     */
    public static void assertOneEffect(Callable<?> call, LongSupplier effects) {
        long before = effects.getAsLong();
        Runner<Boolean> repeat = index -> {
            try {
                call.call();
                return true;
            } catch (IdemException.Duplicate | IdemException.InProgress | IdemException.Locked refused) {
                return false;
            }
        };
        of(CROWD, repeat);
        of(1, repeat);
        long made = effects.getAsLong() - before;
        if (made != 1) {
            throw new AssertionError((CROWD + 1) + " equal calls had " + made + " effects, not one."
                    + (made == 0
                            ? " The racing threads have no security context, so @WithMockUser does not reach them. Name the user in the request, and check that one call alone succeeds."
                            : ""));
        }
    }

    /**
     * Starts the runner on all threads at once, and returns the results in the order of the threads' indexes.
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
