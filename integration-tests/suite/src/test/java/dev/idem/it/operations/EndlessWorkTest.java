package dev.idem.it.operations;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.IdemException;
import dev.idem.LockLostException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Output;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.function.Function;
import java.util.function.Supplier;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.json.JsonParserFactory;
import org.springframework.core.NestedExceptionUtils;
import reactor.core.publisher.Mono;

/** Work that never ends keeps its key or lock until an operator, or its own time limit, ends the renewals. */
@Tag("once")
class EndlessWorkTest {
    private static final Duration LEASE = Duration.ofMillis(400);

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Jobs.class)
            .with("actuator")
            .set("management.endpoints.web.exposure.include", "idem")
            .set("management.endpoint.idem.access", "unrestricted")
            .set("idem.lease", LEASE.toMillis() + "ms")
            .set("idem.wait-for", "0s")
            .set("idem.shutdown-timeout", "100ms")
            .set("idem.long-running-after", "500ms"));

    @RegisterExtension
    final Output output = new Output();

    static class Jobs {
        @Idempotent(name = "guarded-future", key = "#key", ignore = "work")
        public CompletableFuture<String> guardedFuture(String key, CompletableFuture<String> work) {
            return work;
        }

        @Idempotent(name = "guarded-mono", key = "#key", ignore = "work")
        public Mono<String> guardedMono(String key, CompletableFuture<String> work) {
            return Mono.fromFuture(work);
        }

        @DistributedLock(name = "locked-future", key = "#key")
        public CompletableFuture<String> lockedFuture(String key, CompletableFuture<String> work) {
            return work;
        }

        @DistributedLock(name = "locked-mono", key = "#key")
        public Mono<String> lockedMono(String key, CompletableFuture<String> work) {
            return Mono.fromFuture(work);
        }

        @Idempotent(key = "#key", ignore = "work", maxRunTime = "1s")
        public CompletableFuture<String> guardedWithLimit(String key, CompletableFuture<String> work) {
            return work;
        }

        @DistributedLock(key = "#key", maxRunTime = "1s")
        public CompletableFuture<String> lockedWithLimit(String key, CompletableFuture<String> work) {
            return work;
        }

        @Idempotent(key = "#stubId", maxRunTime = "100ms")
        public int blockingWithLimit(String stubId) throws Exception {
            return Stub.run(stubId);
        }
    }

    private final String key = UUID.randomUUID().toString();
    private final CompletableFuture<String> endless = new CompletableFuture<>();

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void theOperatorSeesEndlessWorkAndCanAbandonIt(Backend backend) {
        App app = APPS.on(backend);
        Jobs jobs = app.bean(Jobs.class);
        Map<String, Function<CompletableFuture<String>, CompletableFuture<String>>> calls = Map.of(
                "guarded-future", work -> jobs.guardedFuture(key, work),
                "guarded-mono", work -> jobs.guardedMono(key, work).toFuture(),
                "locked-future", work -> jobs.lockedFuture(key, work),
                "locked-mono", work -> jobs.lockedMono(key, work).toFuture());
        Instant start = Instant.now();
        List<CompletableFuture<String>> firsts =
                calls.values().stream().map(call -> call.apply(endless)).toList();

        eventually(() -> assertThat(longRunning(app))
                .extracting(entry -> entry.get("operation"))
                .containsExactlyInAnyOrderElementsOf(calls.keySet()));
        eventually(() -> assertThat(output.toString()).contains(calls.keySet()));
        // A whole lease passes on the store's own clock, so only renewals can have kept the keys.
        Machine.sleep(LEASE.toMillis());
        calls.forEach((name, call) ->
                assertThat(outcomeOf(call)).isEqualTo(name.startsWith("locked") ? "locked" : "in-progress"));

        for (Map<String, String> entry : longRunning(app)) {
            assertThat(Instant.parse(entry.get("since"))).isBetween(start.minusSeconds(1), Instant.now());
            assertThat(abandon(app, entry.get("id"))).isEqualTo("{\"changed\":true}");
        }

        calls.forEach((name, call) -> eventually(
                () -> assertThat(outcomeOf(call)).isEqualTo(name.startsWith("locked") ? "ran" : "outcome-unknown")));
        assertThat(longRunning(app)).isEmpty();
        assertThat(firsts).noneMatch(CompletableFuture::isDone);
    }

    @Test
    void workThatEndsLeavesTheListAndCanNoLongerBeAbandoned() {
        App app = APPS.on(Backend.POSTGRESQL);
        CompletableFuture<String> first = app.bean(Jobs.class).guardedFuture(key, endless);
        eventually(() -> assertThat(longRunning(app)).hasSize(1));
        String id = longRunning(app).get(0).get("id");

        endless.complete("late");

        assertThat(first.join()).isEqualTo("late");
        assertThat(longRunning(app)).isEmpty();
        assertThat(abandon(app, id)).isEqualTo("{\"changed\":false}");
        assertThat(outcomeOf(work -> app.bean(Jobs.class).guardedFuture(key, work)))
                .isEqualTo("late");
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void pastItsMaxRunTimeAKeyFallsIntoDoubtAndALockLapses(Backend backend) {
        Jobs jobs = APPS.on(backend).bean(Jobs.class);
        Supplier<List<String>> repeats = () -> List.of(
                outcomeOf(work -> jobs.guardedWithLimit(key, work)),
                outcomeOf(work -> jobs.lockedWithLimit(key, work)));
        CompletableFuture<String> guarded = jobs.guardedWithLimit(key, endless);
        CompletableFuture<String> locked = jobs.lockedWithLimit(key, endless);
        // A whole lease passes on the store's own clock, but not yet maxRunTime.
        Machine.sleep(LEASE.toMillis() + 100);
        assertThat(repeats.get()).containsExactly("in-progress", "locked");

        eventually(() -> assertThat(repeats.get()).containsExactly("outcome-unknown", "ran"));

        endless.complete("late");
        assertThat(guarded.join()).isEqualTo("late");
        assertThatThrownBy(locked::join).hasCauseInstanceOf(LockLostException.class);
        assertThat(repeats.get()).containsExactly("late", "ran");
    }

    @Test
    void maxRunTimeHoldsForAMethodThatBlocks() throws Exception {
        Jobs jobs = APPS.on(Backend.POSTGRESQL).bean(Jobs.class);
        Stub stub = Stub.blocking(run -> {});
        FutureTask<Integer> first = new FutureTask<>(() -> jobs.blockingWithLimit(stub.id()));
        new Thread(first).start();
        stub.awaitEntered();

        try {
            eventually(() -> assertThatThrownBy(() -> jobs.blockingWithLimit(stub.id()))
                    .isInstanceOf(IdemException.OutcomeUnknown.class));
        } finally {
            stub.unblock();
        }

        assertThat(first.get()).isEqualTo(1);
    }

    @AfterEach
    void endTheWork() {
        endless.complete("late");
    }

    /** Makes a call whose work ends at once, and returns its result or the code of its refusal. */
    private static String outcomeOf(Function<CompletableFuture<String>, CompletableFuture<String>> call) {
        try {
            return call.apply(CompletableFuture.completedFuture("ran")).join();
        } catch (RuntimeException e) {
            if (NestedExceptionUtils.getMostSpecificCause(e) instanceof IdemException refusal) {
                return refusal.code();
            }
            throw e;
        }
    }

    @SuppressWarnings("unchecked")
    private static List<Map<String, String>> longRunning(App app) {
        String body = Http.get(app.port(), "/actuator/idem").send().body();
        return (List<Map<String, String>>)
                JsonParserFactory.getJsonParser().parseMap(body).get("longRunning");
    }

    private static String abandon(App app, String id) {
        return Http.post(app.port(), "/actuator/idem/" + id)
                .json("{'outcome':'abandoned'}")
                .send()
                .body();
    }

    private static void eventually(ThrowingRunnable assertion) {
        await().pollInterval(Duration.ofMillis(25))
                .atMost(Duration.ofSeconds(5))
                .untilAsserted(assertion);
    }
}
