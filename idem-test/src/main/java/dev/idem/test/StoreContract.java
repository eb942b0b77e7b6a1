package dev.idem.test;

import static dev.idem.store.Found.Signal.ACQUIRED;
import static dev.idem.store.Found.Signal.NO_SUCH_TOKEN;
import static dev.idem.store.Store.Renewal.LOST;
import static dev.idem.store.Store.Renewal.RENEWED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The tests that every {@link Store} must pass. Extend this class, and give it a store on a real server. */
public abstract class StoreContract {

    private static final long LONG = 600_000;
    private static final long SHORT = 300;
    private static final Duration TICK = Duration.ofMillis(20);
    private static final Claim.Times LASTING = new Claim.Times(LONG, LONG, LONG);
    private static final Random RANDOM = new Random();
    private static final byte[] RESULT = {0, 1, -1, '\n', 0};

    private Digest id = random();
    private String namespace = "";

    /** Returns the same store on every call. It may hold other records. */
    protected abstract Store store();

    /** Lets time pass on the store's clock, by sleeping. Override it if your test can move that clock. */
    protected void letTimePass(Duration time) throws InterruptedException {
        Thread.sleep(time.toMillis());
    }

    @BeforeEach
    void useAFreshKey() {
        id = random();
        namespace = UUID.randomUUID().toString();
    }

    @Test
    void aCounterOnlyGrows() {
        long first = store().increment(7);

        List<Long> racing = Race.of(8, i -> store().increment(7));

        assertThat(racing).doesNotHaveDuplicates().allMatch(number -> number > first);
        assertThat(store().increment(7)).isGreaterThan(Collections.max(racing));
    }

    @Test
    void aTokensClaimOnlyReadsAKeyAndItsOwnerCanReleaseItOnceDone() {
        Claim first = acquire(key(LASTING));
        store().complete(first, RESULT);

        assertThat(existing(claim(id, true, LASTING)).state()).isEqualTo(Found.State.DONE);
        assertThat(store().release(key(LASTING))).isFalse();
        assertThat(store().release(first)).isTrue();
        assertThat(store().claim(claim(id, true, LASTING))).isEqualTo(NO_SUCH_TOKEN);
        acquire(key(LASTING));
    }

    @Test
    void aCrowdOnManyKeysWinsEachOnceAndReadsItsOwnResults() {
        List<Digest> keys = Stream.generate(StoreContract::random).limit(160).toList();
        Predicate<Digest> wins = each -> {
            Claim claim = claim(each, false, LASTING);
            return store().claim(claim) == ACQUIRED && store().complete(claim, each.bytes());
        };

        List<List<Digest>> won = Race.of(
                32, i -> keys.stream().skip(i / 2 * 10L).limit(10).filter(wins).toList());

        assertThat(won.stream().flatMap(List::stream)).containsExactlyInAnyOrderElementsOf(keys);
        for (Digest each : keys) {
            assertThat(existing(claim(each, false, LASTING)).result()).isEqualTo(each.bytes());
        }
    }

    @Test
    void aSecondClaimSeesTheFirstRunning() {
        Claim first = acquire(key(LASTING));

        Found.Existing seen = existing(key(LASTING));

        assertThat(seen.state()).isEqualTo(Found.State.RUNNING);
        assertThat(seen.owner()).isEqualTo(first.owner());
        assertThat(seen.content()).isEqualTo(first.content());
        assertThat(seen.caller()).isEqualTo(first.caller());
    }

    @Test
    void aResultComesBackByteForByte() {
        for (int size : new int[] {0, 1, 1 << 20}) {
            byte[] result = new byte[size];
            new Random(size).nextBytes(result);
            Claim first = acquire(claim(random(), false, LASTING));

            assertThat(store().complete(first, result)).isTrue();

            Found.Existing seen = existing(claim(first.id(), false, LASTING));
            assertThat(seen.state()).isEqualTo(Found.State.DONE);
            assertThat(seen.result()).isEqualTo(result);
            assertThat(seen.content()).isEqualTo(first.content());
        }
    }

