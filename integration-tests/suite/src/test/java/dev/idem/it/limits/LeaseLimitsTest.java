package dev.idem.it.limits;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.LockLostException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Setup;
import dev.idem.test.Race;
import io.micrometer.core.instrument.MeterRegistry;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Keys and locks stay held however many are open, and whatever happens to one connection. */
@Tag("limits")
@Tag("once")
@Timeout(200)
class LeaseLimitsTest {

    private final CompletableFuture<String> work = new CompletableFuture<>();

    @Tag("soak")
    @ParameterizedTest
    @CsvSource({"POSTGRESQL,5000", "POSTGRESQL,50000", "REDIS,50000"})
    void manyOpenKeysAndLocksStayHeldWithTheStoreFiveMillisecondsAway(Backend backend, int open) throws Exception {
        Setup setup = setup(backend).set("management.observations.enable.idem", false);
        try (TwoInstances apps = TwoInstances.start(backend, setup)) {
            OpenWork service = apps.far().bean(OpenWork.class);
            long heapBefore = heapInUse();
            CompletableFuture<Void> all =
                    OpenWork.startAll(open, id -> id % 2 == 0 ? service.report(id, work) : service.pay(id, work));
            long heap = heapInUse() - heapBefore;
            apps.link().delay(Duration.ofMillis(5));

            await().during(Duration.ofSeconds(40))
                    .atMost(Duration.ofSeconds(45))
                    .pollInterval(Duration.ofSeconds(1))
                    .failFast(() -> assertThat(apps.near().bean(Idem.class).keysInDoubt(1))
                            .isEmpty())
                    .until(() -> locksTaken(apps.near(), IntStream.range(0, 20).map(i -> i * (open / 20))) == 0);

            double mean = meters(apps.far())
                    .get("idem.store")
                    .tag("step", "renew")
                    .timer()
                    .mean(TimeUnit.MILLISECONDS);
            apps.link().delay(Duration.ZERO);
            work.complete("done");
            assertThat(all).succeedsWithin(Duration.ofSeconds(100));
            assertThat(meters(apps.far()).find("idem.leases.lost").counters()).isEmpty();
            System.out.printf(
                    "Limits: %s, %d open: none lost, %.0f ms a renewal call, %d bytes of heap each%n",
                    backend, open, mean, heap / open);
        }
    }

    /** So many open calls do not fit into the usual heap, so {@code ./dev limits} gives this test twice as much. */
    @Tag("soak")
    @Tag("large-heap")
    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRESQL", "MARIADB"})
    void soDoAHundredThousand(Backend backend) throws Exception {
        manyOpenKeysAndLocksStayHeldWithTheStoreFiveMillisecondsAway(backend, 100_000);
    }

    @Test
    void aConnectionThatGoesSilentCostsNoLock() throws Exception {
        theSameHoldsOnTheOtherServers(Backend.POSTGRESQL);
    }

    @Tag("soak")
    @ParameterizedTest
    @EnumSource(names = {"REDIS", "MARIADB"})
    void theSameHoldsOnTheOtherServers(Backend backend) throws Exception {
        try (TwoInstances apps = TwoInstances.start(backend, setup(backend).set("idem.lease", "4s"))) {
            CompletableFuture<Void> all =
                    OpenWork.startAll(5, id -> apps.far().bean(OpenWork.class).report(id, work));
            await().until(() ->
                    meters(apps.far()).find("idem.store").tag("step", "renew").timer() != null);

            apps.link().silenceOpenConnections();

            await().during(Duration.ofMillis(4_500)).until(() -> locksTaken(apps.near(), IntStream.range(0, 5)) == 0);
            assertThat(meters(apps.far())
                            .get("idem.renewals.failed")
                            .functionCounter()
                            .count())
                    .isPositive();
            apps.link().cut();
            work.complete("done");
            assertThat(all).succeedsWithin(Duration.ofSeconds(30));
        }
    }

