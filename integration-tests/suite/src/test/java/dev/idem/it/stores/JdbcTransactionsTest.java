package dev.idem.it.stores;

import static dev.idem.it.stores.OpenStore.elsewhere;
import static dev.idem.it.stores.OpenStore.newClaims;
import static dev.idem.store.Found.Signal.ACQUIRED;
import static dev.idem.store.Found.Signal.BUSY;
import static dev.idem.store.Found.Signal.NO_SUCH_TOKEN;
import static dev.idem.store.Store.Renewal.LOST;
import static dev.idem.store.Store.Renewal.RENEWED;
import static dev.idem.store.Store.Renewal.UNKNOWN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.IdemException;
import dev.idem.jdbc.JdbcStore;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.Store;
import dev.idem.store.TransactionLostException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.dao.ConcurrencyFailureException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.support.TransactionTemplate;

/** What the database store adds to the contract of every store: its writes in the application's transactions. */
@Tag("once")
@Tag("patient")
class JdbcTransactionsTest {

    private static final long MINUTE = 60_000;

    /** PostgreSQL writes a record with so long a ttl by other statements. */
    private static final long DAY = 86_400_000;

    private static final byte[] RESULT = {1, 2, 3};

    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    abstract static class OnAnyDatabase {

        private final OpenStore open;
        final JdbcStore store;
        final JdbcTemplate jdbc;
        final TransactionTemplate transaction;
        Digest id;
        String namespace;

        OnAnyDatabase(PoolSetup setup) {
            open = setup.open();
            store = open.store();
            jdbc = open.jdbc();
            transaction = open.transaction();
        }

        @AfterAll
        void close() {
            open.close();
        }

        @BeforeEach
        void useAFreshKey() {
            id = randomDigest();
            namespace = UUID.randomUUID().toString();
        }

        @Test
        void aRecordThatIsFreeUntilCommitIsRunningWhileItsLeaseLasts() {
            Claim first = held(key(MINUTE).untilFirstCommit());

            Found.Existing seen = (Found.Existing) store.claim(key(MINUTE));

            assertThat(seen.state()).isEqualTo(Found.State.RUNNING);
            assertThat(seen.owner()).isEqualTo(first.owner());
            assertThat(seen.result()).isEmpty();
        }

        @Test
        void onceItsLeaseHasLapsedItIsAbsentAndItsWorkerIsFencedOff() {
            Claim stalled = abandoned(key(MINUTE));

            assertThat(store.inDoubt(namespace, 10)).isEmpty();
            assertThat(store.takeOver(key(MINUTE), stalled.owner())).isFalse();
            assertThat(store.claim(token())).isEqualTo(NO_SUCH_TOKEN);
            Claim next = held(key(MINUTE));

            assertThat(store.markCommit(stalled)).isFalse();
            assertThat(committed(() -> store.markCommit(stalled.inTransaction())))
                    .isFalse();
            assertThat(store.complete(stalled, RESULT)).isFalse();
            assertThat(store.renew(next.lapsed())).isTrue();
            assertThat(state()).isEqualTo(Found.State.IN_DOUBT);
        }

        @Test
        void aJoinedClaimReplacesAnAbandonedRecord() {
            abandoned(key(MINUTE));

            assertThat(committed(() -> store.claim(key(DAY).inTransaction()))).isEqualTo(ACQUIRED);
        }

        @Test
        void aMarkPutsALapsedRecordInDoubtOnlyIfItCommits() {
            Claim first = held(key(MINUTE).untilFirstCommit());
            transaction.executeWithoutResult(status -> {
                assertThat(store.markCommit(first.inTransaction())).isTrue();
                status.setRollbackOnly();
            });
            store.renew(first.lapsed());
            Claim second = held(key(MINUTE).untilFirstCommit());

            assertThat(committed(() -> store.markCommit(second.inTransaction())))
                    .isTrue();
            store.renew(second.lapsed());

            assertThat(state()).isEqualTo(Found.State.IN_DOUBT);
            assertThat(store.inDoubt(namespace, 10)).hasSize(1);
        }

        @Test
        void aMarkRenewsARecordThatNoOneHasTaken() {
            Claim slow = abandoned(key(MINUTE));

            assertThat(store.markCommit(slow)).isTrue();

            assertThat(state()).isEqualTo(Found.State.RUNNING);
            store.renew(slow.lapsed());
            assertThat(state()).isEqualTo(Found.State.IN_DOUBT);
        }

        @Test
        void aRecordWhoseMarkHasNotCommittedYetIsBusy() {
            Claim slow = abandoned(key(MINUTE));

            transaction.executeWithoutResult(status -> {
                assertThat(store.markCommit(slow.inTransaction())).isTrue();
                assertThat(elsewhere(() -> store.claim(key(MINUTE)))).isEqualTo(BUSY);
            });

            assertThat(state()).isEqualTo(Found.State.RUNNING);
        }

        @Test
        void aRecordThatWasTakenOverFallsBackIntoDoubt() {
            Claim dead = held(key(MINUTE));
            store.renew(dead.lapsed());
            Claim heir = key(MINUTE).untilFirstCommit();

            assertThat(store.takeOver(heir, dead.owner())).isTrue();
            store.renew(heir.lapsed());

            assertThat(state()).isEqualTo(Found.State.IN_DOUBT);
        }

        @Test
        void anAbandonedTokenIsGoodAgainUntilItsOwnEnd() {
            store.issue(id, MINUTE);
            long end = column("expires_at", Long.class);
            abandoned(token());
            Claim released = held(token().untilFirstCommit());
            assertThat(store.release(released)).isTrue();
            assertThat(column("result", byte[].class)).isNull();
            abandoned(token());

            assertThat(store.spend(token())).isEqualTo(ACQUIRED);

            Found.Existing spent = (Found.Existing) store.claim(token());
            assertThat(spent.state()).isEqualTo(Found.State.DONE);
            assertThat(spent.result()).isEmpty();
            assertThat(column("expires_at", Long.class)).isEqualTo(end);
        }

        @Test
        void anAbandonedTokenIsGoneAfterItsOwnEnd() {
            store.issue(id, MINUTE);
            abandoned(token());

            committed(() -> jdbc.update("UPDATE idem_record SET token_until = 1 WHERE id = ?", id.bytes()));

            assertThat(store.claim(token())).isEqualTo(NO_SUCH_TOKEN);
            assertThat(store.spend(token())).isEqualTo(NO_SUCH_TOKEN);
        }

        @ParameterizedTest
        @ValueSource(booleans = {false, true})
        void aBatchReplacesTheRecordsOfAnAbandonedOne(boolean joined) {
            List<Claim> dead = batch(3).stream().map(Claim::untilFirstCommit).toList();
            assertThat(store.claimAll(dead)).containsOnly(ACQUIRED);
            store.markCommit(dead.get(2));
            dead.forEach(claim -> store.renew(claim.lapsed()));
            List<Claim> next = dead.stream()
                    .map(claim -> claim.by(7, claim.times()))
                    .map(claim -> joined ? claim.inTransaction() : claim)
                    .toList();

            List<Found> found = joined ? committed(() -> store.claimAll(next)) : store.claimAll(next);

            assertThat(found.subList(0, 2)).containsOnly(ACQUIRED);
            assertThat(((Found.Existing) found.get(2)).state()).isEqualTo(Found.State.IN_DOUBT);
        }

        @Test
        void aBatchStoresEachClaimsOwnCallerAndLabel() {
            List<Claim> claims = batch(3);

            store.claimAll(claims);
            claims.forEach(claim -> store.renew(claim.lapsed()));

            assertThat(store.inDoubt(namespace, 10))
                    .extracting(Store.Doubt::claim)
                    .extracting(claim -> List.of(claim.id(), claim.caller(), claim.label()))
                    .containsExactlyInAnyOrderElementsOf(claims.stream()
                            .map(claim -> List.<Record>of(claim.id(), claim.caller(), claim.label()))
                            .toList());
        }

        @ParameterizedTest
        @ValueSource(longs = {MINUTE, DAY})
        void aRecordWhoseResultIsToComeIsRunningUntilItHasCome(long ttl) {
            Claim alone = key(ttl);
            Claim joined = alone.inTransaction();

            assertThat(committed(() -> store.claim(joined) == ACQUIRED && store.completeLater(joined)))
                    .isTrue();

            assertThat(state()).isEqualTo(Found.State.RUNNING);
            assertThat(((Found.Existing) store.claimAll(List.of(key(ttl))).get(0)).state())
                    .isEqualTo(Found.State.RUNNING);
            assertThat(store.complete(alone, RESULT)).isTrue();
            assertThat(state()).isEqualTo(Found.State.DONE);
            assertThat(((Found.Existing) store.claim(key(ttl))).result()).isEqualTo(RESULT);
        }

        @ParameterizedTest
        @ValueSource(longs = {MINUTE, DAY})
        void aRecordWhoseResultNeverComesIsDoneAfterOneLease(long ttl) {
            Claim joined = key(ttl).by(7, new Claim.Times(50, DAY, ttl)).inTransaction();

            assertThat(committed(() -> store.claim(joined) == ACQUIRED && store.completeLater(joined)))
                    .isTrue();

            await().atMost(Duration.ofSeconds(5)).until(() -> state() == Found.State.DONE);
            assertThat(((Found.Existing) store.claim(key(ttl))).result()).isEmpty();
            assertThat(store.inDoubt(namespace, 10)).isEmpty();
            assertThat(committed(() -> store.completeLater(key(ttl).inTransaction())))
                    .isFalse();
        }

        @ParameterizedTest
        @ValueSource(longs = {MINUTE, DAY})
        void aJoinedRenewalReopensWhatItsTransactionWroteAsDone(long ttl) {
            Claim joined = key(ttl).inTransaction();

            transaction.executeWithoutResult(status -> {
                assertThat(store.claimAll(List.of(joined))).containsOnly(ACQUIRED);
                assertThat(store.complete(joined, RESULT)).isTrue();
                assertThat(store.renew(joined.lapsed())).isTrue();
            });

            assertThat(state()).isEqualTo(Found.State.IN_DOUBT);
        }

        @ParameterizedTest
        @ValueSource(longs = {MINUTE, DAY})
        void aRetryTakesUpItsOwnCommittedRecords(long ttl) {
            List<Claim> claims = batch(2).stream()
                    .map(claim -> claim.by(7, new Claim.Times(MINUTE, DAY, ttl)).inTransaction())
                    .toList();
            transaction.executeWithoutResult(status -> {
                store.claimAll(claims);
                store.complete(claims.get(0), RESULT);
                store.renew(claims.get(1).lapsed());
            });

            transaction.executeWithoutResult(status -> {
                assertThat(store.claim(claims.get(0))).isEqualTo(ACQUIRED);
                assertThat(store.claimAll(claims)).containsOnly(ACQUIRED);
                assertThat(store.completeAll(claims)).isTrue();
            });

            assertThat(store.inDoubt(namespace, 10)).isEmpty();
        }

        @Test
        void aJoinedWriteToARecordThatIsGoneFailsAndLeavesTheKeyFree() {
            assertThat(committed(() -> store.complete(key(DAY).inTransaction(), RESULT)))
                    .isFalse();
            assertThat(committed(() -> store.claim(token().inTransaction()))).isEqualTo(NO_SUCH_TOKEN);

            Claim released = key(DAY).inTransaction();
            assertThat(committed(() -> store.claim(released) == ACQUIRED && store.release(released)))
                    .isTrue();

            assertThat(committed(() -> store.complete(released, RESULT))).isFalse();
            held(key(MINUTE));
        }

        @Test
        void aPurgeNeitherWaitsForNorDeletesAnExpiredRecordThatIsBeingClaimed() {
            store.issue(id, 0);

            transaction.executeWithoutResult(status -> {
                held(key(MINUTE).inTransaction());
                assertThat(elsewhere(store::purge)).isFalse();
            });

            assertThat(state()).isEqualTo(Found.State.RUNNING);
        }

        @Test
        void aRenewalSkipsTheRowThatATransactionHoldsAndGivesEachOtherItsOwnTimes() {
            List<Claim> lapsed = newClaims(520, 0);
            store.claimAll(lapsed);
            List<Claim> claims = new ArrayList<>();
            lapsed.forEach(claim ->
                    claims.add(claim.by(claim.owner(), new Claim.Times(MINUTE, DAY + claims.size() % 3, DAY))));
            claims.add(claims.get(1));
            claims.add(claims.get(2).by(claims.get(3).owner(), new Claim.Times(DAY, 1, DAY)));

            List<Store.Renewal> answers = committed(() -> {
                store.markCommit(lapsed.get(0).inTransaction());
                return elsewhere(() -> store.renewEach(claims, Duration.ofSeconds(9)));
            });

            assertThat(answers).startsWith(UNKNOWN).endsWith(LOST);
            assertThat(answers.subList(1, 521)).containsOnly(RENEWED);
            for (Claim claim : claims.subList(1, 4)) {
                id = claim.id();
                assertThat(column("expires_at - lease_until", Long.class))
                        .isEqualTo(claim.times().doubt());
                assertThat(state()).isEqualTo(Found.State.RUNNING);
            }
        }

        @Test
        void aRecordIsRunningOnceItIsCommittedAndTheLookWaitsForNoTransaction() {
            Claim claim = key(MINUTE);
            Supplier<Boolean> running = () -> elsewhere(() -> store.isRunning(id));

            transaction.executeWithoutResult(status -> {
                held(claim.inTransaction());
                assertThat(running.get()).isFalse();
                store.completeLater(claim.inTransaction());
            });

            transaction.executeWithoutResult(status -> {
                assertThat(store.complete(claim.inTransaction(), RESULT)).isTrue();
                assertThat(running.get()).isTrue();
            });
            assertThat(running.get()).isFalse();
        }

        @Test
        void theKeysThatFellIntoDoubtLastAreListedFirst() {
            List<Claim> claims = batch(3);
            store.claimAll(claims);
            for (int index : List.of(1, 2, 0)) {
                committed(() -> jdbc.update(
                        "UPDATE idem_record SET lease_until = ? WHERE id = ?",
                        (index + 2) % 3 + 1,
                        claims.get(index).id().bytes()));
            }

            assertThat(store.inDoubt(namespace, 2))
                    .map(doubt -> doubt.claim().id())
                    .containsExactly(claims.get(0).id(), claims.get(2).id());
        }

        @Test
        void aClaimThatItsTransactionCommitsWithoutAVerdictIsFoundInDoubt() {
            Claim joined = key(DAY).inTransaction();
            committed(() -> held(joined));

            committed(() -> jdbc.update("UPDATE idem_record SET lease_until = 1 WHERE id = ?", id.bytes()));

            assertThat(store.findInDoubt(namespace, id)
                            .map(doubt -> doubt.claim().label()))
                    .contains(joined.label());
        }

        @Test
        void aRecordThatCannotFallIntoDoubtStaysOutOfTheIndexThatListingsRead() {
            List<Claim> claims = batch(3).stream()
                    .map(claim -> claim.by(claim.owner(), new Claim.Times(DAY, 0, 0)))
                    .toList();

            held(claims.get(0));
            assertThat(store.claimAll(claims.subList(1, 3))).containsOnly(ACQUIRED);

            for (Claim claim : claims) {
                id = claim.id();
                assertThat(state()).isEqualTo(Found.State.RUNNING);
                assertThat(column("namespace", String.class)).isNull();
            }
        }

        @Test
        void aForbiddenCommitRollsBack() {
            RuntimeException reason = new IdemException.InProgress("pay");

            assertThatThrownBy(() -> transaction.executeWithoutResult(status -> {
                        store.claim(key(MINUTE).inTransaction());
                        store.forbidCommit(reason);
                    }))
                    .isInstanceOf(ConcurrencyFailureException.class)
                    .hasCause(reason);

            assertThat(store.claim(key(MINUTE))).isEqualTo(ACQUIRED);
        }

        Claim key(long ttl) {
            return claim(id, false, ttl);
        }

        Claim token() {
            return claim(id, true, MINUTE);
        }

        Claim held(Claim claim) {
            assertThat(store.claim(claim)).isEqualTo(ACQUIRED);
            return claim;
        }

        <T> T committed(Supplier<T> work) {
            return open.committed(work);
        }

        private Claim abandoned(Claim claim) {
            Claim flagged = held(claim.untilFirstCommit());
            assertThat(store.renew(flagged.lapsed())).isTrue();
            return flagged;
        }

        private Found.State state() {
            return ((Found.Existing) store.claim(key(MINUTE))).state();
        }

        private <T> T column(String name, Class<T> type) {
            return jdbc.queryForObject("SELECT " + name + " FROM idem_record WHERE id = ?", type, id.bytes());
        }

        private List<Claim> batch(int size) {
            return Stream.generate(() -> claim(randomDigest(), false, DAY))
                    .limit(size)
                    .sorted(Comparator.comparingLong(claim -> claim.id().high()))
                    .toList();
        }

        private Claim claim(Digest key, boolean token, long ttl) {
            long owner = ThreadLocalRandom.current().nextLong();
            return new Claim(
                    key,
                    owner,
                    Digest.NONE,
                    randomDigest(),
                    token,
                    false,
                    new Claim.Times(MINUTE, DAY, ttl),
                    new Label(namespace, "pay", "caller " + owner, key.toString()));
        }
    }

