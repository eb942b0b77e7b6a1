package dev.idem.it.campaign;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The fault campaign. {@code ./dev soak} runs it at full size, and with the set-ups that are tagged for that. */
@Tag("once")
@Tag("campaign")
class CampaignTest {

    private static final boolean FULL = Boolean.getBoolean("soak");
    private static final int OPERATIONS = FULL ? 100_000 : 1_500;
    private static final int FAULTS = FULL ? 200 : 8;
    private static final long SEED = Long.getLong("seed", 1);

    @Test
    @Tag("soak")
    void theSameHoldsOnMariaDb() throws Exception {
        withTheRecordInTheTransactionEveryKeyTakesEffectOnce(Deployment.Kind.MARIADB);
    }

    @ParameterizedTest
    @EnumSource(names = "POSTGRESQL")
    void withTheRecordInTheTransactionEveryKeyTakesEffectOnce(Deployment.Kind kind) throws Exception {
        Campaign.Report report = run(kind, OPERATIONS, FAULTS, "/own");

        assertNoHarm(report);
        assertThat(report.inDoubt()).isEmpty();
    }

    @Test
    void onRedisEveryKeyIsDoneOrInDoubtAndRecoveryLeavesNoDoubt() throws Exception {
        Campaign.Report report = run(Deployment.Kind.REDIS, OPERATIONS, FAULTS, "/service", "/recovering");

        assertNoHarm(report);
        assertThat(report.inDoubt()).doesNotContainKey("/recovering");
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    @Tag("soak")
    void underALeaseInTheDatabaseEveryKeyIsDoneOrInDoubtToo(Deployment.Kind kind) throws Exception {
        Campaign.Report report = run(kind, 20_000, 40, "/service", "/recovering");

        assertNoHarm(report);
        assertThat(report.inDoubt()).doesNotContainKey("/recovering");
    }

    @Test
    @Tag("soak")
    void underLocksNoUpdateIsLost() throws Exception {
        assertNoHarm(run(Deployment.Kind.LOCKS, 10_000, 40, "/locked"));
    }

    @Test
    @Tag("soak")
    void aFailoverForgetsNoKeyWhenClaimsWaitForAReplica() throws Exception {
        assertNoHarm(run(Deployment.Kind.FAILOVER_WAITING, 20_000, 40, "/service"));
    }

    @Test
    @Tag("soak")
    void aFailoverForgetsKeysWhenTheyDoNot() throws Exception {
        assertThat(run(Deployment.Kind.FAILOVER_NOT_WAITING, 20_000, 40, "/service")
                        .doubled())
                .isPositive();
    }

    @Test
    @Tag("soak")
    void withoutTheGuardTheCheckerReportsDoubles() throws Exception {
        Campaign.Report report = run(Deployment.Kind.POSTGRESQL, 500, 1, "/unguarded");

        assertThat(List.of(report.doubled(), report.inconsistent())).allMatch(count -> count > 0);
    }

    private static Campaign.Report run(Deployment.Kind kind, int operations, int faults, String... routes)
            throws Exception {
        try (Deployment deployment = new Deployment(kind)) {
            Campaign.Report report = new Campaign(deployment, List.of(routes), operations, SEED).run(faults);
            System.out.println("Campaign " + kind + " " + List.of(routes) + " seed " + SEED + ": " + report);
            return report;
        }
    }

    private static void assertNoHarm(Campaign.Report report) {
        assertThat(List.of(
                        report.doubled(),
                        report.lost(),
                        report.inconsistent(),
                        report.unlisted(),
                        report.wrongBalances()))
                .as(report.toString())
                .containsOnly(0);
    }
}