    /** A store may send nothing, or give any answer but true, and the engine then completes the claim itself. */
    @Test
    void aSentCompletionIsTrueOnlyIfItsOwnResultAndTtlAreStored() throws InterruptedException {
        List<Claim> owners = IntStream.range(0, 40)
                .mapToObj(i -> acquire(claim(random(), false, new Claim.Times(LONG, LONG, i % 2 == 0 ? LONG : 1))))
                .toList();
        Claim stranger = claim(owners.get(0).id(), false, LASTING);

        List<Boolean> written = sendTogether(owners);
        for (int i = 0; i < owners.size(); i++) {
            if (!written.get(i)) {
                store().complete(owners.get(i), resultOf(owners.get(i)));
            }
        }
        assertThat(sendTogether(List.of(stranger, owners.get(0), claim(random(), false, LASTING), stranger)))
                .satisfies(answers -> assertThat(List.of(answers.get(0), answers.get(2), answers.get(3)))
                        .containsOnly(false));

        letTimePass(TICK);
        for (int i = 0; i < owners.size(); i += 2) {
            assertThat(existing(claim(owners.get(i).id(), false, LASTING)).result())
                    .isEqualTo(resultOf(owners.get(i)));
            acquire(claim(owners.get(i + 1).id(), false, LASTING));
        }
    }

    @Test
    void concurrentRepeatsOfADoneKeyAllGetItsResult() {
        store().complete(acquire(key(LASTING)), RESULT);

        List<Found> found =
                Race.of(16, i -> store().claim(i % 2 == 0 ? key(LASTING) : claim(random(), false, LASTING)));

        for (int i = 0; i < found.size(); i += 2) {
            assertThat(assertInstanceOf(Found.Existing.class, found.get(i)).result())
                    .isEqualTo(RESULT);
            assertThat(found.get(i + 1)).isEqualTo(ACQUIRED);
        }
    }

    @Test
    void aWriteThatIsDeliveredTwiceIsRecognised() {
        Claim claim = acquire(key(LASTING));

        assertThat(store().claim(claim)).isEqualTo(ACQUIRED);
        assertThat(store().complete(claim, RESULT)).isTrue();
        assertThat(store().complete(claim, RESULT)).isTrue();
    }

    @Test
    void aReleaseFreesTheKeyAndItsRedeliveryLeavesTheNextOwnerAlone() {
        Claim first = acquire(key(LASTING));
        assertThat(store().release(first)).isTrue();
        Claim second = acquire(key(LASTING));

        assertThat(store().release(first)).isFalse();
        assertThat(store().renew(first)).isFalse();
        assertThat(store().complete(first, RESULT)).isFalse();

        assertThat(existing(key(LASTING)).owner()).isEqualTo(second.owner());
    }

    @Test
    void aLateRenewalLeavesAFinishedRecordAlone() {
        Claim claim = acquire(key(LASTING));
        store().complete(claim, RESULT);

        assertThat(store().renew(claim.lapsed())).isFalse();

        assertThat(existing(key(LASTING)).result()).isEqualTo(RESULT);
    }

    @Test
    void aLapsedLeaseIsInDoubtUntilItsOwnerReturns() {
        Claim claim = acquire(key(new Claim.Times(SHORT, LONG, LONG)));
        eventually(() -> existing(key(LASTING)).state() == Found.State.IN_DOUBT);

        assertThat(store().renew(claim.by(claim.owner(), LASTING))).isTrue();
        assertThat(existing(key(LASTING)).state()).isEqualTo(Found.State.RUNNING);

        store().renew(claim.lapsed());
        assertThat(store().complete(claim, RESULT)).isTrue();
        assertThat(existing(key(LASTING)).result()).isEqualTo(RESULT);
    }

    @Test
    void keysInDoubtAreListedForTheirNamespace() {
        Claim lapsed = acquire(key(LASTING));
        store().renew(lapsed.lapsed());
        acquire(claim(random(), false, LASTING));

        List<Store.Doubt> doubts = store().inDoubt(namespace, 10);

        assertThat(doubts).hasSize(1);
        assertThat(doubts.get(0).claim().by(lapsed.owner(), LASTING)).isEqualTo(lapsed);
        assertThat(doubts.get(0).claim().owner()).isEqualTo(lapsed.owner());
        assertThat(doubts.get(0).claim().times().ttl()).isEqualTo(LONG);
        assertThat(store().inDoubt("another", 10)).isEmpty();
    }

    @Test
    void aKeyInDoubtIsFoundByItsIdAndOnlyWhileItIsInDoubt() {
        Claim claim = acquire(key(LASTING));
        assertThat(store().findInDoubt(namespace, id)).isEmpty();

        store().renew(claim.lapsed());
        assertThat(store().findInDoubt(namespace, id).map(doubt -> doubt.claim().owner()))
                .contains(claim.owner());
        assertThat(store().findInDoubt("another", id)).isEmpty();

        store().complete(claim, RESULT);
        assertThat(store().findInDoubt(namespace, id)).isEmpty();
    }

