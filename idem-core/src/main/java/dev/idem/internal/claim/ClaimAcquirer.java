package dev.idem.internal.claim;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.internal.runtime.OwnerIds;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Store;
import dev.idem.store.TransactionLostException;
import dev.idem.store.TransactionalStore;
import java.util.ArrayList;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Claims a key, a batch of keys, a lock or a token. Every claim that leads to work is made here.
 *
 * <p>Design note. An acquirer belongs to one call, and one thread at a time uses it. It first waits for its turn among
 * the calls in this JVM ({@link SingleFlight}), and then polls the store until it has its claims, an answer, or no time
 * left. The caller may put a transaction around each poll. Pauses, refusals and events therefore come between the polls,
 * so that a waiter holds no connection, and {@link Wait} sets their limits. A batch that finds one key in its way gives
 * back the others before it waits.
 */
public final class ClaimAcquirer {
    /** Where the claims of one poll are written. */
    public enum Placement {
        /** Under a lease. */
        NO_TRANSACTION,
        /** In a transaction that has just begun for the method, and holds nothing else yet. */
        NEW_TRANSACTION,
        CALLERS_TRANSACTION
    }

    /** The key that the last poll could not claim, and what it found there. */
    private record Obstacle(ClaimHandle.Key key, Found found, Placement placement) {}

    private final ClaimContext context;
    private final Store store;
    private final ClaimRequest request;
    private final boolean batch;
    private final Placeholders placeholders;
    private List<ClaimHandle.Key> keys = List.of();
    private SingleFlight.@Nullable Flight flight;
    private @Nullable Obstacle obstacle;
    private @Nullable ClaimHandle acquired;
    private @Nullable Wait wait;

    public ClaimAcquirer(ClaimContext context, Store store, ClaimRequest request) {
        this.context = context;
        this.store = store;
        this.request = request;
        this.batch = request.kind() == ClaimRequest.Kind.BATCH;
        this.placeholders =
                new Placeholders(context, store, request.claims().get(0).times());
    }

    /** Returns the placeholders of the latest poll. If that poll has made its claims, the attempt has to end them. */
    public Placeholders placeholders() {
        return placeholders;
    }

    /** Acquires a lock or spends a token, which are never replayed. Throws an {@link IdemException} if that is refused. */
    public ClaimHandle acquire(Placement placement) {
        pollUntilDecided(() -> poll(placement, null, claim -> null));
        return requireNonNull(acquired);
    }

    /**
     * Polls until the claims are made, or all keys of a batch turn out to be done. Throws an {@link IdemException} if the
     * call is refused.
     *
     * @param eachPoll calls {@link #poll} once, perhaps in a transaction, in which it then also runs the work
     * @return the stored result if the call is a repeat, or else null
     */
    public <E extends Throwable> byte @Nullable [] pollUntilDecided(Work<?, E> eachPoll) throws E {
        Wait wait = new Wait(context, store, request);
        this.wait = wait;
        acquired = null;
        try {
            byte[] stored = awaitTurn(wait);
            while (stored == null) {
                obstacle = null;
                chooseKeys();
                eachPoll.call();
                if (acquired != null) {
                    return null;
                }
                if (obstacle == null
                        || (obstacle.found instanceof Found.Existing record && record.state() == Found.State.DONE)) {
                    placeholders.end(false);
                }
                if (obstacle == null) {
                    return null;
                }
                stored = answerOrPause(obstacle, wait);
            }
            return stored;
        } catch (Throwable thrown) {
            if (acquired == null && thrown instanceof IdemException refusal) {
                noteObstacle(refusal);
            }
            if (acquired == null && flight != null) {
                // If the store is down, the waiters in this JVM are told so, and do not each wait for a timeout.
                flight.fail(thrown instanceof IdemException.StoreUnavailable down ? down : null);
            }
            throw thrown;
        } finally {
            wait.end();
        }
    }

    /**
     * Asks the store once. Returns null if nothing was claimed.
     *
     * @param earlierTry the claim of an earlier try of the same attempt, if its record is known to be there still. The
     *     poll then uses the same owner id, so that the retry does not meet that record as a duplicate.
     * @param foreseen gives the result that a success would store under a claim, if that is known beforehand
     */
    public @Nullable ClaimHandle poll(
            Placement placement, @Nullable Claim earlierTry, Function<Claim, byte @Nullable []> foreseen) {
        long owner = earlierTry != null ? earlierTry.owner() : OwnerIds.next();
        List<ClaimHandle.Key> wanted = new ArrayList<>(keys.size());
        for (ClaimHandle.Key key : keys) {
            Claim claim = key.claim();
            if (!batch || context.uncommitted().ofThisThread(store, claim.id()) == null) {
                wanted.add(new ClaimHandle.Key(key.index(), place(claim.by(owner, claim.times()), placement), false));
            }
        }
        try {
            if (request.kind() == ClaimRequest.Kind.RESUME) {
                acquired = resume(wanted.get(0), placement);
            } else {
                acquired = wanted.isEmpty() ? null : claimAllOrNone(wanted, placement, foreseen);
            }
            if (acquired != null) {
                // The work may run before pollUntilDecided returns, and must not count as waiting.
                requireNonNull(wait).end();
            }
            return acquired;
        } catch (RuntimeException e) {
            if (e instanceof TransactionLostException && placement != Placement.CALLERS_TRANSACTION) {
                // The transaction held nothing but this claim, so the next poll can simply have a new one.
                obstacle = new Obstacle(wanted.get(0), Found.Signal.BUSY, placement);
                return null;
            }
            RuntimeException failure = e instanceof TransactionLostException lost ? lost.reason() : e;
            if (placement != Placement.NO_TRANSACTION) {
                // The transaction may have lost its earlier writes, or hold claims that must not commit without work.
                ((TransactionalStore) store).forbidCommit(failure);
            }
            throw failure;
        }
    }

