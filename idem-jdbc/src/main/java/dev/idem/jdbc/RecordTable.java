package dev.idem.jdbc;

import dev.idem.jdbc.GroupCommit.Result;
import dev.idem.jdbc.internal.Dialect;
import dev.idem.jdbc.internal.Dialect.Failure;
import dev.idem.jdbc.internal.Purge;
import dev.idem.jdbc.internal.RecordReader;
import dev.idem.jdbc.internal.RecordSql;
import dev.idem.jdbc.internal.SqlStatement;
import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.jdbc.internal.connection.Work;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.JournalStore;
import dev.idem.store.OutboxStore;
import dev.idem.store.TransactionalStore;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.ConcurrencyFailureException;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The table {@code idem_record} in one database or schema. */
final class RecordTable implements TransactionalStore {

    private final Database database;
    private final Dialect dialect;
    private final GroupCommit groupCommit;
    private final ClaimStatements claimStatements;
    private final EarlyCompletions early;
    private final CompletionSender completions;
    private final JournalTable journals;
    private final OutboxTable outbox;

    /** Makes a table for a trial, which keeps no journals. */
    RecordTable(Database database, boolean groupsWrites) {
        this(database, groupsWrites, new WorkTable(database, "a trial", false), Runnable::run);
    }

    /** With {@code groupsWrites}, one thread's write may run on another, which a wrapper around the pool might not expect. */
    RecordTable(Database database, boolean groupsWrites, WorkTable work, Executor sendingThreads) {
        this.database = database;
        this.dialect = database.dialect;
        this.groupCommit = new GroupCommit(database, dialect.writesInBulk && groupsWrites);
        this.claimStatements = new ClaimStatements(database, groupCommit);
        this.early = new EarlyCompletions(database, claimStatements);
        this.completions = new CompletionSender(database, sendingThreads);
        this.journals = new JournalTable(work, groupCommit);
        this.outbox = new OutboxTable(work);
    }

    @Override
    public JournalStore journals() {
        return journals;
    }

    @Override
    public OutboxStore outbox() {
        return outbox;
    }

    @Override
    public @Nullable Object currentTransaction() {
        return database.currentTransaction();
    }

    boolean canJoin() {
        return database.canJoin();
    }

    @Override
    public void forbidCommit(RuntimeException reason) {
        failAtCommit(reason);
    }