    @Test
    void unrelatedLeasesAreRenewedTogetherAndEachGetsItsOwnAnswer() {
        Claim lapsed = acquire(key(LASTING));
        store().renew(lapsed.lapsed());
        Claim brief = acquire(claim(random(), false, new Claim.Times(SHORT, LONG, LONG)));
        Claim done = acquire(claim(random(), false, LASTING));
        store().complete(done, RESULT);
        List<Claim> claims =
                List.of(key(LASTING), lapsed, claim(random(), false, LASTING), done, brief.by(brief.owner(), LASTING));

        assertThat(store().renewEach(claims, Duration.ofSeconds(30)))
                .containsExactly(LOST, RENEWED, LOST, LOST, RENEWED);

        assertThat(store().inDoubt(namespace, 10)).isEmpty();
        assertThat(existing(claim(done.id(), false, LASTING)).result()).isEqualTo(RESULT);
    }

    @Test
    void aRecordThatIsAbsentInDoubtOrDoneIsNotRunning() {
        assertThat(store().isRunning(id)).isFalse();
        Claim claim = acquire(key(LASTING));

        store().renew(claim.lapsed());
        assertThat(store().isRunning(id)).isFalse();

        store().complete(claim, RESULT);
        assertThat(store().isRunning(id)).isFalse();
    }

    @Test
    void onlyARecordInDoubtCanBeTakenOverAndOnlyByOne() {
        Claim first = acquire(key(LASTING));
        assertThat(store().takeOver(key(LASTING), first.owner())).isFalse();
        store().renew(first.lapsed());
        assertThat(store().takeOver(key(LASTING), first.owner() + 1)).isFalse();

        List<Boolean> won = Race.of(16, i -> store().takeOver(key(LASTING), first.owner()));

        assertThat(won).containsOnlyOnce(true);
        assertThat(store().complete(first, RESULT)).isFalse();
        assertThat(store().release(first)).isFalse();
        assertThat(existing(key(LASTING)).state()).isEqualTo(Found.State.RUNNING);
    }

    @Test
    void anExpiredRecordIsAbsentBeforeAnyPurge() {
        store().complete(acquire(key(new Claim.Times(LONG, LONG, SHORT))), RESULT);
        eventually(() -> store().claim(key(new Claim.Times(SHORT, 1, LONG))) == ACQUIRED);

        eventually(() -> store().claim(key(LASTING)) == ACQUIRED);

        assertThat(existing(key(LASTING)).result()).isEmpty();
    }

    @Test
    void aPurgeSparesLiveRecordsAndThoseKeptForEver() {
        store().complete(acquire(key(new Claim.Times(LONG, Claim.FOREVER, Claim.FOREVER))), RESULT);
        Claim inDoubt = acquire(claim(random(), false, LASTING));
        store().renew(inDoubt.lapsed());

        eventually(() -> !store().purge());

        assertThat(existing(key(LASTING)).result()).isEqualTo(RESULT);
        assertThat(existing(claim(inDoubt.id(), false, LASTING)).state()).isEqualTo(Found.State.IN_DOUBT);
    }

    @Test
    void aTokenMustBeIssuedAndIssuingItAgainDoesNotReviveIt() {
        assertThat(store().claim(token())).isEqualTo(NO_SUCH_TOKEN);
        assertThat(store().spend(token())).isEqualTo(NO_SUCH_TOKEN);
        store().issue(id, LONG);
        Claim spender = token();

        assertThat(store().spend(spender)).isEqualTo(ACQUIRED);
        assertThat(store().spend(spender)).isEqualTo(ACQUIRED);
        store().issue(id, LONG);

        assertThat(existing(token()).state()).isEqualTo(Found.State.DONE);
    }

    @Test
    void aReleasedTokenIsGoodAgainUntilItsFirstExpiry() throws InterruptedException {
        store().issue(id, 1500);
        assertThat(store().release(acquire(token()))).isTrue();
        Claim spender = token();
        assertThat(store().spend(spender)).isEqualTo(ACQUIRED);
        assertThat(store().release(spender)).isTrue();
        Claim last = acquire(token());

        letTimePass(Duration.ofMillis(1600));
        assertThat(existing(token()).state()).isEqualTo(Found.State.RUNNING);
        store().release(last);

        assertThat(store().claim(token())).isEqualTo(NO_SUCH_TOKEN);
    }

