package dev.idem.it.limits;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.test.Race;
import io.micrometer.core.instrument.MeterRegistry;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Repeats that wait leave most of the server's threads to other requests, and give up in time. */
@Tag("limits")
@Timeout(100)
@Tag("wide")
class WaiterLimitsTest {

    private static final Duration PATIENCE = Duration.ofSeconds(20);

    @Test
    void aStormOnThreeSlowKeysLeavesRoomForOtherRequests() {
        storm(patient(Backend.MEMORY).set("server.tomcat.threads.max", 20), 33, 7);
    }

    @Tag("soak")
    @ParameterizedTest
    @CsvSource({"330", "3300"})
    void soDoesALargeOneUnderTheDefaults(int repeats) {
        storm(patient(Backend.REDIS), repeats, 70);
    }

    @Tag("soak")
    @ParameterizedTest
    @CsvSource({"POSTGRESQL,180", "POSTGRESQL,1800", "MARIADB,180"})
    void whileTheDatabaseStallsNoMoreRepeatsWaitThanTheLimit(Backend backend, int repeats) throws Exception {
        try (TwoInstances apps = TwoInstances.start(backend, patient(backend))) {
            Stub stub = Stub.plain();
            apps.far().keyed("/own-transaction", Stub.plain()).send();
            apps.link().freeze(true);

            List<CompletableFuture<Http.Reply>> calls =
                    start(repeats, i -> apps.far().keyed("/own-transaction", stub));

            // The one call that talks to the database waits for it, as it would unguarded.
            await().atMost(PATIENCE).until(() -> answered(calls).count() == repeats - 70 - 1);
            assertThat(answered(calls)).containsOnly("409 in-progress");
            apps.link().freeze(false);
            calls.forEach(CompletableFuture::join);
            assertThat(apps.near().rows(stub)).isEqualTo(1);
        }
    }

    @Tag("soak")
    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRESQL", "MARIADB"})
    void repeatsThatWaitForAnotherInstanceGiveUpThoughTheStoreHangs(Backend backend) throws Exception {
        Setup setup = patient(backend).set("idem.wait-for", "3s").set("idem.store-timeout", "1m");
        try (TwoInstances apps = TwoInstances.start(backend, setup)) {
            apps.far().keyed("/no-transaction", Stub.plain()).send();
            Stub stub = Stub.blocking(run -> {});
            CompletableFuture<Http.Reply> first =
                    apps.near().keyed("/no-transaction", stub).start();
            stub.awaitEntered();
            apps.link().takeRoundTrips();
            long start = System.nanoTime();
            List<CompletableFuture<Http.Reply>> calls =
                    start(10, i -> apps.far().keyed("/no-transaction", stub));
            await().pollDelay(Duration.ofSeconds(1)).until(() -> apps.link().takeRoundTrips() > 0);

            apps.link().freeze(true);

            await().atMost(PATIENCE).until(() -> answered(calls).count() == 10);
            System.out.printf(
                    "Limits: %s hangs, and repeats that may wait 3 s end after %d ms%n", backend, millisSince(start));
            assertThat(answered(calls)).containsOnly("409 in-progress");
            stub.unblock();
            assertThat(first.join().status()).isEqualTo(201);
        }
    }

    @Tag("soak")
    @Test
    void strangersWithLongNamesCannotFillTheHeapThroughTheTokenEndpoint() {
        try (App app = Backend.REDIS.setup(Handlers.class).start()) {
            String name = "n".repeat(7_000);

            assertThat(Race.of(
                            8,
                            thread -> IntStream.range(0, 5_000)
                                    .allMatch(i ->
                                            !app.token(name + thread + " " + i).isEmpty())))
                    .containsOnly(true);
        }
    }

    private static void storm(Setup setup, int repeats, int waiting) {
        try (App app = setup.start()) {
            List<Stub> slow =
                    Stream.generate(() -> Stub.blocking(run -> {})).limit(3).toList();
            List<CompletableFuture<Http.Reply>> firsts = start(3, i -> app.keyed("/no-transaction", slow.get(i)));
            slow.forEach(Stub::awaitEntered);
            otherRequestMillis(app);
            long before = otherRequestMillis(app);

            List<CompletableFuture<Http.Reply>> calls =
                    start(repeats, i -> app.keyed("/no-transaction", slow.get(i % 3)));

            try {
                // A key's first waiter may still get one of the places that the others leave free.
                await().atMost(PATIENCE).until(() -> answered(calls).count() >= repeats - waiting - 2);
                long during = otherRequestMillis(app);
                System.out.printf(
                        "Limits: during %d repeats another request takes %d ms; with none %d ms%n",
                        repeats, during, before);
                assertThat(answered(calls)).containsOnly("409 in-progress");
                assertThat(app.bean(MeterRegistry.class)
                                .get("idem.waiters")
                                .gauge()
                                .value())
                        .isBetween((double) waiting, waiting + 2.0);
            } finally {
                slow.forEach(Stub::unblock);
            }
            assertThat(firsts).allMatch(first -> first.join().status() == 201);
            assertThat(calls.stream().filter(call -> call.join().replayed())).hasSizeGreaterThanOrEqualTo(waiting);
            assertThat(slow).allMatch(stub -> stub.runs() == 1);
        }
    }

    private static long otherRequestMillis(App app) {
        long start = System.nanoTime();
        assertThat(app.post("/unguarded", Stub.plain()).send().status()).isEqualTo(200);
        return millisSince(start);
    }

    private static long millisSince(long start) {
        return TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
    }

    /** Repeats may wait for longer than the test lasts, so any that end were turned away. */
    private static Setup patient(Backend backend) {
        return backend.setup(Handlers.class)
                .with("actuator")
                .set("idem.wait-for", "10m")
                .set("server.tomcat.accept-count", 4_000);
    }

    private static List<CompletableFuture<Http.Reply>> start(int count, IntFunction<Http> request) {
        return IntStream.range(0, count).mapToObj(i -> request.apply(i).start()).toList();
    }

    private static Stream<String> answered(List<CompletableFuture<Http.Reply>> calls) {
        return calls.stream()
                .filter(CompletableFuture::isDone)
                .map(call -> call.join().outcome());
    }
}
