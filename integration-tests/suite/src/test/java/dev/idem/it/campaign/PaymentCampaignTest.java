package dev.idem.it.campaign;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.campaign.PaymentAudit.Harm;
import dev.idem.it.campaign.PaymentAudit.Report;
import dev.idem.it.campaign.PaymentAudit.Seen;
import dev.idem.servers.Database;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The campaign of steps and the outbox. {@code ./dev soak} runs it at full size, and {@code -Dpayments} sets another. */
@Tag("once")
@Tag("campaign")
@Timeout(value = 20, unit = TimeUnit.MINUTES)
class PaymentCampaignTest {

    private static final int PAYMENTS = Integer.getInteger("payments", Boolean.getBoolean("soak") ? 50_000 : 1_200);
    private static final int FAULTS = Math.max(3, PAYMENTS / 1_250 * 5);
    private static final long SEED = Long.getLong("seed", 1);

    @Test
    void everyBegunPaymentIsFinishedOnceWithNoOperator() throws Exception {
        assertFinishedOnce(run(
                "PostgreSQL", Database.postgresql(), PAYMENTS, FAULTS, Versions.First.class, Versions.Second.class));
    }

    @Test
    @Tag("soak")
    void theSameHoldsOnMariaDb() throws Exception {
        assertFinishedOnce(
                run("MariaDB", Database.mariadb(), PAYMENTS, FAULTS, Versions.First.class, Versions.Second.class));
    }

    @Test
    @Tag("soak")
    void withFreshKeysAndACarelessHandlerTheAuditReportsHarm() throws Exception {
        Report report =
                run("the control", Database.postgresql(), 1_200, 1, Versions.Careless.class, Versions.Careless.class);

        assertThat(report.harm())
                .containsKeys(
                        Harm.DOUBLE_CHARGE, Harm.CHARGE_WITHOUT_ORDER, Harm.DOUBLE_RECEIPT, Harm.RECEIPT_OUT_OF_ORDER);
    }

    private static Report run(
            String name, Database database, int payments, int faults, Class<?> oldVersion, Class<?> newVersion)
            throws Exception {
        long start = System.nanoTime();
        try (PaymentCampaign campaign = new PaymentCampaign(database, payments, SEED)) {
            Report report = campaign.run(faults, oldVersion, newVersion);
            long seconds = TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - start);
            System.out.println("Payment campaign, " + name + ", seed " + SEED + ", " + seconds + " s: " + report);
            return report;
        }
    }

    private static void assertFinishedOnce(Report report) {
        assertThat(report.harm()).isEmpty();
        assertThat(report.leftOver()).as("rows left in idem_work").isZero();

        assertThat(report.interrupted().values().stream()
                        .mapToInt(count -> count)
                        .sum())
                .as("payments that a fault caught in the middle")
                .isGreaterThanOrEqualTo(FAULTS);
        if (FAULTS >= 20) {
            // A single fault, such as the deployment's one kill, may strike an instance that happens to be idle.
            assertThat(report.interrupted())
                    .containsKeys(
                            PaymentCampaign.Fault.KILL,
                            PaymentCampaign.Fault.PAUSE,
                            PaymentCampaign.Fault.DATABASE_CRASH);
        }
        assertThat(report.gatewayFaults()).containsOnlyKeys(Gateway.Fault.values());
        assertThat(report.seen()).containsOnlyKeys(Seen.values());
        assertThat(report.seen().get(Seen.BEGUN)).isGreaterThan(report.payments() * 3 / 4);
    }
}
