package dev.idem.test;

import static dev.idem.store.Found.Signal.ACQUIRED;
import static dev.idem.store.Found.Signal.NO_SUCH_TOKEN;
import static dev.idem.store.Journal.SAME_DUE;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Journal;
import dev.idem.store.JournalStore;
import dev.idem.store.JournalStore.Unfinished;
import dev.idem.store.Label;
import dev.idem.store.Store;
import dev.idem.store.Tally;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The tests that a {@link Store} with {@linkplain Store#journals journals} must pass, besides the {@link StoreContract}. */
public abstract class JournalContract {

    private static final long LONG = 600_000;
    private static final Duration TICK = Duration.ofMillis(20);
    private static final Claim.Times LASTING = new Claim.Times(LONG, Claim.FOREVER, LONG);
    private static final Random RANDOM = new Random();
    private static final String PAY = "POST /订单 'o' {k}";
    private static final String SHIP = "ship";
    private static final byte[] FIRST = {0, 1, -1, '\n', 0};
    private static final byte[] SECOND = {2};

    private String namespace = "";

    /** Returns the same store on every call. It may hold other records. */
    protected abstract Store store();

    /** Lets time pass on the store's clock, by sleeping. Override it if your test can move that clock. */
    protected void letTimePass(Duration time) throws InterruptedException {
        Thread.sleep(time.toMillis());
    }

    @BeforeEach
    void useAFreshNamespace() {
        namespace = UUID.randomUUID().toString();
        journals().prepare();
    }

    @Test
    void aClaimWritesItsJournalAndItsRedeliveryLeavesThatAlone() {
        Claim claim = acquire(withSteps(PAY, true, LONG));

        Unfinished found = find(claim);
        assertThat(found.running()).isTrue();
        assertThat(found.claim().by(claim.owner(), LASTING).with(null)).isEqualTo(claim.with(null));
        assertThat(found.claim().owner()).isEqualTo(claim.owner());
        assertThat(found.claim().times().ttl()).isEqualTo(LONG);
        assertThat(found.journal())
                .usingRecursiveComparison()
                .isEqualTo(new Journal(namespace, PAY, true, 0, false, SAME_DUE, FIRST));

        save(claim, false, SAME_DUE);
        assertThat(store().claim(claim)).isEqualTo(ACQUIRED);
        assertThat(find(claim).journal().bytes()).isEqualTo(SECOND);
    }

    @Test
    void aClaimThatMeetsARecordWritesNoJournal() {
        Claim first = acquire(withSteps(PAY, true, LONG));
        Claim plain = acquire(withRecovery().with(null));
        Journal other = journalOf(withSteps(SHIP, true, 0));

        Found.Existing seen = existing(repeatOf(first).with(other));
        existing(repeatOf(plain).with(other));

        assertThat(List.of(seen.state(), seen.owner(), seen.content(), seen.caller(), seen.result().length))
                .containsExactly(Found.State.RUNNING, first.owner(), first.content(), first.caller(), 0);
        assertThat(find(first).journal().operation()).isEqualTo(PAY);
        assertThat(journals().find(plain.id())).isNull();
        assertThat(journals().tallies(namespace)).map(Tally::name).containsExactly(PAY);
    }

    @Test
    void aJournalComesBackByteForByteAndListingsLeaveItOut() {
        Claim claim = lapse(acquire(withSteps(PAY, false, 0)));
        for (int size : new int[] {0, 1, 1 << 20}) {
            byte[] bytes = new byte[size];
            new Random(size).nextBytes(bytes);

            assertThat(journals().save(claim, find(claim).journal().next(false, SAME_DUE, bytes)))
                    .isTrue();

            assertThat(find(claim).journal().bytes()).isEqualTo(bytes);
        }
        assertThat(existing(repeatOf(claim)).state()).isEqualTo(Found.State.IN_DOUBT);
        assertThat(List.of(journals().pending(namespace, 9), journals().due(namespace, List.of(), 9)))
                .allSatisfy(listed -> assertThat(listed)
                        .map(
                                each -> each.journal().revision(),
                                each -> each.journal().bytes().length)
                        .containsExactly(tuple(3, 0)));
    }

    @Test
    void theLongestNamesAreKept() {
        String longest = "订".repeat(Label.MAX_LENGTH);
        namespace = Label.readable(namespace + longest);
        Claim claim = lapse(acquire(claim(
                new Label("steps:" + namespace, longest, longest, longest),
                false,
                new Journal(namespace, longest, true, 0, false, 0, FIRST))));

        assertThat(journals().due(namespace, List.of(longest), 9))
                .map(each -> each.claim().label(), each -> each.journal().operation())
                .containsExactly(tuple(claim.label(), longest));
        assertThat(store().complete(claim, FIRST)).isTrue();
    }

    @Test
    void aSaveNeedsTheOwnerAndTheNextRevisionButNoLease() {
        Claim claim = acquire(withSteps(PAY, true, LONG));
        Journal next = journalOf(claim).next(false, SAME_DUE, SECOND);

        assertThat(journals().save(repeatOf(claim), next)).isFalse();
        assertThat(journals().save(claim, next.next(false, 0, SECOND))).isFalse();
        assertThat(journals().save(claim, next)).isTrue();
        assertThat(journals().save(claim, journalOf(claim).next(true, 0, FIRST)))
                .isFalse();
        assertThat(find(claim).running()).isTrue();

        lapse(claim);
        assertThat(journals().save(claim, next.next(false, SAME_DUE, FIRST))).isTrue();
        assertThat(find(claim).running()).isFalse();
        assertThat(find(claim).journal().revision()).isEqualTo(2);
    }

    @Test
    void ofManyRacingSavesOneWinsEvenIfAllAreEqual() {
        Claim claim = lapse(acquire(withSteps(PAY, true, LONG)));
        for (long dueIn : new long[] {SAME_DUE, LONG, 0}) {
            Journal next = find(claim).journal().next(false, dueIn, SECOND);

            assertThat(Race.of(8, i -> journals().save(claim, next))).containsOnlyOnce(true);
        }
        assertThat(due(PAY)).containsExactly(claim.id());
        assertThat(journals().tallies(namespace)).map(Tally::pending).containsExactly(1L);
    }

    @Test
    void ofManyRacingClaimsOneWinsAndTheJournalIsItsOwn() {
        Claim key = withSteps(PAY, true, LONG);
        List<Claim> claims = Stream.iterate(0, i -> i < 8, i -> i + 1)
                .map(i -> repeatOf(key).with(journalOf(withSteps("operation " + i, true, LONG))))
                .toList();

        List<Found> found = Race.of(8, i -> store().claim(claims.get(i)));

        assertThat(found).containsOnlyOnce(ACQUIRED);
        assertThat(journals().pending(namespace, 9))
                .map(each -> each.journal().operation())
                .containsExactly("operation " + found.indexOf(ACQUIRED));
    }

    @Test
    void oneTakeOverWinsAndTakesTheJournalAlongUnchanged() throws InterruptedException {
        Claim first = acquire(withSteps(PAY, true, LONG));
        save(first, false, 0);
        assertThat(store().takeOver(repeatOf(first), first.owner())).isFalse();
        Unfinished before = find(lapse(first));
        letTimePass(TICK);
        List<Claim> claims = Stream.generate(() -> repeatOf(first)).limit(8).toList();

        List<Boolean> won = Race.of(8, i -> store().takeOver(claims.get(i), first.owner()));

        assertThat(won).containsOnlyOnce(true);
        Claim second = claims.get(won.indexOf(true));
        Unfinished after = find(second);
        assertThat(after.claim().owner()).isEqualTo(second.owner());
        assertThat(after.journal()).usingRecursiveComparison().isEqualTo(before.journal());
        assertThat(after.due()).isEqualTo(before.due());
        assertThat(after.ageMillis()).isGreaterThan(before.ageMillis());
        assertThat(journals().save(first, after.journal().next(true, 0, FIRST))).isFalse();
        assertThat(store().complete(first, FIRST)).isFalse();
        assertThat(store().release(first)).isFalse();
        assertThat(due(PAY)).isEmpty();

        save(lapse(second), false, SAME_DUE);
        assertThat(due(PAY)).containsExactly(first.id());
    }

    @Test
    void aTakeOverGivesItsJournalToARecordThatHasNone() {
        Claim claim = withRecovery();
        Claim plain = lapse(acquire(repeatOf(claim).with(null)));
        assertThat(journals().save(plain, journalOf(claim).next(false, 0, SECOND)))
                .isFalse();

        assertThat(store().takeOver(claim, plain.owner())).isTrue();

        assertThat(find(claim).journal().bytes()).isEqualTo(FIRST);
        lapse(claim);
        assertThat(due(PAY)).containsExactly(claim.id());
    }

    @Test
    void aCompletionOrAReleaseEndsTheJournalAndTheNextRecordBeginsAnew() {
        Claim done = acquire(withSteps(PAY, true, 0));
        Claim released = acquire(withSteps(PAY, true, 0));
        Journal next = save(released, true, 0).next(false, 0, SECOND);

        assertThat(store().complete(done, FIRST)).isTrue();
        assertThat(store().complete(done, FIRST)).isTrue();
        assertThat(store().release(released)).isTrue();

        assertThat(existing(repeatOf(done)).result()).isEqualTo(FIRST);
        assertThat(journals().save(done, journalOf(done).next(false, 0, SECOND)))
                .isFalse();
        assertThat(journals().save(released, next)).isFalse();
        assertNothingIsLeftOf(done, released);

        Claim again = acquire(repeatOf(released));
        assertThat(store().release(released)).isFalse();
        assertThat(find(again).journal().revision()).isZero();
        assertThat(ids(journals().pending(namespace, 9))).containsExactly(again.id());
    }

    @Test
    void aTokenKeepsAJournalAndIsGoodAgainOnceReleased() {
        Claim key = withSteps(PAY, false, 0);
        Claim first = claim(key.label(), true, journalOf(key));
        assertThat(store().claim(first)).isEqualTo(NO_SUCH_TOKEN);
        assertNothingIsLeftOf(first);
        store().issue(first.id(), LONG);
        save(acquire(first), false, SAME_DUE);
        lapse(first);

        assertThat(store().takeOver(repeatOf(first), first.owner())).isTrue();
        assertThat(find(first).journal().bytes()).isEqualTo(SECOND);
        assertThat(store().release(find(first).claim())).isTrue();

        assertNothingIsLeftOf(first);
        assertThat(find(acquire(repeatOf(first))).journal().bytes()).isEqualTo(FIRST);
    }

    @Test
    void aLeaseWithAJournalIsRenewedLikeAnyOther() {
        Claim claim = lapse(acquire(withSteps(PAY, true, 0)));
        assertThat(store().isRunning(claim.id())).isFalse();

        assertThat(store().renewEach(List.of(claim, repeatOf(claim)), Duration.ofSeconds(30)))
                .containsExactly(Store.Renewal.RENEWED, Store.Renewal.LOST);

        assertThat(find(claim).running()).isTrue();
        assertThat(find(claim).journal().bytes()).isEqualTo(FIRST);
    }

    @Test
    void onlyARecordWithoutStepsIsAKeyInDoubtOnceItsLeaseHasLapsedAndAnOperatorCanSettleIt() {
        Claim steps = lapse(acquire(withSteps(PAY, true, LONG)));
        Claim recovered = lapse(acquire(withRecovery()));

        assertThat(store().findInDoubt(namespace, steps.id())).isEmpty();
        assertThat(store().inDoubt(namespace, 9))
                .map(doubt -> doubt.claim().label())
                .containsExactly(recovered.label());

        Claim operator = repeatOf(
                store().findInDoubt(namespace, recovered.id()).orElseThrow().claim());
        assertThat(store().takeOver(operator, recovered.owner())).isTrue();
        assertThat(store().complete(operator, new byte[0])).isTrue();
        assertThat(journals().find(recovered.id())).isNull();
        assertThat(ids(journals().pending(namespace, 9))).containsExactly(steps.id());
    }

    @Test
    void aJournalIsDueOnlyPastItsTimeAndItsLeaseAndToThoseWhoCanDealWithIt() {
        Claim pay = lapse(acquire(withSteps(PAY, true, 0)));
        Claim ship = lapse(acquire(withSteps(SHIP, true, 0)));
        Claim byRepeat = lapse(acquire(withSteps(SHIP, false, 0)));
        lapse(acquire(withSteps(PAY, true, LONG)));
        lapse(acquire(withSteps(PAY, true, Claim.FOREVER)));
        save(lapse(acquire(withSteps(PAY, true, 0))), true, 0);
        Claim running = acquire(withSteps(PAY, true, 0));

        assertThat(due()).containsExactly(byRepeat.id());
        assertThat(due(PAY)).containsExactlyInAnyOrder(pay.id(), byRepeat.id());
        assertThat(due(PAY, SHIP)).containsExactlyInAnyOrder(pay.id(), ship.id(), byRepeat.id());
        assertThat(journals().due(namespace, List.of(PAY, SHIP), 2)).hasSize(2);
        assertThat(journals().due(namespace + "2", List.of(PAY), 9)).isEmpty();

        lapse(running);
        assertThat(due(PAY)).contains(running.id());
    }

    @Test
    void journalsThatAreStillRunningHideNoneThatIsDue() throws InterruptedException {
        Race.of(
                4,
                i -> Stream.generate(() -> acquire(withSteps(PAY, true, 0)))
                        .limit(5)
                        .toList());
        letTimePass(TICK);
        Claim left = lapse(acquire(withSteps(PAY, true, 0)));

        assertThat(ids(journals().due(namespace, List.of(PAY), 1))).containsExactly(left.id());
    }

    @Test
    void aSaveMovesTheDueTimeOrLeavesItAndLiftsADoubt() throws InterruptedException {
        Claim claim = lapse(acquire(withSteps(PAY, true, 0)));
        save(claim, false, LONG);
        Instant later = find(claim).due();
        save(claim, false, SAME_DUE);
        assertThat(find(claim).due()).isEqualTo(later);
        assertThat(due(PAY)).isEmpty();

        save(claim, false, TICK.toMillis() / 2);
        letTimePass(TICK);
        assertThat(due(PAY)).containsExactly(claim.id());

        save(claim, true, 0);
        assertThat(due(PAY)).isEmpty();
        save(claim, false, SAME_DUE);
        assertThat(due(PAY)).containsExactly(claim.id());
        assertThat(journals().inDoubt(namespace, 9)).isEmpty();
    }

    @Test
    void listingsAreInTheirOrderAndTalliesCountEachOperation() throws InterruptedException {
        List<Claim> claims = List.of(
                withSteps(PAY, true, LONG),
                withSteps(SHIP, false, LONG),
                withSteps(PAY, true, 0),
                withSteps(SHIP, true, LONG),
                withSteps(PAY, false, LONG));
        for (Claim claim : claims) {
            acquire(claim);
            letTimePass(TICK);
        }
        List<Digest> ids = claims.stream().map(Claim::id).toList();
        save(claims.get(3), true, 0);
        letTimePass(TICK);
        save(claims.get(0), true, 0);
        save(claims.get(1), false, 0);
        long oldest = find(claims.get(0)).ageMillis();

        assertThat(ids(journals().inDoubt(namespace, 9))).containsExactly(ids.get(0), ids.get(3));
        assertThat(ids(journals().inDoubt(namespace, 1))).containsExactly(ids.get(0));
        assertThat(ids(journals().pending(namespace, Integer.MAX_VALUE)))
                .containsExactly(ids.get(1), ids.get(2), ids.get(4));
        assertThat(ids(journals().pending(namespace, 2))).containsExactly(ids.get(1), ids.get(2));
        assertThat(journals().tallies(namespace))
                .map(Tally::name, Tally::pending, Tally::parked)
                .containsExactlyInAnyOrder(tuple(PAY, 2L, 1L), tuple(SHIP, 1L, 1L));
        assertThat(oldest).isGreaterThanOrEqualTo(5 * TICK.toMillis());
        assertThat(journals().tallies(namespace))
                .filteredOn(tally -> tally.name().equals(PAY))
                .allMatch(tally -> tally.oldestMillis() >= oldest && tally.oldestMillis() < LONG);
        assertThat(journals().tallies(namespace + "2")).isEmpty();
    }

    @Test
    void aJournalExpiresWithItsRecord() throws InterruptedException {
        Claim claim = acquire(withRecovery());
        save(claim, false, 0);
        store().renew(claim.by(claim.owner(), new Claim.Times(0, 1, LONG)));
        letTimePass(TICK);

        assertThat(due(PAY)).isEmpty();
        assertThat(journals().find(claim.id())).isNull();
        assertThat(find(acquire(repeatOf(claim))).journal().bytes()).isEqualTo(FIRST);
    }

    private JournalStore journals() {
        return requireNonNull(store().journals(), "The store keeps no journals");
    }

    /** Returns a claim as the engine makes it for an operation with steps. */
    private Claim withSteps(String operation, boolean resumable, long dueIn) {
        return claim(
                new Label("steps:" + namespace, operation, "o'brien", "é"),
                false,
                new Journal(namespace, operation, resumable, 0, false, dueIn, FIRST));
    }

    /** Returns a claim as the engine makes it for a method that has no steps, and is recovered with no client. */
    private Claim withRecovery() {
        return claim(new Label(namespace, PAY, "o'brien", "é"), false, journalOf(withSteps(PAY, true, 0)));
    }

    private static Claim claim(Label label, boolean token, Journal journal) {
        return new Claim(random(), RANDOM.nextLong(), random(), random(), token, false, LASTING, label).with(journal);
    }

    private static Claim repeatOf(Claim claim) {
        return claim.by(RANDOM.nextLong(), LASTING);
    }

    private Claim acquire(Claim claim) {
        assertThat(store().claim(claim)).isEqualTo(ACQUIRED);
        return claim;
    }

    private Claim lapse(Claim claim) {
        assertThat(store().renew(claim.lapsed())).isTrue();
        return claim;
    }

    private Journal save(Claim claim, boolean inDoubt, long dueIn) {
        Journal next = find(claim).journal().next(inDoubt, dueIn, SECOND);
        assertThat(journals().save(claim, next)).isTrue();
        return next;
    }

    private Found.Existing existing(Claim claim) {
        return assertInstanceOf(Found.Existing.class, store().claim(claim));
    }

    private Unfinished find(Claim claim) {
        return assertInstanceOf(Unfinished.class, journals().find(claim.id()));
    }

    private List<Digest> due(String... operations) {
        return ids(journals().due(namespace, List.of(operations), 99));
    }

    private void assertNothingIsLeftOf(Claim... claims) {
        assertThat(claims).allMatch(claim -> journals().find(claim.id()) == null);
        assertThat(due(PAY)).isEmpty();
        assertThat(journals().inDoubt(namespace, 9)).isEmpty();
        assertThat(journals().pending(namespace, 9)).isEmpty();
        assertThat(journals().tallies(namespace)).isEmpty();
    }

    private static Journal journalOf(Claim claim) {
        return requireNonNull(claim.journal());
    }

    private static List<Digest> ids(List<Unfinished> listed) {
        return listed.stream().map(each -> each.claim().id()).toList();
    }

    private static Digest random() {
        return new Digest(RANDOM.nextLong(), RANDOM.nextLong());
    }
}