    @Test
    void manyClaimsAtOnceEachGetTheirOwnAnswer() throws InterruptedException {
        Digest caller = random();
        List<Claim> claims = LongStream.range(0, 40)
                .mapToObj(i -> claim(new Digest(i, id.low()), false, LASTING))
                .map(one -> new Claim(one.id(), one.owner(), one.content(), caller, false, false, LASTING, one.label()))
                .toList();
        store().complete(acquire(claim(claims.get(1).id(), false, LASTING)), RESULT);
        acquire(claim(claims.get(2).id(), false, LASTING));
        store().complete(acquire(claim(claims.get(3).id(), false, new Claim.Times(LONG, LONG, 1))), RESULT);
        letTimePass(TICK);

        List<Found> found = store().claimAll(claims);

        assertThat(((Found.Existing) found.get(1)).state()).isEqualTo(Found.State.DONE);
        assertThat(((Found.Existing) found.get(2)).state()).isEqualTo(Found.State.RUNNING);
        assertThat(found.subList(3, 40)).containsOnly(ACQUIRED);
        assertThat(store().renewAll(claims)).isFalse();
        assertThat(store().renewAll(claims.subList(3, 40))).isTrue();
        assertThat(store().completeAll(claims.subList(3, 40))).isTrue();
        assertThat(store().completeAll(claims)).isFalse();
        Found.Existing seen = existing(claim(claims.get(3).id(), false, LASTING));
        assertThat(List.of(seen.state(), seen.content(), seen.result().length))
                .containsExactly(Found.State.DONE, claims.get(3).content(), 0);
    }

    @Test
    void ofManyRacingClaimsOneWins() {
        for (int round = 0; round < 10; round++) {
            Digest fresh = random();
            assertThat(Race.of(16, i -> store().claim(claim(fresh, false, LASTING))))
                    .containsOnlyOnce(ACQUIRED);
        }
    }

    @Test
    void ofManyRacingClaimsOnAnExpiredRecordNoTwoWin() throws InterruptedException {
        store().complete(acquire(key(new Claim.Times(LONG, LONG, 1))), RESULT);
        letTimePass(TICK);

        List<Found> found = Race.of(16, i -> {
            Claim claim = key(LASTING);
            return await().pollInSameThread()
                    .pollDelay(Duration.ZERO)
                    .until(() -> store().claim(claim), seen -> seen != Found.Signal.BUSY);
        });

        assertThat(found).containsOnlyOnce(ACQUIRED);
    }

    @Test
    void ofManyRacingUsesOfATokenOneWins() {
        for (int round = 0; round < 10; round++) {
            Digest fresh = random();
            store().issue(fresh, LONG);
            List<Found> found = Race.of(16, i -> {
                Claim claim = claim(fresh, true, LASTING);
                return i % 2 == 0 ? store().claim(claim) : store().spend(claim);
            });
            assertThat(found).containsOnlyOnce(ACQUIRED).doesNotContain(NO_SUCH_TOKEN);
        }
    }

    private List<Boolean> sendTogether(List<Claim> claims) {
        List<CompletableFuture<Boolean>> sent = claims.stream()
                .map(claim -> Objects.requireNonNullElse(
                        store().sendCompletion(claim, resultOf(claim)), CompletableFuture.completedFuture(false)))
                .toList();
        return sent.stream()
                .map(answer -> answer.exceptionally(failure -> false)
                        .orTimeout(30, TimeUnit.SECONDS)
                        .join())
                .toList();
    }

    private static byte[] resultOf(Claim claim) {
        return claim.content().bytes();
    }

    private Claim key(Claim.Times times) {
        return claim(id, false, times);
    }

    private Claim token() {
        return claim(id, true, LASTING);
    }

    private Claim claim(Digest of, boolean token, Claim.Times times) {
        Label label = new Label(namespace, "POST /订单", "o'brien", "\0{k}\n" + "é".repeat(300));
        return new Claim(of, RANDOM.nextLong(), random(), random(), token, false, times, label);
    }

    private Claim acquire(Claim claim) {
        assertThat(store().claim(claim)).isEqualTo(ACQUIRED);
        return claim;
    }

    private Found.Existing existing(Claim claim) {
        return assertInstanceOf(Found.Existing.class, store().claim(claim));
    }

    private void eventually(Callable<Boolean> condition) {
        await().pollInSameThread().pollInterval(Duration.ofMillis(1)).until(() -> {
            letTimePass(TICK);
            return condition.call();
        });
    }

    private static Digest random() {
        return new Digest(RANDOM.nextLong(), RANDOM.nextLong());
    }
}
