package dev.idem.engine;

import static java.util.Objects.requireNonNull;

import java.sql.SQLException;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** What is known of an attempt's effect, and the verdict that follows. */
final class Evidence {

    /** How far the application's code got. */
    enum Reached {
        /** The work was never started. */
        NOTHING,
        /** The key was in doubt and nothing has been learnt, or the work has not ended yet. */
        NO_ANSWER,
        THREW,
        RETURNED,
        /** It returned a result that the application does not want kept. */
        RETURNED_UNWANTED
    }

    private final Call call;
    Reached reached;

    @Nullable
    Throwable failure;

    /** Whether the failure was answered as the client's fault. */
    boolean clientError;

    /** Whether the method has a read-write transaction of its own. */
    boolean transactional;

    /** The end of the transaction that the method ran in, its own or its caller's. */
    Fate enclosing = Fate.NONE;

    /** Whether part of the work ran where its transactions were not seen, so that no rollback undid all of it. */
    boolean elsewhere;

    private Fate inner = Fate.NONE;
    private int unknownCommits;

    Evidence(Call call, Reached reached) {
        this.call = call;
        this.reached = reached;
    }

    /** Notes the end of a transaction that began during the attempt. */
    void saw(Fate fate) {
        if (fate == Fate.UNKNOWN) {
            unknownCommits++;
        } else {
            inner = inner.and(fate);
        }
    }

    boolean sawInnerCommit() {
        return inner == Fate.COMMITTED || unknownCommits > 0;
    }

    void forgetTransactions() {
        enclosing = Fate.NONE;
        inner = Fate.NONE;
        unknownCommits = 0;
    }

    /** Returns the verdict if a transaction that is still open goes on to commit. */
    Verdict verdictIfCommitted() {
        Fate known = enclosing;
        enclosing = known == Fate.NONE ? Fate.COMMITTED : known;
        Verdict verdict = verdict();
        enclosing = known;
        return verdict;
    }

    Verdict verdict() {
        return switch (reached) {
            case NOTHING, RETURNED_UNWANTED -> Verdict.FREE;
            case NO_ANSWER -> Verdict.DOUBT;
            case RETURNED -> afterReturn();
            case THREW -> afterThrow(requireNonNull(failure));
        };
    }

    boolean partialWorkStands() {
        Fate fate = failure == null ? Fate.UNKNOWN : fateAfter(failure);
        return fate == Fate.NONE || fate == Fate.COMMITTED;
    }

    private Verdict afterReturn() {
        return switch (enclosing) {
            case NONE, COMMITTED -> Verdict.KEEP;
            case UNKNOWN -> Verdict.DOUBT;
            // Without a transaction of its own, the method may have committed one part and lost another.
            case ROLLED_BACK -> !elsewhere && (transactional || !sawInnerCommit()) ? Verdict.FREE : Verdict.DOUBT;
        };
    }

    private Verdict afterThrow(Throwable thrown) {
        Verdict rule = call.policy().ruleFor(thrown);
        if (rule != null) {
            return rule;
        }
        boolean byClient = call.kind().chosenByClient();
        return switch (fateAfter(thrown)) {
            case ROLLED_BACK -> Verdict.FREE;
            case UNKNOWN -> Verdict.DOUBT;
            case COMMITTED -> byClient ? Verdict.KEEP : Verdict.DOUBT;
            case NONE -> byClient ? Verdict.KEEP : clientError ? Verdict.FREE : Verdict.DOUBT;
        };
    }

    private Fate fateAfter(Throwable thrown) {
        Fate seen = fateSeenAfter(thrown);
        return elsewhere && seen == Fate.ROLLED_BACK ? Fate.NONE : seen;
    }

    private Fate fateSeenAfter(Throwable thrown) {
        // These SQL states are the database's own word that it refused a commit. 40003 is "completion unknown".
        boolean refused = hasSqlError(thrown, e -> {
            String state = String.valueOf(e.getSQLState());
            return state.startsWith("23") || (state.startsWith("40") && !state.equals("40003"));
        });
        if (transactional) {
            return enclosing == Fate.UNKNOWN && refused ? Fate.ROLLED_BACK : enclosing;
        }
        Fate seen = inner.and(enclosing);
        if (unknownCommits == 0) {
            return seen;
        }
        return seen.and(unknownCommits == 1 && refused ? Fate.ROLLED_BACK : Fate.UNKNOWN);
    }

    /** 23505 is the standard's state. MySQL and MariaDB say 23000 for every constraint, and 1062 for this one. */
    static boolean violatesUniqueIndex(Throwable thrown) {
        return hasSqlError(
                thrown,
                e -> "23505".equals(e.getSQLState()) || ("23000".equals(e.getSQLState()) && e.getErrorCode() == 1062));
    }

    private static boolean hasSqlError(Throwable thrown, Predicate<SQLException> test) {
        return Causes.of(thrown, SQLException.class).anyMatch(test);
    }
}
