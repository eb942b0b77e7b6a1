package dev.idem.it.operations;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Setup;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Journal;
import dev.idem.store.Label;
import dev.idem.store.Store;
import dev.idem.store.StoreTrial;
import dev.idem.test.Crash;
import dev.idem.test.DueWork;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Tag("once")
@Timeout(60)
class BacklogMetricsTest {
    private MeterRegistry meters;

    @Test
    void eachNameHasGaugesThatRiseWithItsBacklogAndFallToZero() {
        Setup setup = Backend.H2
                .setup(Payments.class)
                .withoutWeb()
                .with("actuator")
                .set("idem.lease", "1s")
                .set("idem.outbox.give-up-after", "1ms");
        try (App app = setup.start()) {
            meters = app.bean(MeterRegistry.class);
            Idem idem = app.bean(Idem.class);
            Payments payments = app.bean(Payments.class);
            payments.broken().add("A");
            assertThatThrownBy(() -> payments.pay("A")).isInstanceOf(IdemException.InProgress.class);
            Crash.at(idem, "sms", Crash.Moment.DURING, () -> payments.payAndText("B"));
            payments.send("mail", "A");
            payments.send("of-a-later-release", "A");
            leaveOperationOfALaterRelease(app.bean(Store.class), setup.get("idem.namespace"));
            DueWork.run(idem);

            awaitGauges(
                    "idem.operations.unfinished pay 1",
                    "idem.operations.unknown pay 0",
                    "idem.operations.in.doubt pay-and-text 1",
                    "idem.operations.unknown later 1",
                    "idem.outbox.parked mail 1",
                    "idem.outbox.unknown mail 0",
                    "idem.outbox.pending of-a-later-release 1",
                    "idem.outbox.unknown of-a-later-release 1",
                    "idem.outbox.pending receipt 0",
                    "idem.outbox.threads.busy mail 0",
                    "idem.outbox.queued mail 0");
            assertThat(List.of(
                            meters.get("idem.operations.oldest")
                                    .tag("operation", "pay")
                                    .gauge(),
                            meters.get("idem.outbox.oldest").tag("name", "mail").gauge()))
                    .allSatisfy(age -> assertThat(age.value()).isStrictlyBetween(0.0, 60.0));

            payments.broken().clear();
            idem.backlog().retryParked("mail");
            DueWork.run(idem);

            awaitGauges(
                    "idem.operations.unfinished pay 0", "idem.operations.oldest pay 0", "idem.outbox.parked mail 0");
            assertThat(meters.get("idem.background").counters())
                    .extracting(counter -> counter.getId().getTag("kind") + " "
                            + counter.getId().getTag("name") + " "
                            + counter.getId().getTag("outcome"))
                    .contains(
                            "resumption pay failed",
                            "resumption pay returned",
                            "outbox mail parked",
                            "outbox mail handled");
        }
    }

    private static void leaveOperationOfALaterRelease(Store store, String namespace) {
        Label label = new Label(namespace, "later", "", "C");
        Claim.Times times = new Claim.Times(1, 60_000, 60_000);
        store.claim(new Claim(StoreTrial.newClaim().id(), 7, Digest.NONE, Digest.NONE, false, false, times, label)
                .with(new Journal(namespace, "later", true, 0, false, 0, new byte[1])));
    }

    private void awaitGauges(String... expected) {
        await().atMost(Duration.ofSeconds(30))
                .untilAsserted(() -> assertThat(meters.getMeters().stream()
                                .filter(meter -> meter.getId().getName().matches("idem\\.(operations|outbox)\\..*"))
                                .map(meter -> "%s %s %.0f"
                                        .formatted(
                                                meter.getId().getName(),
                                                meter.getId().getTags().get(0).getValue(),
                                                ((Gauge) meter).value())))
                        .contains(expected));
    }
}
