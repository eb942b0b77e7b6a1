package dev.idem.test;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.Steps;
import dev.idem.UnfinishedOperation;
import dev.idem.test.Crash.Moment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The kit with a plain Idem, where only a repeat finishes a call. */
@Timeout(60)
class PlainCrashKitTest {
    private final TestStore store = new TestStore();
    private final Idem idem = Idem.builder("test", store).build();
    private final Set<String> keysSeen = new HashSet<>();
    private final List<String> effects = new ArrayList<>();

    @AfterEach
    void close() {
        idem.close();
    }

    private String guarded(String operation, String key, Runnable work) {
        return idem.guard(operation, key).effectsInSteps().call(String.class, () -> {
            work.run();
            return "done";
        });
    }

    private void send(String step, String key) {
        Steps.current().remote(step, stepKey -> {
            if (keysSeen.add(stepKey)) {
                effects.add(key);
            }
        });
    }

    /** The name of its second step is new in each call. */
    private String pay(String key) {
        return guarded("pay", key, () -> {
            send("charge", key);
            send("item " + key, key);
        });
    }

    private String text(String key) {
        return guarded("text", key, () -> {
            send("charge", key);
            Steps.current().once("sms", () -> effects.add(key));
        });
    }

    private void assertTwoEffects(String key) {
        assertThat(effects).filteredOn(key::equals).hasSize(2);
    }

    @Test
    void aCallIsCrashedAtEachPointAndFinishedByARepeat() {
        Crash.assertSurvivedAtEveryPoint(idem, this::pay, this::assertTwoEffects);

        assertThat(effects).hasSize(2 * (1 + 2 * 3));
        assertThat(idem.backlog().operations(10)).isEmpty();
    }

    @Test
    void theStepsOfANestedCallAreCrashedToo() {
        Crash.assertSurvivedAtEveryPoint(
                idem,
                key -> guarded("outer", key, () -> Steps.current().remote("inner", unused -> pay(key))),
                this::assertTwoEffects);

        assertThat(effects).hasSize(2 * (1 + 3 * 3));
    }

    @Test
    void aPointThatIsNeverReachedFailsAndLeavesNoCrashBehind() {
        assertThatThrownBy(() -> Crash.at(idem, "sms", Moment.AFTER, () -> pay("1")))
                .hasMessageContainingAll("never came to AFTER the step 'sms'", "[charge, item 1]");
        assertThatThrownBy(() -> Crash.at(idem, "charge", Moment.AFTER, () -> pay("1")))
                .hasMessageContaining("refused or replayed");
        assertThatThrownBy(() -> Crash.at(idem, "charge", Moment.AFTER, () -> pay("")))
                .hasMessageContaining("failed by itself")
                .hasCauseInstanceOf(IdemException.KeyMissing.class);

        assertThat(text("2")).isEqualTo("done");
    }

    @Test
    void aCallWithNoStepOrWithAFixedKeyDoesNotPass() {
        assertThatThrownBy(() -> Crash.assertSurvivedAtEveryPoint(idem, effects::add, key -> {}))
                .hasMessageContaining("ran no step");
        assertThatThrownBy(() -> Crash.assertSurvivedAtEveryPoint(idem, key -> pay("fixed"), key -> {}))
                .hasMessageContainingAll("BEFORE the step 'charge'", "refused or replayed");
    }

    @Test
    void doubtFailsTheAssertionUnlessAnOperatorAcceptsIt() {
        assertThatThrownBy(() -> Crash.assertSurvivedAtEveryPoint(idem, this::text, this::assertTwoEffects))
                .hasMessageContainingAll("DURING the step 'sms' of text", "in doubt", "Operator");

        List<String> doubts = new ArrayList<>();
        Crash.assertSurvivedAtEveryPoint(
                idem,
                this::text,
                this::assertTwoEffects,
                (key, operation) -> doubts.add(operation.openStep().orElseThrow()));
        assertThat(doubts).containsExactly("sms");
    }

    @Test
    void timeAgesAnOperationUntilItsReceiverMayHaveForgottenTheKey() {
        Crash.at(idem, "charge", Moment.DURING, () -> pay("1"));

        store.advance(Duration.ofHours(22));
        DueWork.run(idem);
        assertThat(onlyOperation().age()).isGreaterThanOrEqualTo(Duration.ofHours(22));
        assertThat(idem.keysInDoubt(10)).isEmpty();

        store.advance(Duration.ofHours(2));
        DueWork.run(idem);
        assertThat(onlyOperation().whyInDoubt().orElseThrow()).contains("forgotten its key");
    }

    @Test
    void noPurgeForgetsAFinishedStepHoweverOldItIs() {
        Crash.at(idem, "sms", Moment.AFTER, () -> text("1"));

        store.advance(Duration.ofDays(3650));
        store.purge();
        DueWork.run(idem);

        assertThat(onlyOperation().finishedSteps()).containsExactly("charge", "sms");
        assertThat(text("1")).isEqualTo("done");
        assertTwoEffects("1");
    }

    @Test
    void aCrashOfTheStoreAfterTheLastStepLeavesTheCallToBeResumed() throws Exception {
        store.crashDuring(() -> pay("1"));

        assertThat(idem.keysInDoubt(10)).isEmpty();
        assertThat(onlyOperation().openStep()).contains("item 1");
        assertThat(pay("1")).isEqualTo("done");
        assertTwoEffects("1");
        assertThat(idem.backlog().operations(10)).isEmpty();
    }

    private UnfinishedOperation onlyOperation() {
        assertThat(idem.backlog().operations(10)).hasSize(1);
        return idem.backlog().operations(10).get(0);
    }
}