    /** For a server that fails a transaction which writes a row that is newer than its snapshot. */
    abstract static class WithSnapshotIsolation extends OnAnyDatabase {

        WithSnapshotIsolation(PoolSetup setup) {
            super(setup);
        }

        @Test
        void aSpendOfATokenThatChangedSinceTheSnapshotCostsTheTransaction() {
            store.issue(id, MINUTE);

            assertThatThrownBy(
                            () -> afterSnapshot(() -> store.spend(token()), () -> store.spend(token().inTransaction())))
                    .isInstanceOfSatisfying(
                            TransactionLostException.class,
                            lost -> assertThat(lost.reason()).isInstanceOf(ConcurrencyFailureException.class));
        }

        @Test
        void aTakeoverOfARecordThatChangedSinceTheSnapshotCostsTheTransaction() {
            Claim dead = held(key(MINUTE));
            store.renew(dead.lapsed());

            assertThatThrownBy(() -> afterSnapshot(
                            () -> store.renew(dead),
                            () -> store.takeOver(key(MINUTE).inTransaction(), dead.owner())))
                    .isInstanceOf(TransactionLostException.class);
        }

        @Test
        void aSerializationFailureInACompletionIsSpringsUsualException() {
            Claim claim = held(key(MINUTE));

            assertThatThrownBy(() -> afterSnapshot(
                            () -> store.renew(claim), () -> store.complete(claim.inTransaction(), RESULT)))
                    .isInstanceOf(ConcurrencyFailureException.class);
        }

