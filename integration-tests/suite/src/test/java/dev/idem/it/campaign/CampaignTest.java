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
        onTheDatabaseStoreEveryKeyTakesEffectOnce(Deployment.Kind.MARIADB);
    }

    @Test
    @Tag("soak")
    @Tag("mysql")
    void theSameHoldsOnMySql() throws Exception {
        // A fifth of the full size, since MySQL may run under an emulator.
        assertEachKeyTakesEffectOnce(
                Deployment.Kind.MYSQL, FULL ? OPERATIONS / 5 : OPERATIONS, FULL ? FAULTS / 5 : FAULTS);
    }

    @ParameterizedTest
    @EnumSource(names = "POSTGRESQL")
    void onTheDatabaseStoreEveryKeyTakesEffectOnce(Deployment.Kind kind) throws Exception {
        assertEachKeyTakesEffectOnce(kind, OPERATIONS, FAULTS);
    }

    private static void assertEachKeyTakesEffectOnce(Deployment.Kind kind, int operations, int faults)
            throws Exception {
        Campaign.Report report =
                run(kind, operations, faults, Bank.OWN, Bank.JPA, Bank.ADVISED, Bank.RETRIED, Bank.SERVICE);

        assertNoHarm(report);
        assertThat(report.inDoubt().keySet()).isSubsetOf(Bank.SERVICE);
        assertThat(report.inDoubtWithoutCommit()).isEmpty();
    }

    @Test
    void onRedisEveryKeyIsDoneOrInDoubtAndRecoveryLeavesNoDoubt() throws Exception {
        Campaign.Report report =
                run(Deployment.Kind.REDIS, OPERATIONS, FAULTS, Bank.SERVICE, Bank.RETRIED, Bank.RECOVERING);

        assertNoHarm(report);
        assertThat(report.inDoubt()).doesNotContainKey(Bank.RECOVERING);
        assertThat(report.notReplayed()).isEmpty();
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    @Tag("soak")
    void underALeaseInTheDatabaseEveryKeyIsDoneOrInDoubtToo(Deployment.Kind kind) throws Exception {
        Campaign.Report report = run(kind, 20_000, 40, Bank.SERVICE, Bank.RECOVERING);

        assertNoHarm(report);
        assertThat(report.inDoubt()).doesNotContainKey(Bank.RECOVERING);
        assertThat(report.inDoubtWithoutCommit()).isEmpty();
    }

    @Test
    @Tag("soak")
    void underLocksNoUpdateIsLost() throws Exception {
        assertNoHarm(run(Deployment.Kind.LOCKS, 10_000, 40, Bank.LOCKED));
    }

    @Test
    @Tag("soak")
    void aFailoverForgetsNoKeyWhenClaimsWaitForAReplica() throws Exception {
        assertNoHarm(run(Deployment.Kind.FAILOVER_WAITING, 20_000, 40, Bank.SERVICE));
    }

    @Test
    @Tag("soak")
    void aFailoverForgetsKeysWhenTheyDoNot() throws Exception {
        assertThat(run(Deployment.Kind.FAILOVER_NOT_WAITING, 20_000, 40, Bank.SERVICE)
                        .doubled())
                .isPositive();
    }

    @Test
    @Tag("soak")
    void withoutTheGuardTheCheckerReportsDoubles() throws Exception {
        Campaign.Report report = run(Deployment.Kind.POSTGRESQL, 500, 1, Bank.UNGUARDED);

        assertThat(List.of(report.doubled(), report.inconsistent())).allMatch(count -> count > 0);
    }

    private static Campaign.Report run(Deployment.Kind kind, int operations, int faults, String... routes)
            throws Exception {
        try (Deployment deployment = new Deployment(kind, List.of(routes).contains(Bank.JPA))) {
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
                        report.wrongBalances(),
                        report.wrongAudits()))
                .as(report.toString())
                .containsOnly(0);
        // Only advice outside the transaction makes a response wait until after the commit.
        assertThat(report.notReplayed().keySet()).isSubsetOf(Bank.ADVISED, Bank.RETRIED);
    }
}
