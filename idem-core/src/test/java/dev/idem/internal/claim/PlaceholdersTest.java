package dev.idem.internal.claim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.TestEngine;
import dev.idem.rig.Calls;
import dev.idem.rig.FaultyStore;
import dev.idem.rig.ManualClock;
import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Task;
import dev.idem.store.Digest;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** An instance of storage format 1 is kept out for as long as a call's own record lasts, and not much longer. */
class PlaceholdersTest {

    private static final Duration TTL = Duration.ofMinutes(5);
    private static final Duration LEASE = Duration.ofSeconds(30);

    private final ManualClock clock = new ManualClock();
    private final Store records = new MemoryStore(1 << 20, clock);
    private final FaultyStore store = new FaultyStore(records);
    private final TestEngine newer = new TestEngine(Idem.builder("test", store).ttl(TTL), clock);
    private final TestEngine older =
            new TestEngine(Idem.builder("test", records).ttl(TTL), clock);

    @ParameterizedTest
    @EnumSource(names = {"BUSINESS_KEY", "ARGUMENTS"})
    void whileTheWorkOutlastsItsTtlAndThenForThatTtl(Call.Kind kind) {
        Outcome outcome = run(kind, () -> {
            clock.advance(TTL.multipliedBy(3));
            assertThat(olderInstanceRuns(kind)).isFalse();
        });
        assertThat(outcome.<RuntimeException>get()).isEqualTo("done");

        clock.advance(TTL.minusSeconds(1));
        assertThat(olderInstanceRuns(kind)).isFalse();
        clock.advance(LEASE.plusSeconds(2));
        assertThat(olderInstanceRuns(kind)).isTrue();
    }

    @Test
    void whileTheKeyIsInDoubtAfterAFailure() {
        run(Call.Kind.BUSINESS_KEY, () -> {
            throw new IllegalStateException("The gateway timed out");
        });

        clock.advance(Duration.ofDays(2));
        assertThat(olderInstanceRuns(Call.Kind.BUSINESS_KEY)).isFalse();
    }

    @Test
    void whileTheKeyIsInDoubtAfterItsWorkerHasLostTheStore() {
        run(Call.Kind.BUSINESS_KEY, () -> store.before = FaultyStore.DOWN);

        clock.advance(Duration.ofHours(1));
        assertThat(olderInstanceRuns(Call.Kind.BUSINESS_KEY)).isFalse();
    }

    @Test
    void aReplayDoesNotLeaveItForTheTimeInDoubt() {
        run(Call.Kind.BUSINESS_KEY, () -> {});
        assertThat(run(Call.Kind.BUSINESS_KEY, () -> {})).isInstanceOf(Outcome.Replayed.class);

        clock.advance(TTL.plus(LEASE).plusSeconds(1));
        assertThat(olderInstanceRuns(Call.Kind.BUSINESS_KEY)).isTrue();
    }

    @Test
    void workThatIsGivenUpLeavesThemForItsTimeInDoubtAndNoLonger() {
        Call call = call(Call.Kind.BUSINESS_KEY, 2).withFormat1(new Call.Format1("pay", "1", () -> new Digest(1, 1)));
        newer.engine.execute(
                List.of(call), Calls.task(Task.Mode.ASYNC, newCalls -> Task.Async.of(new CompletableFuture<>())));

        assertThat(newer.admin.leases().expire(newer.claimOf(call).id())).isTrue();
        clock.advance(Duration.ofHours(1));

        assertThat(olderInstanceRuns(Call.Kind.BUSINESS_KEY)).isFalse();
        assertThat(store.renewalBatches).isEmpty();
    }

    private Outcome run(Call.Kind kind, Runnable work) {
        Call call = call(kind, 2).withFormat1(new Call.Format1("pay", "1", () -> new Digest(1, 1)));
        return newer.engine.execute(List.of(call), Calls.task(Task.Mode.BLOCKING, newCalls -> {
            work.run();
            return "done";
        }));
    }

    private boolean olderInstanceRuns(Call.Kind kind) {
        Task task = Calls.task(Task.Mode.BLOCKING, newCalls -> "again");
        return older.engine.execute(List.of(call(kind, 1)), task) instanceof Outcome.Returned;
    }

    private Call call(Call.Kind kind, int format) {
        Policy policy = newer.engine.defaultPolicy().waitingAtMost(Duration.ZERO);
        return new Call("pay", kind, String.valueOf(format), Caller.NONE, new Digest(1, format), policy, false);
    }
}