        private void afterSnapshot(Supplier<?> otherThread, Runnable joined) {
            transaction.executeWithoutResult(status -> {
                jdbc.queryForObject("SELECT COUNT(*) FROM idem_record", Long.class);
                elsewhere(otherThread);
                joined.run();
            });
        }
    }

    @Nested
    class OnH2 extends OnAnyDatabase {
        OnH2() {
            super(PoolSetup.H2);
        }
    }

    @Nested
    class OnPostgresql extends OnAnyDatabase {
        OnPostgresql() {
            super(PoolSetup.POSTGRESQL);
        }

        @Test
        void aRepeatThatWaitsInATransactionDoesNotHoldUpTheCommitThatItWaitsFor() {
            Claim worker = held(key(MINUTE).untilFirstCommit());

            transaction.executeWithoutResult(status -> {
                assertThat(store.claim(key(MINUTE).inTransaction())).isInstanceOf(Found.Existing.class);
                assertThat(elsewhere(() -> committed(() -> store.markCommit(worker.inTransaction()))))
                        .isTrue();
            });
        }

        @Test
        void aFirstCallInATransactionIsCompletedByAHeapOnlyUpdate() {
            Claim joined = key(DAY).inTransaction();
            Supplier<Long> heapOnly = () -> jdbc.queryForObject(
                    "SELECT pg_stat_get_xact_tuples_hot_updated('idem_record'::regclass)", Long.class);
            // An update on a page that other tests have filled could not be one.
            jdbc.execute("TRUNCATE idem_record");

            transaction.executeWithoutResult(status -> {
                long before = heapOnly.get();
                assertThat(store.complete(held(joined), RESULT)).isTrue();
                assertThat(heapOnly.get()).isEqualTo(before + 1);
            });
        }
    }

