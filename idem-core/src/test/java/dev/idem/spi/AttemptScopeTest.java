package dev.idem.spi;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.TestEngine;
import dev.idem.rig.Calls;
import dev.idem.rig.ManualClock;
import dev.idem.store.MemoryStore;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Size;
import org.junit.jupiter.api.Test;

/** A scope has no order of calls that an adapter could get wrong. */
class AttemptScopeTest {
    private static final Policy POLICY = Calls.policy(Policy.InDoubt.HOLD, Duration.ZERO);
    private static final List<Call> CALL = List.of(Calls.call("1", POLICY));

    private final TestEngine instance = new TestEngine(Idem.builder("test", new MemoryStore()), new ManualClock());
    private final AttemptScope scope = instance.engine.openScope();

    enum Action {
        RUN_AND_RETURN,
        RUN_AND_FAIL_HARMLESSLY,
        RUN_ASYNC,
        COMPLETE_ASYNC,
        ASK_FOR_OUTCOME,
        END,
        CLOSE
    }

    @Property(seed = "3", tries = 500)
    void inAnyOrderOfCallsNothingIsLeftHeldAndARepeatRunsOnlyIfNoWorkSucceeded(
            @ForAll @Size(max = 8) List<Action> actions) {
        TestEngine fresh = new TestEngine(Idem.builder("test", new MemoryStore()), new ManualClock());
        AttemptScope any = fresh.engine.openScope();
        CompletableFuture<String> work = new CompletableFuture<>();
        List<Outcome> outcomes = new ArrayList<>();

        for (Action action : actions) {
            switch (action) {
                case RUN_AND_RETURN -> outcomes.add(any.run(CALL, returning("first")));
                case RUN_AND_FAIL_HARMLESSLY -> outcomes.add(any.run(CALL, throwing(new IOException())));
                case RUN_ASYNC -> outcomes.add(any.run(CALL, async(work)));
                case COMPLETE_ASYNC -> work.complete("first");
                case ASK_FOR_OUTCOME ->
                    outcomes.stream()
                            .filter(outcome -> outcome instanceof Outcome.Pending && work.isDone())
                            .forEach(outcome ->
                                    assertThat(outcome.<RuntimeException>get()).isEqualTo("first"));
                case END -> any.end(Calls.reply("first"));
                case CLOSE -> any.close();
            }
        }
        any.close();
        work.complete("first");

        await().pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(1))
                .until(() -> fresh.admin.attemptsRunning() == 0);
        assertThat(fresh.admin.leases().size()).isZero();
        boolean succeeded = outcomes.stream()
                .anyMatch(outcome -> outcome instanceof Outcome.Returned || outcome instanceof Outcome.Pending);
        assertThat(fresh.repeat("1").equals("ran again")).isEqualTo(!succeeded);
    }

    @Test
    void aRetryKeepsItsClaimAndDoesNotMeetItsOwnKey() {
        assertThat(scope.run(CALL, throwing(new IllegalStateException()))).isInstanceOf(Outcome.Threw.class);
        assertThat(instance.repeat("1")).isEqualTo("in-progress");

        assertThat(scope.run(CALL, returning("first"))).isEqualTo(new Outcome.Returned("first"));
        scope.close();

        assertThat(instance.repeat("1")).isEqualTo("first");
    }

    @Test
    void theLastTryCannotFreeAKeyOnWhichAnEarlierOneMayHaveHadAnEffect() {
        scope.run(CALL, throwing(new IllegalStateException()));
        scope.run(CALL, throwing(new IOException()));
        scope.close();

        assertThat(instance.repeat("1")).isEqualTo("outcome-unknown");
    }

    @Test
    void runningAnotherCallEndsTheOpenAttempt() {
        scope.run(CALL, returning("first"));

        scope.run(List.of(Calls.call("2", POLICY)), returning("second"));

        assertThat(List.of(instance.repeat("1"), instance.repeat("2"))).containsExactly("first", "in-progress");
    }

    @Test
    void theFirstEndCounts() {
        scope.run(CALL, returning("as the method returned it"));

        scope.end(Calls.reply("as it was rendered"));
        scope.end(Reply.UNKNOWN_ERROR);
        scope.close();

        assertThat(scope.isOpen()).isFalse();
        assertThat(instance.repeat("1")).isEqualTo("as it was rendered");
    }

    @Test
    void aReplyThatComesWhileTheWorkRunsIsNotStored() {
        scope.run(CALL, Calls.task(Task.Mode.BLOCKING, newCalls -> {
                    scope.end(Calls.reply("timed out"));
                    assertThat(instance.repeat("1")).isEqualTo("in-progress");
                    return "first";
                }))
                .get();

        assertThat(instance.repeat("1")).isEqualTo("first");
    }

    @Test
    void aReplyThatComesWhileTheWorkIsPendingIsNotStored() {
        CompletableFuture<String> work = new CompletableFuture<>();
        scope.run(CALL, async(work));

        scope.end(Calls.reply("timed out"));
        assertThat(instance.repeat("1")).isEqualTo("in-progress");
        work.complete("first");

        await().until(() -> instance.admin.attemptsRunning() == 0);
        assertThat(instance.repeat("1")).isEqualTo("first");
    }

    @Test
    void aRunAfterTheEndEndsByItself() {
        scope.close();

        scope.run(CALL, returning("first"));

        assertThat(instance.repeat("1")).isEqualTo("first");
    }

    @Test
    void aCallersErrorFreesABusinessKeyAndAnyOtherLeavesItInDoubt() {
        scope.run(CALL, throwing(new IllegalStateException()));
        scope.end(new Reply(Reply.Kind.CALLER_ERROR, null));
        instance.engine.execute(List.of(Calls.call("2", POLICY)), throwing(new IllegalStateException()));

        assertThat(List.of(instance.repeat("1"), instance.repeat("2"))).containsExactly("ran again", "outcome-unknown");
    }

    private static Task returning(String result) {
        return Calls.task(Task.Mode.BLOCKING, newCalls -> result);
    }

    private static Task throwing(Exception failure) {
        return newCalls -> {
            throw failure;
        };
    }

    private static Task async(CompletableFuture<String> work) {
        return Calls.task(Task.Mode.ASYNC, newCalls -> Task.Async.of(work));
    }
}