    /** Returns the index of the key that was in the way of the last poll. */
    public int blockedAt() {
        return obstacle == null ? 0 : obstacle.key.index();
    }

    /** A lock that is handed from one waiter to the next never looks free, though a call that waits for it gets its turn. */
    private void noteObstacle(IdemException refusal) {
        if (request.kind() != ClaimRequest.Kind.LOCK || request.waitFor().isZero()) {
            ClaimRequest.Journaling journaling = request.journaling();
            Claim claim = request.claims().get(blockedAt());
            context.obstacles().note(refusal, store, claim, journaling != null && journaling.hasSteps());
        }
    }

    /** Decides under which ids the next poll claims. It runs before any transaction that is begun for the poll. */
    private void chooseKeys() {
        List<Claim> claims = context.settings().holdsFormat1Keys(store)
                ? request.format1().choose(request.claims(), placeholders)
                : request.claims();
        keys = batch ? distinctInClaimOrder(claims) : List.of(new ClaimHandle.Key(0, claims.get(0), false));
        if (flight != null && !claims.get(0).id().equals(request.claims().get(0).id())) {
            // A result is encrypted for its record's id, so the waiters in this JVM have to find that record
            // themselves.
            flight.end(null);
            flight = null;
        }
    }

    /** Waits until no other call in this JVM deals with the key. Returns the stored result if that call had one. */
    private byte @Nullable [] awaitTurn(Wait wait) {
        Claim claim = request.claims().get(0);
        if (request.kind() == ClaimRequest.Kind.LOCK) {
            SingleFlight.Flight mine = context.flights().create(new RecordId(store, claim.id()), wait.since);
            if (mine.leadOrFindLeader() != null) {
                wait.until(nanos -> mine.leadInTurn(nanos, context.transactions()::releaseIdleConnections));
            }
            flight = mine;
            if (mine.followsFailure) {
                wait.untilStoreAnswers(claim.id());
            }
        }
        // A batch has no turn, since it would hold some keys while it waited for others. A retry still has its turn.
        if (request.kind() != ClaimRequest.Kind.KEY || flight != null) {
            return null;
        }
        byte[] stored = request.answer(claim, context.uncommitted().ofThisThread(store, claim.id()), context);
        boolean hasFollowed = false;
        while (stored == null && flight == null) {
            SingleFlight.Flight mine = context.flights()
                    .create(new RecordId(store, claim.id()), context.scheduler().nanoTime());
            SingleFlight.Flight leader = mine.leadOrFindLeader();
            if (leader == null) {
                flight = mine;
            } else {
                stored = follow(claim, leader, wait);
                hasFollowed = true;
            }
        }
        if (stored == null && hasFollowed) {
            wait.untilStoreAnswers(claim.id());
        }
        return stored;
    }

    /** Returns null when the leader has ended without an answer for this call. */
    private byte @Nullable [] follow(Claim claim, SingleFlight.Flight leader, Wait wait) {
        context.transactions().releaseIdleConnections();
        wait.untilAnswered(leader.since, leader::awaitFirstPoll);
        byte[] stored = request.answer(claim, leader.lastFound(), context);
        if (stored != null || leader.hasEnded()) {
            return stored;
        }
        wait.until(leader::awaitEnd);
        return request.answer(claim, leader.lastFound(), context);
    }

    /** Returns the stored result, or null after a pause, when another poll is to follow. */
    private byte @Nullable [] answerOrPause(Obstacle last, Wait wait) {
        Claim claim = last.key.claim();
        if (flight != null && request.isFinal(claim, last.found)) {
            // What the caller's transaction sees may be its own write, which can still roll back, so it is not shared.
            flight.end(last.placement == Placement.CALLERS_TRANSACTION ? null : last.found);
        } else if (flight != null) {
            flight.share(last.found);
        }
        byte[] stored = request.answer(claim, last.found, context);
        if (stored == null) {
            boolean holderSeen = !batch && last.found instanceof Found.Existing;
            context.transactions().releaseIdleConnections();
            // The read always comes first, so that no poll is sent to a store that hangs. It spares the poll only under
            // the call's own id: under one of storage format 1, a placeholder may have replaced the holder.
            boolean ownId =
                    claim.id().equals(request.claims().get(last.key.index()).id());
            do {
                wait.pause(holderSeen);
            } while (wait.isRunning(claim.id()) && ownId && holderSeen);
        }
        return stored;
    }

