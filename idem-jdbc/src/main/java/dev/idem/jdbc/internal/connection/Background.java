package dev.idem.jdbc.internal.connection;

import dev.idem.internal.support.Futures;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** Runs work on a new thread, which has no route, transaction or other thread-local of its caller's. */
public final class Background {

    private Background() {}

    public static <T> CompletableFuture<T> start(Supplier<T> work) {
        return CompletableFuture.supplyAsync(work, Background::onNewThread);
    }

    public static void after(Duration delay, Runnable work) {
        CompletableFuture.delayedExecutor(delay.toNanos(), TimeUnit.NANOSECONDS, Background::onNewThread)
                .execute(work);
    }

    /** Waits for the result, and throws what the work threw. */
    public static <T> T join(CompletableFuture<T> work) {
        if (Futures.failureOf(work) instanceof RuntimeException failure) {
            throw failure;
        }
        return work.join();
    }

    /** Returns a pool of such threads. It has no queue, and rejects a task while all of them are busy. */
    public static ExecutorService pool(String name, int maxThreads) {
        return new ThreadPoolExecutor(
                0, maxThreads, 1, TimeUnit.MINUTES, new SynchronousQueue<>(), task -> newThread(name, task));
    }

    private static void onNewThread(Runnable task) {
        newThread("idem-jdbc", task).start();
    }

    private static Thread newThread(String name, Runnable task) {
        Thread thread = new Thread(null, task, name, 0, false);
        thread.setDaemon(true);
        return thread;
    }
}
