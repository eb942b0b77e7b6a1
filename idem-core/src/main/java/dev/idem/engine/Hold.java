package dev.idem.engine;

import dev.idem.IdemException;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A claim that was granted, until its verdict is written: in its transaction, or alone under a lease. */
final class Hold {

    static final byte[] NO_RESULT = {};

    private static final Logger LOG = System.getLogger(Hold.class.getName());

    private final Engine engine;
    private final Store store;
    private final Claim claim;
    private final Turns.Turn turn;
    private final Leases.@Nullable Lease lease;

    Hold(Engine engine, Store store, Claim claim, Turns.Turn turn) {
        this.engine = engine;
        this.store = store;
        this.claim = claim;
        this.turn = turn;
        this.lease = claim.joined() ? null : engine.leases.hold(store, claim);
        turn.share(record(Found.State.RUNNING, NO_RESULT));
    }

    static @Nullable Object transactionOf(Store store) {
        return store instanceof TransactionalStore database ? database.currentTransaction() : null;
    }

    /** Makes a claim, and sees to it that one refused with a 503 does not stay behind. */
    static Found claim(Engine engine, Store store, Claim claim, Function<Claim, Found> write) {
        try {
            return write.apply(claim);
        } catch (IdemException.StoreUnavailable e) {
            if (!claim.joined()) {
                engine.backlog.releaseWhenItLands(store, claim);
            }
            throw e;
        }
    }

    Claim claim() {
        return claim;
    }

    /** Asks the store whether the claim still stands, and gives it a whole lease if so. */
    boolean confirm() {
        return store.renew(claim);
    }

    /** Writes into the record's transaction. If this throws, that transaction must not commit. */
    void writeJoined(Verdict verdict, byte[] result) {
        if (!write(claim, verdict, result)) {
            throw new IllegalStateException("The database has already given up the transaction of " + claim.label()
                    + ". The method probably caught an SQL error and went on.");
        }
    }

    /**
     * Writes outside any transaction. The work is over, so a failure is for the backlog and not for the caller. Returns
     * false if the claim turns out to have been lost.
     */
    boolean writeAlone(Verdict verdict, byte[] result) {
        if (lease != null) {
            lease.stop();
        }
        Claim alone = claim.joined() ? claim.by(engine.newOwner(), claim.times()) : claim;
        boolean stored = true;
        try {
            stored = settle(alone, verdict, result);
        } catch (RuntimeException e) {
            LOG.log(Level.WARNING, "The outcome of " + claim.label() + " is not stored yet; trying again", e);
            engine.backlog.add(() -> settle(alone, verdict, result));
        } finally {
            if (lease != null) {
                lease.drop();
            }
            end(stored && verdict == Verdict.KEEP ? result : null);
        }
        return stored;
    }

    private boolean settle(Claim alone, Verdict verdict, byte[] result) {
        if (verdict != Verdict.KEEP) {
            // A joined claim went with its transaction's rollback, which left the record as it was before.
            return claim.joined() || write(alone, verdict, result);
        }
        // The record may be gone, with a rollback or with the store's data. Making it anew stops a second run.
        boolean stored = (!claim.joined() && store.complete(alone, result))
                || (store.claim(alone) == Found.Signal.ACQUIRED && store.complete(alone, result));
        if (!stored && !claim.joined()) {
            LOG.log(Level.ERROR, () -> claim.label() + " finished after it had lost its claim; its result is dropped");
        }
        return stored;
    }

    private boolean write(Claim by, Verdict verdict, byte[] result) {
        return switch (verdict) {
            case KEEP -> store.complete(by, result);
            case FREE -> store.release(by);
            case DOUBT -> store.renew(by.lapsed());
        };
    }

    /** Lets a repeat in the same open transaction have the result, where it would otherwise wait for itself. */
    void keepForThisThread(byte[] result) {
        turn.keepForLeader(record(Found.State.DONE, result));
    }

    /** Lets the waiters in this JVM go on, with the result if it is final. */
    void end(byte @Nullable [] result) {
        turn.end(result == null ? null : record(Found.State.DONE, result));
    }

    private Found record(Found.State state, byte[] result) {
        return new Found.Existing(state, claim.owner(), claim.content(), claim.caller(), result);
    }
}
