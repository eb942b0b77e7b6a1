package dev.idem.bench;

import static dev.idem.bench.app.Business.require;

import dev.idem.Idem;
import dev.idem.Work;
import dev.idem.bench.app.Business;
import dev.idem.servers.Machine;
import java.lang.reflect.Type;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.springframework.core.ParameterizedTypeReference;

/** Measures each feature on each store, with no alternative to compare with, to show where Idem costs the most. */
final class Wide {
    private static final int THREADS = 16;
    private static final int WAITERS = 1_000;

    private Wide() {}

    static void features(Testbed testbed) throws Exception {
        Business business = testbed.bean(Business.class);
        Idem idem = testbed.bean(Idem.class);
        testbed.onThreads("Features", THREADS)
                .addRecorded("Idem", testbed.calls.fresh(business::guarded))
                .addRecorded("Idem's replays", testbed.calls.repeated(business::guarded))
                .addRecorded(
                        "on a Mono",
                        testbed.calls.fresh(key -> business.later(key).block()))
                .addRecorded(
                        "Idem.guard",
                        testbed.calls.fresh(
                                key -> idem.guard("order", key).call(Business.Receipt.class, Business::work)))
                .addRecorded("a token", testbed.calls.fresh(business::token))
                .add("a lock", testbed.calls.fresh(business::locked))
                .run();
    }

    static void sizes(Testbed testbed) throws Exception {
        for (int bytes : List.of(100, 10 << 10, 1 << 20)) {
            Sweep comparison = testbed.onConnections(
                            "HTTP, JSON of " + bytes + " bytes each way", connectionsFor(bytes))
                    .add("unguarded", testbed.wrk.fresh("/unguarded-echo", bytes))
                    .addRecorded("Idem", testbed.wrk.fresh("/idem-echo", bytes))
                    .addRecorded("Idem's replays", testbed.wrk.repeated("/idem-echo", bytes));
            if (testbed.backend == Backend.WEBFLUX) {
                comparison.addRecorded("on a Mono", testbed.wrk.fresh("/idem-mono", bytes));
            }
            comparison.run();
        }
    }

    static void arguments(Testbed testbed) throws Exception {
        Business business = testbed.bean(Business.class);
        Sweep comparison = testbed.onThreads("A method's argument and result", THREADS);
        for (int bytes : List.of(10 << 10, 1 << 20)) {
            List<Business.Receipt> lines = receipts(bytes);
            comparison.addRecorded(bytes + " bytes", testbed.calls.fresh(key -> business.echo(key, lines)));
        }
        comparison.run();
    }

    /** Times each way of saying what is compared, as a first call that stores a result of the same size. */
    static void content(Testbed testbed) throws Exception {
        Business business = testbed.bean(Business.class);
        Idem idem = testbed.bean(Idem.class);
        Type type = new ParameterizedTypeReference<List<Business.Receipt>>() {}.getType();
        for (int bytes : List.of(100, 10 << 10, 1 << 20)) {
            List<Business.Receipt> lines = receipts(bytes);
            Work<List<Business.Receipt>, RuntimeException> work = () -> {
                Business.work();
                return lines;
            };
            testbed.onThreads("A service's content of " + bytes + " bytes", THREADS)
                    .addRecorded("its arguments", testbed.calls.fresh(key -> business.echo(key, lines)))
                    .addRecorded("content", testbed.calls.fresh(key -> business.echoWithContent(key, lines)))
                    .addRecorded("from = ARGUMENTS", testbed.calls.fresh(key -> business.echoByArguments(key, lines)))
                    .addRecorded(
                            "Idem.guard",
                            testbed.calls.fresh(key ->
                                    idem.guard("echo", key).content(lines).call(type, work)))
                    .run();
            testbed.onConnections("A handler's content of " + bytes + " bytes", connectionsFor(bytes))
                    .addRecorded("its request", testbed.wrk.fresh("/idem-echo", bytes))
                    .addRecorded("content", testbed.wrk.fresh("/idem-content", bytes))
                    .run();
        }
    }

    /** With the largest bodies, more connections would only queue for the cores. */
    private static int connectionsFor(int bodyBytes) {
        return bodyBytes > 100_000 ? 8 : 64;
    }

    /** A receipt is about 35 bytes of JSON. */
    private static List<Business.Receipt> receipts(int bytes) {
        return LongStream.range(0, bytes / 35)
                .mapToObj(i -> new Business.Receipt(10_000_000 + i, "CREATED"))
                .toList();
    }

    static void crowds(Testbed testbed) throws Exception {
        testbed.empty();
        System.out.printf("%nCrowds, %s%s%n", testbed.backend.title, testbed.distance());
        waiters(testbed.bean(Business.class));
        testbed.meter.awaitIdle();
    }

    /** Measures the time from the end of the work until the last waiting repeat has its result. */
    private static void waiters(Business business) throws InterruptedException {
        String key = UUID.randomUUID().toString();
        CompletableFuture<Business.Receipt> work = new CompletableFuture<>();
        CompletableFuture<?> unused = business.pending(key, work);
        CountDownLatch served = new CountDownLatch(WAITERS);
        List<Thread> threads = Stream.generate(() -> new Thread(() -> {
                    business.pending(key, new CompletableFuture<>()).join();
                    served.countDown();
                }))
                .limit(WAITERS)
                .toList();
        threads.forEach(Thread::start);
        Machine.until(
                "the waiters", () -> threads.stream().allMatch(each -> each.getState() == Thread.State.TIMED_WAITING));
        long start = System.nanoTime();
        work.complete(Business.work());
        require(served.await(30, TimeUnit.SECONDS));
        System.out.printf(
                "  %,d waiters on one key were served in %d ms%n", WAITERS, (System.nanoTime() - start) / 1_000_000);
    }
}
