package dev.idem.it.stores;

import static dev.idem.it.stores.OpenStore.elsewhere;
import static dev.idem.it.stores.OpenStore.newClaims;
import static dev.idem.store.Found.Signal.ACQUIRED;
import static dev.idem.store.Found.Signal.BUSY;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.Servers;
import dev.idem.servers.Daemon;
import dev.idem.servers.Machine;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Store;
import dev.idem.test.Race;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A claim that meets an open transaction says so, and neither waits for that transaction nor costs its own. */
@Tag("once")
@Tag("patient")
@Timeout(90)
class JdbcOpenBatchTest {

    private static final long MINUTE = 60_000;

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "POSTGRESQL_SERIALIZABLE", "POSTGRESQL_BEHIND_WALL", "MARIADB"})
    void eachKindOfClaimFindsTheRecordsOfAnOpenBatchBusy(PoolSetup setup) {
        try (OpenStore open = setup.open()) {
            assertNoClaimWaits(open);
        }
    }

    @Tag("soak")
    @ParameterizedTest
    @EnumSource(
            names = {
                "POSTGRESQL_AUTOSAVE",
                "POSTGRESQL_REPEATABLE_READ_NO_AUTO_COMMIT",
                "POSTGRESQL_SERIALIZABLE_BEHIND_WALL"
            })
    void soItDoesWithOtherSettings(PoolSetup setup) {
        eachKindOfClaimFindsTheRecordsOfAnOpenBatchBusy(setup);
    }

    @Test
    void soItDoesBehindPgBouncerAndLeavesNoLockOrSetting() {
        int port = Machine.freePort();
        try (Daemon bouncer = Servers.POSTGRESQL.get().pgBouncer(port);
                OpenStore open = PoolSetup.POSTGRESQL.openThrough(port, "?prepareThreshold=0")) {
            assertNoClaimWaits(open);

            assertThat(open.jdbc()
                            .queryForObject(
                                    "SELECT COUNT(*) FROM pg_locks JOIN pg_database d ON d.oid = database"
                                            + " WHERE locktype = 'advisory' AND datname = current_database()",
                                    Long.class))
                    .isZero();
            assertThat(Race.of(4, i -> open.jdbc().queryForObject("SHOW lock_timeout", String.class)))
                    .containsOnly("0");
            assertThat(bouncer.output()).contains("login attempt");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "POSTGRESQL_BEHIND_WALL"})
    void aBatchKeepsItsTransactionsLockTimeoutAndDoesNotHoldUpAnOwnerThatItMeets(PoolSetup setup) {
        try (OpenStore open = setup.open()) {
            List<Claim> claims = newClaims(2, MINUTE);
            open.store().claim(claims.get(0));

            open.transaction().executeWithoutResult(status -> {
                open.jdbc().queryForList("SELECT set_config('lock_timeout', '7s', TRUE)");
                assertThat(open.store().claimAll(joined(rivals(claims))))
                        .endsWith(ACQUIRED)
                        .first()
                        .isInstanceOf(Found.Existing.class);

                assertThat(elsewhere(() -> open.store().complete(claims.get(0), new byte[1])))
                        .isTrue();
                assertThat(open.jdbc().queryForObject("SELECT current_setting('lock_timeout')", String.class))
                        .isEqualTo("7s");
            });
        }
    }

    /** The open transaction holds a new record, an expired one and one in doubt from a batch, and one from a single claim. */
    private static void assertNoClaimWaits(OpenStore open) {
        Store store = open.store();
        List<Claim> held = newClaims(4, MINUTE);
        List<Claim> rivals = rivals(held);
        store.issue(held.get(1).id(), 0);
        store.claim(held.get(2).by(1, held.get(2).lapsed().times()));

        open.transaction().executeWithoutResult(status -> {
            assertThat(store.claimAll(joined(held.subList(0, 3)))).startsWith(ACQUIRED, ACQUIRED);
            assertThat(store.takeOver(held.get(2).inTransaction(), 1)).isTrue();
            assertThat(store.claim(held.get(3).inTransaction())).isEqualTo(ACQUIRED);

            elsewhere(() -> assertAllBusy(store, rivals, newClaims(2, MINUTE)));
            elsewhere(() -> open.committed(() -> assertAllBusy(store, joined(rivals), joined(newClaims(2, MINUTE)))));
            status.setRollbackOnly();
        });

        assertThat(store.claimAll(rivals.subList(0, 2))).containsOnly(ACQUIRED);
    }

    private static boolean assertAllBusy(Store store, List<Claim> rivals, List<Claim> unrelated) {
        for (Claim rival : List.of(rivals.get(0), rivals.get(1), rivals.get(3))) {
            assertThat(store.claim(rival)).isEqualTo(BUSY);
            assertThat(store.claimAll(List.of(rival))).containsExactly(BUSY);
        }
        assertThat(store.takeOver(rivals.get(2), 1)).isFalse();
        assertThat(store.claim(unrelated.get(0))).isEqualTo(ACQUIRED);
        assertThat(store.claimAll(unrelated.subList(1, 2))).containsExactly(ACQUIRED);
        return true;
    }

    private static List<Claim> rivals(List<Claim> claims) {
        return claims.stream()
                .map(claim -> claim.by(~claim.owner(), claim.times()))
                .toList();
    }

    private static List<Claim> joined(List<Claim> claims) {
        return claims.stream().map(Claim::inTransaction).toList();
    }
}
