package dev.idem.it.limits;

import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Work that stays open until a test completes the future that it has passed in. */
class OpenWork {

    private static final int THREADS = 32;

    @Idempotent(key = "#id", content = Idempotent.NONE, waitFor = "0")
    public CompletableFuture<String> pay(int id, CompletableFuture<String> work) {
        return work.copy();
    }

    @DistributedLock(key = "#id")
    public CompletableFuture<String> report(int id, CompletableFuture<String> work) {
        return work.copy();
    }

    public CompletableFuture<String> unguarded(CompletableFuture<String> work) {
        return work.copy();
    }

    /** Starts the calls with the ids from 0 to count - 1, and returns a future of them all. */
    static CompletableFuture<Void> startAll(int count, IntFunction<CompletableFuture<String>> call) {
        return CompletableFuture.allOf(Race.of(
                        THREADS,
                        thread -> IntStream.iterate(thread, id -> id < count, id -> id + THREADS)
                                .mapToObj(call)
                                .toList())
                .stream()
                .flatMap(List::stream)
                .toArray(CompletableFuture<?>[]::new));
    }
}
