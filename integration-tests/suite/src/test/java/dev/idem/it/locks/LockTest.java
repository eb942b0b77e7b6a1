package dev.idem.it.locks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import dev.idem.HeldLock;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.LockLostException;
import dev.idem.Locking;
import dev.idem.internal.DefaultEngine;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Stub;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.servers.RedisServer;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinTask;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@Tag("once")
class LockTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Locked.class).set("idem.lease", "1s"));

    @RestController
    static class Locked {
        private final Effects effects;

        Locked(Effects effects) {
            this.effects = effects;
        }

        @PostMapping("/locked")
        @DistributedLock(key = "#job.stubId", name = "stub")
        public int failFast(@RequestBody Effects.Job job) throws Exception {
            return Stub.run(job.stubId());
        }

        @PostMapping("/locked-once")
        @DistributedLock(key = "#job.stubId", name = "stub", waitFor = "30s")
        @Idempotent
        @Transactional
        public int once(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId()).run();
        }

        @DistributedLock(key = "#stubId", name = "stub", waitFor = "30s")
        @Transactional
        public void makeIfAbsent(String stubId) throws Exception {
            if (effects.count(stubId) == 0) {
                effects.make(stubId);
            }
        }

        @DistributedLock(key = "{#from, #to}", name = "stub", waitFor = "30s")
        public void both(String from, String to, Runnable work) {
            work.run();
        }

        @DistributedLock(key = "#stubId", name = "stub")
        public CompletableFuture<String> later(String stubId, CompletableFuture<String> work) {
            return work;
        }
    }

    @OnEachStore
    void aBusyLockFailsAtOnceEverywhereIsRenewedAndIsFreeAfterAFailure(Backend backend) {
        Stub stub = Stub.blocking(Stub.failingOnce(new IllegalStateException()));
        Http request = APPS.on(backend).post("/locked", stub);
        Http there = request.at(APPS.other(backend).port());
        CompletableFuture<Http.Reply> holder = request.start();
        stub.awaitEntered();

        assertThat(request.send().header("Retry-After")).isEqualTo("1");
        await().during(Duration.ofMillis(1500))
                .until(() -> there.send().outcome().equals("409 locked"));
        assertThat(APPS.on(backend).post("/locked", Stub.plain()).send().outcome())
                .isEqualTo("200");
        stub.unblock();

        assertThat(holder.join().status()).isEqualTo(500);
        assertThat(there.send().toString()).isEqualTo("200 2");
    }

    @OnEachStore
    void aCheckThenWriteIsHeldUntilItsOwnOrTheOuterTransactionEnds(Backend backend) {
        List<App> instances = List.of(APPS.on(backend), APPS.other(backend));
        for (boolean outer : List.of(false, true)) {
            // The sleeps give a second holder time to get in. With a working lock none does, so no event can end them.
            Stub stub = Stub.of(run -> Thread.sleep(30));

            Race.of(8, i -> {
                App app = instances.get(i % 2);
                Runnable call = () -> assertThat(
                                catchThrowable(() -> app.bean(Locked.class).makeIfAbsent(stub.id())))
                        .isNull();
                if (outer) {
                    app.transactions().executeWithoutResult(status -> {
                        call.run();
                        call.run();
                        Machine.sleep(60);
                    });
                } else {
                    call.run();
                }
                return i;
            });

            assertThat(instances.get(0).rows(stub)).isEqualTo(1);
        }
    }

    @OnEachStore
    void itCombinesWithTheGuard(Backend backend) {
        List<App> instances = List.of(APPS.on(backend), APPS.other(backend));
        AtomicInteger inside = new AtomicInteger();
        Stub stub = Stub.of(run -> {
            assertThat(inside.incrementAndGet()).isEqualTo(1);
            // Time for a second holder to get in, if the lock allowed it.
            Thread.sleep(20);
            inside.decrementAndGet();
        });

        List<String> runs = Race.of(
                12,
                i -> instances
                        .get(i % 2)
                        .post("/locked-once", stub)
                        .key(stub.id() + i / 4)
                        .send()
                        .body());

        assertThat(runs).containsOnly("1", "2", "3");
        assertThat(instances.get(0).rows(stub)).isEqualTo(3);
    }

    @OnEachStore
    void oppositeTransfersDoNotDeadlockAndASetIsTakenWholeOrNotAtAll(Backend backend) {
        List<App> instances = List.of(APPS.on(backend), APPS.other(backend));
        int[] unsynchronised = {0};

        Race.of(4, i -> {
            for (int n = 0; n < 25; n++) {
                instances.get(i / 2).bean(Locked.class).both(i % 2 == 0 ? "a" : "b", i % 2 == 0 ? "b" : "a", () -> {
                    int before = unsynchronised[0];
                    // Time for a second holder to read the same value, if the lock allowed it.
                    Machine.sleep(1);
                    unsynchronised[0] = before + 1;
                });
            }
            return i;
        });

        assertThat(unsynchronised[0]).isEqualTo(100);
        Idem there = instances.get(1).bean(Idem.class);
        instances.get(0).bean(Idem.class).lock("stub", "b").run(() -> {
            assertThatThrownBy(() -> there.lock("stub", List.of("a", "b")).run(() -> {}))
                    .isInstanceOf(IdemException.Locked.class);
            assertThat(isFree(instances.get(0), "a")).isTrue();
        });
    }

    @OnEachStore
    void aNestedCallReentersButAnotherTaskOnTheSameThreadDoesNot(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Idem idem = app.bean(Idem.class);
        String key = Stub.plain().id();
        idem.lock("stub", key).run(() -> {
            long outer = HeldLock.current().fencingNumber();
            assertThat(idem.lock("stub", key).call(() -> HeldLock.current().fencingNumber()))
                    .isEqualTo(outer);
            assertThat(isFree(app, key)).isFalse();
        });

        ForkJoinPool oneWorker = new ForkJoinPool(1);
        Throwable seenByOtherTask = oneWorker
                .submit(() -> {
                    ForkJoinTask<Throwable> other = ForkJoinTask.adapt(() ->
                                    catchThrowable(() -> idem.lock("stub", key).run(() -> {})))
                            .fork();
                    // The worker runs the other task while it waits for it.
                    return idem.lock("stub", key).call(other::join);
                })
                .get();
        oneWorker.shutdown();
        assertThat(seenByOtherTask).isInstanceOf(IdemException.Locked.class);

        ExecutorService oneThread = Executors.newSingleThreadExecutor();
        CompletableFuture<String> work = new CompletableFuture<>();
        Supplier<CompletableFuture<String>> task = () -> CompletableFuture.completedFuture(key)
                .thenComposeAsync(id -> app.bean(Locked.class).later(id, work), oneThread);
        CompletableFuture<String> first = task.get();
        CompletableFuture<String> second = task.get();
        oneThread.shutdown();

        assertThatThrownBy(second::get).hasCauseInstanceOf(IdemException.Locked.class);
        work.complete("done");
        assertThat(first.get()).isEqualTo("done");
        assertThat(isFree(app, key)).isTrue();
    }

    @OnEachStore
    void fencingNumbersGrowFromHolderToHolder(Backend backend) {
        List<App> instances = List.of(APPS.on(backend), APPS.other(backend));
        List<Long> numbers = new CopyOnWriteArrayList<>();

        Race.of(
                10,
                i -> instances
                        .get(i % 2)
                        .bean(Idem.class)
                        .lock("fenced", "key")
                        .waitFor(Duration.ofSeconds(30))
                        .call(() -> numbers.add(HeldLock.current().fencingNumber())));

        assertThat(numbers).hasSize(10).isSorted().doesNotHaveDuplicates();
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRESQL", "MARIADB", "H2"})
    void aHolderThatLostItsLockIsToldCommitsNothingAndLeavesTheNewHolderAlone(Backend backend) {
        App app = APPS.on(backend);
        for (boolean transactional : List.of(true, false)) {
            CompletableFuture<String> newHoldersWork = new CompletableFuture<>();
            AtomicReference<CompletableFuture<String>> newHolder = new AtomicReference<>();
            AtomicReference<String> key = new AtomicReference<>();
            Stub stub = Stub.of(run -> {
                Race.of(1, i -> {
                    loseAllLocks(backend);
                    return newHolder.getAndSet(
                            APPS.other(backend).bean(Locked.class).later(key.get(), newHoldersWork));
                });
                assertThat(HeldLock.current().isHeld()).isFalse();
            });
            key.set(stub.id());
            Locked locked = app.bean(Locked.class);

            assertThatThrownBy(
                            transactional
                                    ? () -> locked.makeIfAbsent(stub.id())
                                    : () -> locked.failFast(new Effects.Job(stub.id())))
                    .isInstanceOf(LockLostException.class);

            assertThat(app.rows(stub)).isZero();
            assertThat(isFree(app, stub.id())).isFalse();
            newHoldersWork.complete("kept");
            assertThat(newHolder.get().join()).isEqualTo("kept");
        }
    }

    @OnEachStore
    void interruptsAtAnyPointLeaveEveryLockFreeAndNothingRenewed(Backend backend) throws InterruptedException {
        App app = APPS.on(backend);
        Idem idem = app.bean(Idem.class);
        AtomicInteger held = new AtomicInteger();
        List<Thread> callers = IntStream.range(0, 6)
                .mapToObj(i -> new Thread(() -> {
                    for (int n = 0; n < 150; n++) {
                        Thread.interrupted();
                        Locking locking = idem.lock("stub", List.of("k" + n % 3, "k" + i % 3))
                                .waitFor(Duration.ofSeconds(1));
                        Throwable ignored = catchThrowable(() -> locking.run(held::incrementAndGet));
                    }
                }))
                .toList();
        callers.forEach(Thread::start);
        Random random = new Random(4);
        for (int n = 0; n < 100_000 && callers.stream().anyMatch(Thread::isAlive); n++) {
            callers.get(random.nextInt(callers.size())).interrupt();
            // The random delay chooses the point at which the next interrupt lands.
            LockSupport.parkNanos(random.nextInt(400_000));
        }
        for (Thread caller : callers) {
            caller.join();
        }

        assertThat(held).hasPositiveValue();
        assertThat(app.bean(DefaultEngine.class).admin().leases().size()).isZero();
        await().atMost(Duration.ofSeconds(3))
                .until(() -> Stream.of("k0", "k1", "k2").allMatch(key -> isFree(app, key)));
    }

    @Test
    void waitersInOneJvmAreHandedTheLockInOrderWithoutPolling() throws Exception {
        try (RedisServer redis = new RedisServer();
                FaultyLink link = new FaultyLink(redis.port());
                App app = Backend.H2
                        .setup()
                        .withoutWeb()
                        .with("redis")
                        .redisAt(link.port())
                        .set("idem.lock.store", "redis")
                        .start()) {
            Idem idem = app.bean(Idem.class);
            List<Integer> order = new CopyOnWriteArrayList<>();
            link.takeRoundTrips();

            Locking line = idem.lock("line", "key").waitFor(Duration.ofSeconds(10));
            List<FutureTask<Boolean>> waiters = IntStream.range(1, 5)
                    .mapToObj(i -> new FutureTask<>(() -> line.call(() -> order.add(i))))
                    .toList();
            line.run(() -> {
                for (FutureTask<Boolean> waiter : waiters) {
                    Thread thread = new Thread(waiter);
                    thread.start();
                    Machine.until("the waiter to queue", () -> thread.getState() == Thread.State.TIMED_WAITING);
                }
                // That time passes with no poll is what is tested.
                Machine.sleep(500);
                order.add(0);
            });
            for (FutureTask<Boolean> waiter : waiters) {
                waiter.get();
            }

            assertThat(order).containsExactly(0, 1, 2, 3, 4);
            assertThat(link.takeRoundTrips()).isEqualTo(10);
            assertThat(redis.cli("DBSIZE")).isEqualTo("0");
        }
    }

    private static boolean isFree(App app, String key) {
        return Race.of(
                        1,
                        i -> catchThrowable(() ->
                                        app.bean(Idem.class).lock("stub", key).run(() -> {}))
                                == null)
                .get(0);
    }

    private static void loseAllLocks(Backend backend) {
        if (backend == Backend.REDIS) {
            Servers.REDIS.get().cli("FLUSHALL");
        } else {
            APPS.other(backend)
                    .bean(JdbcTemplate.class)
                    .update("UPDATE idem_record SET expires_at = 0 WHERE state = 'R'");
        }
    }
}