    @Nested
    class OnPostgresqlWithRepeatableReadAndNoAutoCommit extends WithSnapshotIsolation {
        OnPostgresqlWithRepeatableReadAndNoAutoCommit() {
            super(PoolSetup.POSTGRESQL_REPEATABLE_READ_NO_AUTO_COMMIT);
        }
    }

    @Nested
    class OnMariaDb extends WithSnapshotIsolation {
        OnMariaDb() {
            super(PoolSetup.MARIADB_SNAPSHOT_ISOLATION);
        }
    }

    @Nested
    class OnMariaDbWithMysqlsDriverAndNoAutoCommit extends OnAnyDatabase {
        OnMariaDbWithMysqlsDriverAndNoAutoCommit() {
            super(PoolSetup.MARIADB_MYSQL_DRIVER_NO_AUTO_COMMIT);
        }
    }

    @Nested
    class OnPostgresqlWithSerializable extends WithSnapshotIsolation {
        OnPostgresqlWithSerializable() {
            super(PoolSetup.POSTGRESQL_SERIALIZABLE);
        }
    }

    @Nested
    @Tag("soak")
    class OnMariaDbBehindDruidsWall extends OnAnyDatabase {
        OnMariaDbBehindDruidsWall() {
            super(PoolSetup.MARIADB_MYSQL_DRIVER_BEHIND_WALL);
        }
    }

