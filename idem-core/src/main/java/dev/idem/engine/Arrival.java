package dev.idem.engine;

import dev.idem.IdemException;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One call from its arrival until it may run, has the stored result, or is refused. */
final class Arrival {

    // The leader may be waiting for the very connection that a follower holds.
    private static final long LOOK_GRACE = TimeUnit.SECONDS.toNanos(5);

    private final Engine engine;
    private final Store store;
    private final Call call;
    private final Claim claim;
    private final Patience patience;
    private final boolean mayJoin;

    Arrival(Engine engine, Store store, Call call, Claim claim, boolean mayJoin) {
        this.mayJoin = mayJoin;
        this.engine = engine;
        this.store = store;
        this.call = call;
        this.claim = claim;
        this.patience = new Patience(
                call.policy().reject() ? Duration.ZERO : call.policy().waitFor());
    }

    Admission admit() {
        try {
            Admission admission = null;
            while (admission == null) {
                Turns.Turn mine = engine.turns.create(claim.id());
                Turns.Turn other = mine.openOrFind();
                admission = other == null ? lead(mine) : follow(other);
            }
            return admission;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw inProgress();
        }
    }

    /** Returns null when the other turn has ended without an answer for this call. */
    private @Nullable Admission follow(Turns.Turn turn) throws InterruptedException {
        Admission replay = answer(turn.awaitLook(patience.left() + LOOK_GRACE));
        if (replay != null || turn.hasEnded()) {
            return replay;
        }
        if (!turn.awaitEnd(patience.left())) {
            throw inProgress();
        }
        return answer(turn.latest());
    }

    private Admission lead(Turns.Turn turn) throws InterruptedException {
        try {
            while (true) {
                Look look = new Look(turn);
                Admission admission = look.take();
                if (admission != null) {
                    return admission;
                }
                if (!patience.pause(look.holderSeen ? 0 : Patience.BUSY_GRACE)) {
                    throw inProgress();
                }
            }
        } catch (IdemException.StoreUnavailable e) {
            turn.fail(e);
            throw e;
        } catch (InterruptedException | RuntimeException | Error e) {
            turn.end(null);
            throw e;
        }
    }

    /** The table of what a repeat gets. Returns null if it has to wait or look again. */
    private @Nullable Admission answer(@Nullable Found found) {
        if (found == Found.Signal.NO_SUCH_TOKEN) {
            throw new IdemException.TokenInvalid();
        }
        if (!(found instanceof Found.Existing record)) {
            return null;
        }
        // Another caller must not learn even whether the content matches.
        boolean mine = record.caller().equals(claim.caller());
        if (mine && !record.content().equals(claim.content())) {
            throw new IdemException.KeyReused(call.operation());
        }
        return switch (record.state()) {
            case RUNNING -> null;
            case IN_DOUBT -> {
                if (!mayTakeOver(record)) {
                    engine.observers.happened(Observer.Event.IN_DOUBT, claim.label());
                    throw new IdemException.OutcomeUnknown(call.operation());
                }
                yield null;
            }
            case DONE -> {
                if (!mine || call.policy().reject() || record.result().length == 0) {
                    throw new IdemException.Duplicate(call.operation());
                }
                byte[] result = engine.settings().seal().open(claim, record.result());
                engine.observers.happened(Observer.Event.REPLAYED, claim.label());
                yield new Admission.Replay(result);
            }
        };
    }

    private boolean mayTakeOver(Found.Existing record) {
        return record.state() == Found.State.IN_DOUBT
                && call.policy().takesOver()
                && record.caller().equals(claim.caller())
                && record.content().equals(claim.content());
    }

    private IdemException inProgress() {
        return new IdemException.InProgress(call.operation());
    }

    /** One try at the store. It has a transaction of its own, so that no connection is held between tries. */
    private final class Look {

        private final Turns.Turn turn;

        private boolean holderSeen;

        Look(Turns.Turn turn) {
            this.turn = turn;
        }

        @Nullable
        Admission take() {
            Seat seat = new Seat(engine, store, call.transaction(), mayJoin);
            Admission admission = null;
            try {
                admission = take(seat);
                return admission;
            } finally {
                if (!(admission instanceof Execution)) {
                    seat.leave(admission != null);
                }
            }
        }

        private @Nullable Admission take(Seat seat) {
            Claim made = seat.place(claim);
            Found found = Hold.claim(engine, store, made, store::claim);
            boolean takenOver = found instanceof Found.Existing record
                    && mayTakeOver(record)
                    && store.takeOver(made, record.owner());
            if (takenOver || found == Found.Signal.ACQUIRED) {
                return new Execution(engine, call, new Hold(engine, store, made, turn), seat.transaction, takenOver);
            }
            boolean inCallers = seat.isInCallers();
            if (found == Found.Signal.TRANSACTION_LOST && inCallers) {
                throw inProgress();
            }
            holderSeen = found instanceof Found.Existing;
            boolean running = found instanceof Found.Existing record
                    ? record.state() == Found.State.RUNNING
                    : found != Found.Signal.NO_SUCH_TOKEN;
            if (running) {
                turn.share(found);
            } else if (!(found instanceof Found.Existing record && mayTakeOver(record))) {
                // What the caller's transaction sees may be its own write, which can still roll back.
                turn.end(inCallers ? null : found);
            }
            return answer(found);
        }
    }
}
