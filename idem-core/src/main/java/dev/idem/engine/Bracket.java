package dev.idem.engine;

import dev.idem.store.Claim;
import dev.idem.store.Label;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import org.jspecify.annotations.Nullable;

/** The method's own transaction during one attempt. It tells the evidence how that ends. */
final class Bracket {
    private static final Logger LOG = System.getLogger(Bracket.class.getName());

    private final Evidence evidence;
    private final Label label;
    private final Runnable requireClaim;

    /** Null unless it is open. */
    @Nullable
    OwnTransaction open;

    /** Whether the claim is an uncommitted write that is still to be committed. */
    boolean joined;

    Bracket(@Nullable OwnTransaction open, Claim claim, Evidence evidence, Runnable requireClaim) {
        this.open = open;
        this.joined = claim.joined();
        this.label = claim.label();
        this.evidence = evidence;
        this.requireClaim = requireClaim;
    }

    /** Commits, unless the record still needs the transaction. */
    void afterReturn() {
        OwnTransaction own = open;
        if (own == null) {
            return;
        }
        if (!joined || own.isRollbackOnly()) {
            commit();
        } else if (!own.withinCallers()) {
            // The stored result must show what a flush assigns, such as a version.
            orRollBack(own::flush);
        }
    }

    void afterThrow(Throwable thrown) {
        OwnTransaction own = open;
        if (own != null && (own.rollsBackOn(thrown) || own.isRollbackOnly())) {
            rollback();
        } else if (!joined) {
            commit();
        }
    }

    void commit() {
        OwnTransaction own = open;
        if (own == null) {
            return;
        }
        boolean doomed = own.isRollbackOnly();
        if (own.writes() && !own.withinCallers() && !doomed) {
            orRollBack(requireClaim);
        }
        open = null;
        joined &= !doomed;
        try {
            own.commit();
        } finally {
            if (own.writes() && (doomed || !own.withinCallers())) {
                evidence.enclosing = doomed ? Fate.ROLLED_BACK : own.fate();
            }
        }
    }

    void rollback() {
        OwnTransaction own = open;
        if (own == null) {
            return;
        }
        open = null;
        joined &= !own.writes();
        if (own.writes()) {
            evidence.enclosing = Fate.ROLLED_BACK;
        }
        try {
            own.rollback();
        } catch (RuntimeException e) {
            // No commit was sent, so the database will drop the writes. The first failure is the one to report.
            LOG.log(Level.WARNING, "The rollback of " + label + " failed", e);
        }
    }

    /** Only a recovery leaves the transaction of a leased claim open, and that wrote nothing. */
    void leaveUnused() {
        OwnTransaction unused = open;
        if (unused != null) {
            open = null;
            Seat.leave(unused, true);
        }
    }

    private void orRollBack(Runnable step) {
        try {
            step.run();
        } catch (RuntimeException e) {
            rollback();
            throw e;
        }
    }
}