    @Nested
    @Tag("soak")
    class OnPostgresqlBehindDruidsWall extends OnAnyDatabase {
        OnPostgresqlBehindDruidsWall() {
            super(PoolSetup.POSTGRESQL_BEHIND_WALL);
        }
    }

    @Nested
    @Tag("soak")
    class OnPostgresqlWithSerializableBehindDruidsWall extends WithSnapshotIsolation {
        OnPostgresqlWithSerializableBehindDruidsWall() {
            super(PoolSetup.POSTGRESQL_SERIALIZABLE_BEHIND_WALL);
        }
    }

    @Nested
    @Tag("soak")
    class OnH2BehindDruidsWall extends OnAnyDatabase {
        OnH2BehindDruidsWall() {
            super(PoolSetup.H2_BEHIND_WALL);
        }
    }

    @Nested
    @Tag("soak")
    @Tag("mysql")
    class OnMySql extends OnAnyDatabase {
        OnMySql() {
            super(PoolSetup.MYSQL);
        }
    }

    @Nested
    @Tag("soak")
    @Tag("mysql")
    class OnMySqlBehindDruidsWall extends OnAnyDatabase {
        OnMySqlBehindDruidsWall() {
            super(PoolSetup.MYSQL_BEHIND_WALL);
        }
    }

    @Nested
    @Tag("soak")
    @Tag("mysql")
    class OnMySqlWithMaxPerformanceAndAffectedRows extends OnAnyDatabase {
        OnMySqlWithMaxPerformanceAndAffectedRows() {
            super(PoolSetup.MYSQL_MAX_PERFORMANCE_NO_AUTO_COMMIT);
        }
    }

    private static Digest randomDigest() {
        return new Digest(
                ThreadLocalRandom.current().nextLong(),
                ThreadLocalRandom.current().nextLong());
    }
}
