package dev.idem.engine;

import dev.idem.store.Claim;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Where one try's claims go: into the method's transaction, which is begun for that, into the caller's, or into none. */
final class Seat {

    private static final Logger LOG = System.getLogger(Seat.class.getName());

    /** Null if the store cannot join one; then the transaction begins only once the key is claimed. */
    final @Nullable OwnTransaction transaction;

    final boolean joins;

    Seat(Engine engine, Store store, @Nullable Supplier<OwnTransaction> own) {
        this(engine, store, own, true);
    }

    Seat(Engine engine, Store store, @Nullable Supplier<OwnTransaction> own, boolean mayJoin) {
        if (!mayJoin || !(store instanceof TransactionalStore database)) {
            transaction = null;
            joins = false;
            return;
        }
        Object callers = database.currentTransaction();
        transaction = own == null ? null : own.get();
        Object current = transaction == null ? callers : database.currentTransaction();
        // A method whose own transaction is on another database commits without the caller's.
        joins = current != null
                && !engine.transactions.isOver()
                && (transaction == null || transaction.withinCallers() || !current.equals(callers));
    }

    Claim place(Claim claim) {
        return joins ? claim.inTransaction() : claim;
    }

    boolean isInCallers() {
        return joins && (transaction == null || transaction.withinCallers());
    }

    /** Ends the transaction of a try that does not run. */
    void leave(boolean replayed) {
        if (transaction != null) {
            leave(transaction, replayed);
        }
    }

    /** A replay commits, so that an attempt around this one sees what it would have seen the first time. */
    static void leave(OwnTransaction unused, boolean replayed) {
        try {
            if (replayed || unused.withinCallers()) {
                unused.commit();
            } else {
                unused.rollback();
            }
        } catch (RuntimeException e) {
            LOG.log(Level.DEBUG, "An unused transaction failed to end", e);
        }
    }
}
