package dev.idem.jdbc;

import dev.idem.internal.support.Futures;
import dev.idem.jdbc.internal.Dialect;
import dev.idem.jdbc.internal.RecordSql;
import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.jdbc.internal.connection.Background;
import dev.idem.jdbc.internal.driver.TransactionMark;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Writes a record as done with its claim, if its result is known beforehand, so that its transaction needs no second statement.
 *
 * <p>Design note. The second statement also proves that the transaction still has the record. Here a {@link TransactionMark} does
 * that, and wherever the mark is gone or cannot be seen, the statement is sent.
 *
 * <p>Work that commits the connection itself would show its record as done too soon. So an operation gets the single statement
 * only after one of its calls has kept its transaction to the end, and never again once a call has not. If such a call fails, its
 * record is made a running one again. A {@link Watch} belongs to the thread of its transaction.
 */
final class EarlyCompletions {

    private static final Logger LOG = System.getLogger(EarlyCompletions.class.getName());

    /** A caller whose transaction has failed with its database is not kept waiting for that to return. */
    private static final int REOPEN_WAIT_SECONDS = 2;

    private record Hold(Digest id, long owner) {
        Hold(Claim claim) {
            this(claim.id(), claim.owner());
        }
    }

    private final Database database;
    private final Dialect dialect;
    private final ClaimStatements claimStatements;
    private final Map<Hold, Watch> watches = new ConcurrentHashMap<>();

    /** For each operation that has been watched, whether all of its calls have kept their transactions. */
    private final Map<String, Boolean> keepsItsTransaction = new ConcurrentHashMap<>();

    EarlyCompletions(Database database, ClaimStatements claimStatements) {
        this.database = database;
        this.dialect = database.dialect;
        this.claimStatements = claimStatements;
    }

    Found claim(Claim claim, byte[] result) {
        Boolean trusted = keepsItsTransaction.get(claim.label().operation());
        if (dialect.earlyCompletionMillis(claim) == 0
                || Boolean.FALSE.equals(trusted)
                || !TransactionSynchronizationManager.isSynchronizationActive()) {
            return claimStatements.claim(claim);
        }
        Connection connection = database.run(true, on -> on);
        if (TransactionMark.of(connection) != TransactionMark.CLEAR) {
            return claimStatements.claim(claim);
        }
        Watch watch = new Watch(claim, connection, result, trusted != null);
        Found found = claimStatements.acquire(
                claim,
                trusted == null ? RecordSql.CLAIM_AND_MARK : RecordSql.CLAIM_AS_DONE,
                dialect.parameters(claim).with("result", result));
        // Only that first statement sets the mark, and only if it has written its row.
        if (watch.isMarked()) {
            watches.put(new Hold(claim), watch);
            TransactionSynchronizationManager.registerSynchronization(watch);
        }
        return found;
    }

    /** Returns true if the claim's transaction holds the record as this completion would leave it. */
    boolean confirm(Claim claim, byte[] result) {
        Watch watch = watches.get(new Hold(claim));
        return watch != null && watch.confirm(result);
    }

    /** Notes that a statement in the claim's transaction has found and changed its record. */
    void noteWrite(Claim claim) {
        Watch watch = watches.get(new Hold(claim));
        if (watch != null) {
            watch.noteWrite();
        }
    }

    private final class Watch implements TransactionSynchronization {
        private final Claim claim;
        private final Connection connection;
        private final byte[] foreseen;
        private final long sentAt = System.nanoTime();

        /** Whether the record is done with the foreseen result, as the claim left it. */
        private boolean done;

        private boolean hasVerdict;
        private boolean markedToTheEnd;

        Watch(Claim claim, Connection connection, byte[] foreseen, boolean done) {
            this.claim = claim;
            this.connection = connection;
            this.foreseen = foreseen;
            this.done = done;
        }

        boolean isMarked() {
            return TransactionMark.of(connection) == TransactionMark.SET;
        }

        boolean confirm(byte[] result) {
            boolean stands = done
                    && Arrays.equals(foreseen, result)
                    && System.nanoTime() - sentAt < TimeUnit.MILLISECONDS.toNanos(dialect.earlyCompletionMillis(claim))
                    && isMarked();
            hasVerdict |= stands;
            return stands;
        }

        /** A record that has outlasted the mark was committed by the work. */
        void noteWrite() {
            done = false;
            hasVerdict = true;
            keepsItsTransaction.merge(claim.label().operation(), isMarked(), Boolean::logicalAnd);
        }

        @Override
        public void beforeCompletion() {
            markedToTheEnd = isMarked();
        }

        @Override
        public void afterCompletion(int status) {
            watches.remove(new Hold(claim));
            boolean mayStandWithoutVerdict = switch (status) {
                case STATUS_COMMITTED -> !hasVerdict;
                case STATUS_ROLLED_BACK -> !markedToTheEnd;
                default -> !hasVerdict || !markedToTheEnd;
            };
            if (mayStandWithoutVerdict) {
                CompletableFuture<Boolean> reopened = Background.start(this::reopen);
                Throwable failure = Futures.failureOf(reopened.orTimeout(REOPEN_WAIT_SECONDS, TimeUnit.SECONDS));
                if (failure != null) {
                    LOG.log(
                            Level.WARNING,
                            () -> "If the work of " + claim.label() + " has committed its connection itself,"
                                    + " its key may count as done though it failed: " + failure);
                }
            }
        }

        /** An SQL error clears the mark too, so as a rule this finds no record. */
        private boolean reopen() {
            Parameters values =
                    dialect.parameters(claim.by(claim.owner(), claim.times())).with("result", foreseen);
            boolean found = database.onSidePool(
                    on -> dialect.statement(RecordSql.REOPEN).update(on, values) > 0);
            if (found) {
                keepsItsTransaction.put(claim.label().operation(), false);
            }
            return found;
        }
    }
}
