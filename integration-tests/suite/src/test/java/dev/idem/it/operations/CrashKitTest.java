package dev.idem.it.operations;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Backlog;
import dev.idem.Idem;
import dev.idem.it.operations.Payments.Sms;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.test.Crash;
import dev.idem.test.DueWork;
import dev.idem.test.TestStore;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The test kit in a Spring application on the embedded database. Its own module tests it with a plain Idem. */
@Tag("once")
@Timeout(60)
class CrashKitTest {
    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Payments.class).withoutWeb());

    private final Idem idem = APPS.on(Backend.H2).bean(Idem.class);
    private final Payments payments = APPS.on(Backend.H2).bean(Payments.class);

    @Test
    void aCrashedCallIsFinishedByTheDueWorkWithItsOutboxEntry() {
        Crash.at(idem, "charge", Crash.Moment.DURING, () -> payments.pay("A1"));
        assertThat(payments.effectsOf("A1")).containsExactly("charge", "order");

        DueWork.run(idem);
        assertThat(payments.effectsOf("A1")).containsExactly("charge", "order", "receipt");
    }

    @Test
    void aPaymentSurvivesACrashAtEveryPoint() {
        Crash.assertSurvivedAtEveryPoint(
                idem,
                orderNo -> payments.pay(orderNo),
                orderNo -> assertThat(payments.effectsOf(orderNo)).containsExactly("charge", "order", "receipt"));
    }

    @Test
    void aCallWithResumeWithinIsCrashedAtThreeMomentsOfEachStepAndNeverRepeated() {
        List<String> calls = new ArrayList<>();
        List<String> checks = new ArrayList<>();

        Crash.assertSurvivedAtEveryPoint(
                idem,
                orderNo -> {
                    calls.add(orderNo);
                    payments.pay(orderNo);
                },
                checks::add);

        assertThat(calls).hasSize(1 + 3 * 3).doesNotHaveDuplicates().isEqualTo(checks);
    }

    @Test
    void anEffectOutsideAnyStepIsCaughtAndItsPointIsNamed() {
        assertThatThrownBy(() -> Crash.assertSurvivedAtEveryPoint(
                        idem,
                        payments::payCarelessly,
                        orderNo ->
                                assertThat(payments.effectsOf(orderNo)).containsExactly("charge", "coupon", "order")))
                .hasMessageStartingWith("With a crash BEFORE the step 'charge' of careless")
                .hasMessageContaining("\"coupon\", \"coupon\"");
    }

    @Test
    void anOperatorSettlesTheOnceStepThatACrashLeavesInDoubt() {
        Crash.assertSurvivedAtEveryPoint(
                idem,
                orderNo -> payments.payAndText(orderNo),
                orderNo -> assertThat(payments.effectsOf(orderNo)).containsExactly("charge", "paid", "sms"),
                (orderNo, operation) -> operation.settleStep(Sms.class, new Sms("sent")));
    }

    @Test
    void aTestStoreCrashesAndAgesCallsThatAreResumedAndLeavesTheOutboxInTheDatabase() throws Exception {
        TestStore store = new TestStore();
        try (App app = Backend.H2
                .setup(Payments.class)
                .withoutWeb()
                .bean("store", store)
                .start()) {
            Payments own = app.bean(Payments.class);
            store.crashDuring(() -> own.refund("late"));
            store.advance(Duration.ofHours(2));
            store.crashDuring(() -> own.refund("in time"));
            own.send("mail", "in time");

            DueWork.run(app.bean(Idem.class));

            assertThat(own.effectsOf("in time")).containsExactly("mail", "refund");
            assertThat(app.bean(Idem.class).backlog().operations(10))
                    .extracting(operation ->
                            operation.key() + ": " + operation.whyInDoubt().orElse(""))
                    .containsExactly("late: It was not finished within its resumeWithin.");
        }
    }

    @Test
    void theDueWorkTriesAFailingEntryOnceAndDoesNotWaitForItsBackOff() {
        payments.broken().add("B1");
        payments.send("mail", "B1");
        for (int i = 0; i < 5; i++) {
            DueWork.run(idem);
        }
        assertThat(idem.backlog().failedEntries(10))
                .extracting(Backlog.FailedEntry::failures)
                .satisfiesExactly(failures -> assertThat(failures).isBetween(5, 7));

        payments.broken().clear();
        DueWork.run(idem);

        assertThat(payments.effectsOf("B1")).containsExactly("mail");
    }
}