    static void failAtCommit(RuntimeException reason) {
        if (TransactionSynchronizationManager.isSynchronizationActive()) {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void beforeCommit(boolean readOnly) {
                    throw new ConcurrencyFailureException(
                            "The database gave up this transaction in a conflict", reason);
                }
            });
        }
    }

    @Override
    public void issue(Digest id, long ttlMillis) {
        // The token is handed out at once, so it must not wait for the caller's commit, or vanish with a rollback.
        Parameters values = Map.of("id", id.bytes(), "ttl", ttlMillis)::get;
        if (groupCommit.write(false, RecordSql.ISSUE_TOKEN, values) == Result.NOT_RUN) {
            insertIfAbsent(RecordSql.ISSUE_TOKEN, values);
        }
    }

    @Override
    public long increment(int counter) {
        Parameters id = Map.of("id", new Digest(0, counter + 1L).bytes())::get;
        SqlStatement increment = dialect.statement(RecordSql.INCREMENT_COUNTER);
        List<Long> value = database.inTransactionOnSidePool(connection -> increment.update(connection, id) > 0
                ? dialect.statement(RecordSql.READ_COUNTER).query(connection, (row, n) -> row.getLong(1), id)
                : List.of());
        if (!value.isEmpty()) {
            return value.get(0);
        }
        insertIfAbsent(RecordSql.CREATE_COUNTER, id);
        return increment(counter);
    }

    @Override
    public Found claim(Claim claim) {
        if (claim.journal() == null) {
            return claimStatements.claim(claim);
        }
        if (journals.claimNew(claim)) {
            return Found.Signal.ACQUIRED;
        }
        // Should this JVM die before the record has its journal, nothing would find that record, so until then it
        // expires soon.
        Claim.Times times = claim.times();
        Claim brief = claim.by(claim.owner(), new Claim.Times(times.lease(), times.lease(), times.ttl()));
        Found found = claimStatements.claim(claim.freeUntilCommit() ? brief.untilFirstCommit() : brief);
        if (found == Found.Signal.ACQUIRED && !journals.attach(claim)) {
            release(claim);
            return Found.Signal.BUSY;
        }
        return found;
    }

    @Override
    public Found claimForeseeing(Claim claim, byte[] result) {
        return early.claim(claim, result);
    }

    @Override
    public List<Found> claimAll(List<Claim> claims) {
        return claimStatements.claimAll(claims);
    }

    @Override
    public Found spend(Claim claim) {
        return claimStatements.acquire(claim, RecordSql.SPEND_TOKEN);
    }

    @Override
    public boolean takeOver(Claim claim, long previousOwner) {
        return claim.journal() == null
                ? claimStatements.takeOver(claim, previousOwner)
                : journals.takeOver(claim, previousOwner);
    }

    @Override
    public boolean renew(Claim claim) {
        return renewAll(List.of(claim));
    }

    @Override
    public boolean renewAll(List<Claim> claims) {
        Claim first = claims.get(0);
        Work<Boolean> work = connection -> dialect.renewAll(connection, claims);
        return first.joined() ? runAsOwner(first, work) : database.onSidePool(work);
    }

    @Override
    public List<Renewal> renewEach(List<Claim> claims, Duration timeout) {
        return claims.isEmpty()
                ? List.of()
                : database.onRenewalConnection(timeout, connection -> dialect.renewEach(connection, claims));
    }

    @Override
    public boolean isRunning(Digest id) {
        SqlStatement read = dialect.statement(RecordSql.READ_RUNNING);
        Work<Boolean> work = on ->
                !read.query(on, (row, n) -> n, Map.of("id", id.bytes())::get).isEmpty();
        return database.onSidePool(connection -> dialect.readWithoutLocks(connection, work));
    }

    @Override
    public boolean markCommit(Claim claim) {
        Parameters values = dialect.parameters(claim);
        return claim.joined()
                ? writeAlone(claim, RecordSql.MARK_COMMIT_IN_TRANSACTION, values)
                : database.onSidePool(
                        on -> dialect.statement(RecordSql.MARK_COMMIT).update(on, values) > 0);
    }

    @Override
    public boolean completeLater(Claim claim) {
        return writeAlone(claim, RecordSql.COMPLETE_LATER, dialect.parameters(claim));
    }

    @Override
    public boolean complete(Claim claim, byte[] result) {
        if (claim.joined() && early.confirm(claim, result)) {
            return true;
        }
        Parameters values = dialect.parameters(claim).with("result", result);
        boolean small = result.length <= RecordSql.MAX_GROUPED_BYTES;
        if (claim.journal() != null
                && dialect.writesTwoTablesAtOnce()
                && small
                && groupCommit.write(claim.joined(), RecordSql.COMPLETE_WITH_JOURNAL, values) == Result.WRITTEN) {
            return true;
        }
        return withoutJournal(
                claim,
                small
                        ? writeInGroup(claim, RecordSql.COMPLETE, values)
                        : writeAlone(claim, RecordSql.COMPLETE, values));
    }

    @Override
    public @Nullable CompletableFuture<Boolean> sendCompletion(Claim claim, byte[] result) {
        return result.length <= RecordSql.MAX_GROUPED_BYTES ? completions.send(claim, result) : null;
    }

    @Override
    public boolean completeAll(List<Claim> claims) {
        return dialect.partition(claims).stream()
                .allMatch(part -> runAsOwner(claims.get(0), connection -> dialect.completeAll(connection, part)));
    }

    @Override
    public boolean release(Claim claim) {
        RecordSql release = claim.token() ? RecordSql.RELEASE_TOKEN : RecordSql.RELEASE_KEY;
        return withoutJournal(claim, writeInGroup(claim, release, dialect.parameters(claim)));
    }

    @Override
    public List<Doubt> inDoubt(String namespace, int limit) {
        return doubts(RecordSql.LIST_IN_DOUBT, namespace, Map.of("limit", limit)::get);
    }

    @Override
    public Optional<Doubt> findInDoubt(String namespace, Digest id) {
        return doubts(RecordSql.FIND_IN_DOUBT, namespace, Map.of("id", id.bytes())::get).stream()
                .findAny();
    }

    @Override
    public boolean purge() {
        return database.onSidePool(connection -> Purge.run(dialect, connection));
    }

    private List<Doubt> doubts(RecordSql sql, String namespace, Parameters values) {
        Work<List<Doubt>> query = on -> dialect.statement(sql)
                .query(on, (row, n) -> RecordReader.doubt(row, namespace), values.with("namespace", namespace));
        // The engine lists in the background, and a pool such as Druid's waits for ever while its database is down.
        return database.onSidePool(connection -> dialect.readWithoutLocks(connection, query));
    }

    /** A journal that a crash leaves behind here counts for nothing, and the next listing that meets it removes it. */
    private boolean withoutJournal(Claim claim, boolean recordHasEnded) {
        if (recordHasEnded && claim.journal() != null) {
            journals.remove(claim);
        }
        return recordHasEnded;
    }

    private void insertIfAbsent(RecordSql insert, Parameters values) {
        Work<Boolean> work = connection -> dialect.statement(insert).update(connection, values) > 0;
        // PostgreSQL reports an existing row that is newer than the snapshot as a serialization failure.
        database.tryWrite(false, work, Failure.DUPLICATE_KEY, Failure.SERIALIZATION_FAILURE);
    }

    private boolean writeInGroup(Claim claim, RecordSql sql, Parameters values) {
        Result result = groupCommit.write(claim.joined(), sql, values);
        return result == Result.NOT_RUN ? writeAlone(claim, sql, values) : result == Result.WRITTEN;
    }

    private boolean writeAlone(Claim claim, RecordSql sql, Parameters values) {
        return runAsOwner(claim, connection -> dialect.writeAsOwner(connection, sql, claim, values));
    }

    /** If an earlier error has aborted the transaction, the claim in it is gone too, so the answer is false. */
    private boolean runAsOwner(Claim claim, Work<Boolean> write) {
        boolean written = database.tryWrite(claim.joined(), write, Failure.ALREADY_ABORTED);
        if (written && claim.joined()) {
            early.noteWrite(claim);
        }
        return written;
    }
}