    private @Nullable ClaimHandle claimAllOrNone(
            List<ClaimHandle.Key> wanted, Placement placement, Function<Claim, byte @Nullable []> foreseen) {
        List<Claim> claims = ClaimHandle.claimsOf(wanted);
        long sentAt = context.scheduler().nanoTime();
        List<Found> found = context.send(store, claims, () -> switch (request.kind()) {
            case KEY -> List.of(claimKey(claims.get(0), placement, foreseen));
            case LOCK -> List.of(store.claim(claims.get(0)));
            case BATCH -> store.claimAll(claims);
            case SPEND -> List.of(store.spend(claims.get(0)));
            case RESUME -> throw new IllegalStateException("A resumption makes no record");
        });
        List<ClaimHandle.Key> held = new ArrayList<>(wanted.size());
        for (int i = 0; i < wanted.size(); i++) {
            if (found.get(i) == Found.Signal.ACQUIRED) {
                held.add(wanted.get(i));
            }
        }
        try {
            for (int i = 0; i < wanted.size() && obstacle == null; i++) {
                ClaimHandle.Key key = wanted.get(i);
                Found.Existing record = found.get(i) instanceof Found.Existing existing ? existing : null;
                if (record != null
                        && request.mayTakeOver(key.claim(), record)
                        && takeOver(key.claim(), record.owner())) {
                    held.add(new ClaimHandle.Key(key.index(), key.claim(), true));
                } else if (found.get(i) != Found.Signal.ACQUIRED
                        && !(batch && record != null && record.state() == Found.State.DONE)) {
                    obstacle = new Obstacle(key, found.get(i), placement);
                }
            }
        } catch (RuntimeException | Error e) {
            if (placement == Placement.NO_TRANSACTION && !held.isEmpty()) {
                new ClaimHandle(context, store, held, null, sentAt).giveBack();
            }
            throw e;
        }
        if (obstacle != null && !held.isEmpty()) {
            new ClaimHandle(context, store, held, null, sentAt).giveBack();
        }
        return obstacle != null || held.isEmpty() ? null : new ClaimHandle(context, store, held, flight, sentAt);
    }

    /**
     * Lets the store write the record as done with its claim, if the result is known beforehand. The work's own transaction then sees
     * it as done, so this needs the {@link SingleFlight}, which alone keeps a repeat from inside the work waiting.
     */
    private Found claimKey(Claim claim, Placement placement, Function<Claim, byte @Nullable []> foreseen) {
        byte[] result = placement == Placement.NEW_TRANSACTION && flight != null && !claim.token()
                ? foreseen.apply(claim)
                : null;
        return result == null ? store.claim(claim) : ((TransactionalStore) store).claimForeseeing(claim, result);
    }

    private @Nullable ClaimHandle resume(ClaimHandle.Key key, Placement placement) {
        long sentAt = context.scheduler().nanoTime();
        if (store.takeOver(key.claim(), request.claims().get(0).owner())) {
            return new ClaimHandle(context, store, List.of(new ClaimHandle.Key(0, key.claim(), true)), null, sentAt);
        }
        obstacle = new Obstacle(key, Found.Signal.BUSY, placement);
        return null;
    }

    private boolean takeOver(Claim claim, long previousOwner) {
        ClaimRequest.Journaling journaling = request.journaling();
        if (journaling != null) {
            journaling.requireResumable(claim);
        }
        return store.takeOver(claim, previousOwner);
    }

    /** A record that commits with the work's rows is never left unfinished, so it needs no journal. */
    private Claim place(Claim claim, Placement placement) {
        if (placement != Placement.NO_TRANSACTION) {
            return claim.with(null).inTransaction();
        }
        ClaimRequest.Journaling journaling = request.journaling();
        Claim leased = journaling == null ? claim : journaling.attachTo(claim);
        return request.freeUntilCommit() ? leased.untilFirstCommit() : leased;
    }

    /** All batches claim in the order of ids, so that no two each hold what the other needs next. Of equal keys, the first counts. */
    private static List<ClaimHandle.Key> distinctInClaimOrder(List<Claim> claims) {
        SortedMap<Digest, ClaimHandle.Key> distinct = new TreeMap<>();
        for (int i = 0; i < claims.size(); i++) {
            distinct.putIfAbsent(claims.get(i).id(), new ClaimHandle.Key(i, claims.get(i), false));
        }
        return List.copyOf(distinct.values());
    }
}
