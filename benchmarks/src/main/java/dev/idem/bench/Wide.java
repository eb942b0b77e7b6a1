package dev.idem.bench;

import dev.idem.Idem;
import dev.idem.Work;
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
        testbed.compare("features, threads: " + THREADS)
                .add("@Idempotent", Calls.fresh(THREADS, business::guarded))
                .add("its replays", Calls.repeated(THREADS, business::guarded))
                .add(
                        "on a Mono",
                        Calls.fresh(THREADS, key -> business.later(key).block()))
                .add(
                        "Idem.guard",
                        Calls.fresh(
                                THREADS, key -> idem.guard("order", key).call(Business.Receipt.class, Business::work)))
                .add("a token", Calls.fresh(THREADS, business::token))
                .add("a lock", Calls.fresh(THREADS, business::locked))
                .run();
    }

    static void sizes(Testbed testbed) throws Exception {
        for (int bytes : List.of(100, 10 << 10, 1 << 20)) {
            Comparison comparison = testbed.compare("HTTP, JSON of " + bytes + " bytes each way")
                    .add("unguarded", testbed.http("/unguarded-echo", true, bytes))
                    .add("@Idempotent", testbed.http("/idem-echo", true, bytes))
                    .add("its replays", testbed.http("/idem-echo", false, bytes));
            if (testbed.backend == Testbed.Backend.WEBFLUX) {
                comparison.add("on a Mono", testbed.http("/idem-mono", true, bytes));
            }
            comparison.run();
        }
    }

    static void arguments(Testbed testbed) throws Exception {
        Business business = testbed.bean(Business.class);
        Comparison comparison = testbed.compare("a method's argument and result, threads: " + THREADS);
        for (int bytes : List.of(10 << 10, 1 << 20)) {
            List<Business.Receipt> lines = receipts(bytes);
            comparison.add(bytes + " bytes", Calls.fresh(THREADS, key -> business.echo(key, lines)));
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
            testbed.compare("a service's content of " + bytes + " bytes, threads: " + THREADS)
                    .add("its arguments", Calls.fresh(THREADS, key -> business.echo(key, lines)))
                    .add("content", Calls.fresh(THREADS, key -> business.echoWithContent(key, lines)))
                    .add("from = ARGUMENTS", Calls.fresh(THREADS, key -> business.echoByArguments(key, lines)))
                    .add(
                            "Idem.guard",
                            Calls.fresh(
                                    THREADS,
                                    key -> idem.guard("echo", key)
                                            .content(lines)
                                            .call(type, work)))
                    .run();
            testbed.compare("a handler's content of " + bytes + " bytes")
                    .add("its request", testbed.http("/idem-echo", true, bytes))
                    .add("content", testbed.http("/idem-content", true, bytes))
                    .run();
        }
    }

    /** A receipt is about 35 bytes of JSON. */
    private static List<Business.Receipt> receipts(int bytes) {
        return LongStream.range(0, bytes / 35)
                .mapToObj(i -> new Business.Receipt(10_000_000 + i, "CREATED"))
                .toList();
    }

    static void crowds(Testbed testbed) throws Exception {
        testbed.empty();
        System.out.printf("%n%s: crowds%n", testbed.backend);
        waiters(testbed.bean(Business.class));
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
        Recipes.require(served.await(30, TimeUnit.SECONDS));
        System.out.printf(
                "  %,d waiters on one key were served in %d ms%n", WAITERS, (System.nanoTime() - start) / 1_000_000);
    }
}