    @Tag("soak")
    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRESQL", "MARIADB"})
    void aHolderThatIsCutOffCountsItsLockAsLostWhileTheStoreStillHangs(Backend backend) throws Exception {
        try (TwoInstances apps = TwoInstances.start(backend, setup(backend).set("idem.lease", "1s"))) {
            CompletableFuture<String> call = apps.far().bean(OpenWork.class).report(1, work);

            apps.link().freeze(true);

            await().until(() -> locksTaken(apps.near(), IntStream.of(1)) == 1);
            await().until(() -> meters(apps.far()).find("idem.leases.lost").counter() != null);
            apps.link().freeze(false);
            work.complete("done");
            assertThat(call)
                    .failsWithin(Duration.ofSeconds(30))
                    .withThrowableThat()
                    .withCauseInstanceOf(LockLostException.class);
        }
    }

    @Tag("soak")
    @ParameterizedTest
    @ValueSource(ints = {3_000, 30_000})
    void futuresThatEndWhileRedisStallsTakeFewThreadsAndAreStoredAfterwards(int futures) throws Exception {
        try (TwoInstances apps = TwoInstances.start(Backend.REDIS, setup(Backend.REDIS))) {
            OpenWork service = apps.far().bean(OpenWork.class);
            CompletableFuture<String> control = new CompletableFuture<>();
            int unguarded = threadsToEnd(
                    () -> control.complete("ran again"), OpenWork.startAll(futures, id -> service.unguarded(control)));
            CompletableFuture<Void> all = OpenWork.startAll(futures, id -> service.pay(id, work));

            apps.link().freeze(true);
            long start = System.nanoTime();
            int guarded = threadsToEnd(() -> work.complete("done"), all);
            long millis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
            apps.link().freeze(false);

            System.out.printf(
                    "Limits: %d futures end in %d ms with %d more threads; unguarded %d%n",
                    futures, millis, guarded, unguarded);
            assertThat(guarded).isLessThan(500);
            await().atMost(Duration.ofSeconds(60))
                    .until(() ->
                            meters(apps.far()).get("idem.writes.queued").gauge().value() == 0);
            OpenWork other = apps.near().bean(OpenWork.class);
            assertThat(IntStream.range(0, 100)
                            .mapToObj(
                                    i -> other.pay(i * (futures / 100), control).join()))
                    .containsOnly("done");
        }
    }

    @Tag("soak")
    @Test
    void callsInLineForALockGiveUpInTimeWhenTheFirstOfThemFindsTheStoreHanging() throws Exception {
        try (TwoInstances apps = TwoInstances.start(Backend.REDIS, setup(Backend.REDIS))) {
            Idem idem = apps.far().bean(Idem.class);
            apps.link().freeze(true);

            long start = System.nanoTime();
            List<Throwable> failures = Race.of(
                    5,
                    i -> catchThrowable(() -> idem.lock("report", "daily")
                            .waitFor(Duration.ofMillis(2_500))
                            .run(() -> {})));

            // The first waits for the store's timeout of two seconds. If the second sent its claim too, it would end
            // after four.
            assertThat(Duration.ofNanos(System.nanoTime() - start)).isLessThan(Duration.ofMillis(3_900));
            assertThat(failures)
                    .allSatisfy(failure -> assertThat(failure)
                            .isInstanceOfAny(IdemException.Locked.class, IdemException.StoreUnavailable.class));
            assertThat(failures).hasAtLeastOneElementOfType(IdemException.Locked.class);
        }
    }

    private static int threadsToEnd(Runnable endWork, CompletableFuture<Void> all) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        threads.resetPeakThreadCount();
        int before = threads.getThreadCount();
        endWork.run();
        assertThat(all).succeedsWithin(Duration.ofSeconds(60));
        return threads.getPeakThreadCount() - before;
    }

    private static long locksTaken(App app, IntStream ids) {
        OpenWork service = app.bean(OpenWork.class);
        return ids.filter(id -> {
                    try {
                        return service.report(id, CompletableFuture.completedFuture("taken"))
                                .handle((result, failure) -> failure == null)
                                .join();
                    } catch (IdemException.Locked held) {
                        return false;
                    }
                })
                .count();
    }

    private static Setup setup(Backend backend) {
        return backend.setup(OpenWork.class).withoutWeb().with("actuator").set("idem.shutdown-timeout", "1s");
    }

    private static MeterRegistry meters(App app) {
        return app.bean(MeterRegistry.class);
    }

    private static long heapInUse() {
        ManagementFactory.getMemoryMXBean().gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }
}
