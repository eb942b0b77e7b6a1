package dev.idem.engine;

import dev.idem.IdemException;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A claim that was granted, until its verdict is written: in its transaction, or alone under a lease. */
final class Hold implements Held {

    static final byte[] NO_RESULT = {};

    private static final Logger LOG = System.getLogger(Hold.class.getName());

    private final Engine engine;
    private final Store store;
    private final Claim claim;
    private final Turns.@Nullable Turn turn;
    private final Leases.@Nullable Lease lease;

    Hold(Engine engine, Store store, Claim claim, Turns.@Nullable Turn turn) {
        this.engine = engine;
        this.store = store;
        this.claim = claim;
        this.turn = turn;
        this.lease = claim.joined() ? null : engine.leases.hold(store, claim);
        if (turn != null) {
            turn.share(record(Found.State.RUNNING, NO_RESULT));
        }
    }

    /** Makes claims, and sees to it that those refused with a 503 do not stay behind. */
    static <T> T claim(Engine engine, Store store, List<Claim> claims, Supplier<T> write) {
        try {
            return engine.observers.timed(store, "claim", write);
        } catch (IdemException.StoreUnavailable e) {
            claims.stream()
                    .filter(claim -> !claim.joined())
                    .forEach(claim -> engine.backlog.releaseWhenItLands(store, claim));
            throw e;
        }
    }

    static Found claim(Engine engine, Store store, Claim claim, Function<Claim, Found> write) {
        return claim(engine, store, List.of(claim), () -> write.apply(claim));
    }

    @Override
    public Claim claim() {
        return claim;
    }

    @Override
    public boolean confirm() {
        return store.renew(claim);
    }

    @Override
    public void writeJoined(Verdict verdict, byte[] result) {
        if (!engine.observers.timed(store, "finish", () -> write(claim, verdict, result))) {
            throw new IllegalStateException("The database has already given up the transaction of " + claim.label()
                    + ". The method probably caught an SQL error and went on.");
        }
    }

    @Override
    public boolean writeAlone(Verdict verdict, byte[] result) {
        return !Boolean.FALSE.equals(writeAlone(verdict, result, true));
    }

    /** Writes one of a batch, or leaves it to the backlog at once. Returns whether the store answered. */
    boolean writeOrPutOff(Verdict verdict, boolean tryNow) {
        return writeAlone(verdict, NO_RESULT, tryNow) != null;
    }

    /** Returns whether the claim was still held, or null if the write is in the backlog. */
    private @Nullable Boolean writeAlone(Verdict verdict, byte[] result, boolean tryNow) {
        stopRenewing();
        Claim alone = claim.joined() ? claim.by(engine.newOwner(), claim.times()) : claim;
        Boolean held = null;
        try {
            held = tryNow ? engine.observers.timed(store, "finish", () -> settle(alone, verdict, result)) : null;
            if (lease != null && Boolean.FALSE.equals(held)) {
                lease.lost();
            }
        } catch (RuntimeException e) {
            LOG.log(Level.WARNING, "The outcome of " + claim.label() + " is not stored yet; trying again", e);
        } finally {
            if (held == null) {
                engine.backlog.add(() -> settle(alone, verdict, result));
            }
            end(verdict == Verdict.KEEP && !Boolean.FALSE.equals(held) ? result : null);
        }
        return held;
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

    @Override
    public void keepForThisThread(byte[] result) {
        if (turn != null) {
            turn.keepForLeader(record(Found.State.DONE, result));
        }
    }

    @Override
    public void end(byte @Nullable [] result) {
        if (lease != null) {
            lease.drop();
        }
        if (turn != null) {
            turn.end(result == null ? null : record(Found.State.DONE, result));
        }
    }

    void stopRenewing() {
        if (lease != null) {
            lease.stop();
        }
    }

    private Found record(Found.State state, byte[] result) {
        return new Found.Existing(state, claim.owner(), claim.content(), claim.caller(), result);
    }
}
