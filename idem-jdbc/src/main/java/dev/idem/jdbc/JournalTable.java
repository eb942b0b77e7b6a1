package dev.idem.jdbc;

import static dev.idem.jdbc.internal.WorkStatements.LIST;
import static java.util.Objects.requireNonNull;

import dev.idem.jdbc.internal.Dialect;
import dev.idem.jdbc.internal.RecordReader;
import dev.idem.jdbc.internal.RecordSql;
import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.jdbc.internal.WorkSql;
import dev.idem.jdbc.internal.WorkStatements;
import dev.idem.jdbc.internal.connection.Work;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Journal;
import dev.idem.store.JournalStore;
import dev.idem.store.Tally;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The journals in {@code idem_work}.
 *
 * <p>Design note. A journal changes its owner only in the transaction in which its record does. A step therefore checks its claim on the
 * journal's row alone, and never writes the record, whose renewals would conflict with a transaction above READ COMMITTED.
 */
final class JournalTable implements JournalStore {

    /** A larger journal would hold up the rest of a group commit for longer than a commit of its own takes. */
    private static final int MAX_GROUPED_BYTES = 16 << 10;

    /** Bounds the search for due journals among locked ones. */
    private static final int MAX_LISTED = 1024;

    private final WorkTable table;
    private final Dialect dialect;
    private final WorkStatements statements;
    private final DuePoll poll;
    private final GroupCommit groupCommit;

    JournalTable(WorkTable table, GroupCommit groupCommit) {
        this.table = table;
        this.dialect = table.dialect;
        this.statements = table.statements;
        this.poll = new DuePoll(table);
        this.groupCommit = groupCommit;
    }

    /** Makes a record and its journal with one commit. Returns false if anything is in the way of either. */
    boolean claimNew(Claim claim) {
        Journal journal = requireNonNull(claim.journal());
        Parameters values = valuesOf(claim, journal);
        if (claim.token() || !dialect.writesTwoTablesAtOnce()) {
            RecordSql sql = claim.token() ? RecordSql.CLAIM_TOKEN : RecordSql.CLAIM_NEW;
            return table.tryInTransaction(on -> dialect.statement(sql).update(on, values) > 0
                    && statements.update(on, WorkSql.INSERT_JOURNAL, values) > 0);
        }
        GroupCommit.Result grouped = journal.bytes().length <= MAX_GROUPED_BYTES
                ? groupCommit.write(false, RecordSql.CLAIM_WITH_JOURNAL, values)
                : GroupCommit.Result.NOT_RUN;
        return grouped == GroupCommit.Result.NOT_RUN
                ? table.tryAlone(
                        on -> dialect.statement(RecordSql.CLAIM_WITH_JOURNAL).update(on, values) > 0)
                : grouped == GroupCommit.Result.WRITTEN;
    }

    /** Gives its journal to a record that was claimed without it. Returns false if that claim has been lost since. */
    boolean attach(Claim claim) {
        Parameters values = valuesOf(claim, requireNonNull(claim.journal()));
        return table.tryInTransaction(on ->
                dialect.statement(RecordSql.RENEW).update(on, values) > 0 && adopt(on, claim, claim.owner(), values));
    }

    boolean takeOver(Claim claim, long previousOwner) {
        Parameters values = valuesOf(claim, requireNonNull(claim.journal())).with("previous_owner", previousOwner);
        return table.tryInTransaction(
                on -> dialect.statement(RecordSql.TAKE_OVER).update(on, values) > 0
                        && adopt(on, claim, previousOwner, values));
    }

    void remove(Claim claim) {
        table.database.run(false, on -> statements.update(on, WorkSql.DELETE_IF_OWNED, dialect.parameters(claim)));
    }

    @Override
    public void prepare() {
        table.prepare();
    }

    @Override
    public boolean save(Claim claim, Journal journal) {
        Parameters values = valuesOf(claim, journal);
        Work<Boolean> save = on -> statements.update(on, WorkSql.SAVE_JOURNAL, values) > 0;
        // Under REPEATABLE READ, PostgreSQL reports a save that has lost a race as a serialization failure.
        return claim.joined()
                ? table.database.run(true, save)
                : table.database.tryWrite(false, save, Dialect.Failure.SERIALIZATION_FAILURE);
    }

    @Override
    public @Nullable Unfinished find(Digest id) {
        List<Unfinished> found = list(WorkSql.FIND_JOURNAL, Map.of("id", id.bytes())::get, 2);
        return found.isEmpty() ? null : found.get(0);
    }

    @Override
    public List<Unfinished> due(String namespace, Collection<String> operations, int limit) {
        List<Long> queues = Stream.concat(
                        Stream.of(WorkTable.queue(namespace, "J", "")),
                        operations.stream().map(name -> WorkTable.queue(namespace, "R", name)))
                .toList();
        Map<Long, Long> first = poll.firstDue(queues);
        if (first.isEmpty()) {
            return List.of();
        }
        Parameters values = Map.of(LIST, List.copyOf(first.keySet()), "from", Collections.min(first.values()))::get;
        for (int asked = limit; ; asked *= 2) {
            List<Unfinished> listed = list(WorkSql.DUE_JOURNALS, values, asked);
            List<Unfinished> free = listed.isEmpty() ? listed : withoutLocked(listed);
            if (free.size() >= limit || listed.size() < asked || asked >= MAX_LISTED) {
                return free.stream().limit(limit).toList();
            }
        }
    }

    @Override
    public List<Unfinished> inDoubt(String namespace, int limit) {
        return list(WorkSql.STOPPED_JOURNALS, Map.of("queue", stoppedQueue(namespace))::get, limit);
    }

    @Override
    public List<Unfinished> pending(String namespace, int limit) {
        return list(WorkSql.PENDING_JOURNALS, Map.of("namespace", namespace)::get, limit);
    }

    @Override
    public List<Tally> tallies(String namespace) {
        return table.tallies(namespace, List.of("J", "R"));
    }

    /**
     * Gives the claim the journal of the record that this transaction has locked. If a step's transaction has locked that journal, it
     * may be about to commit, so all is rolled back, and nothing waits for a worker that may have stalled.
     */
    private boolean adopt(Connection on, Claim claim, long previousOwner, Parameters values) throws SQLException {
        List<Long> owner = statements.query(on, WorkSql.READ_OWNER, values, (row, n) -> row.getLong(1));
        Parameters row = values.with(LIST, List.of(claim.id().bytes()));
        if (!owner.isEmpty()
                && statements
                        .query(on, WorkSql.LOCK_ROWS, row, (locked, n) -> n)
                        .isEmpty()) {
            on.rollback();
            return false;
        }
        if (owner.contains(previousOwner)) {
            statements.update(on, WorkSql.CHANGE_OWNER, values);
            return true;
        }
        if (!owner.isEmpty()) {
            // It was left behind by an earlier record with this id.
            statements.update(on, WorkSql.DELETE_ROWS, row);
        }
        return statements.update(on, WorkSql.INSERT_JOURNAL, values) > 0;
    }

    /** A worker that stalls just before a step's commit keeps its journal locked. Each write to that would take up a thread and a connection. */
    private List<Unfinished> withoutLocked(List<Unfinished> listed) {
        Parameters ids = Map.of(
                LIST, listed.stream().map(each -> each.claim().id().bytes()).toList())::get;
        Set<ByteBuffer> free = new HashSet<>();
        table.tryInTransaction(on -> free.addAll(
                statements.query(on, WorkSql.LOCK_ROWS, ids, (row, n) -> ByteBuffer.wrap(row.getBytes("id")))));
        return listed.stream()
                .filter(each -> free.contains(ByteBuffer.wrap(each.claim().id().bytes())))
                .toList();
    }

    /** Removes the journals that it finds without their records, and looks again if they have filled the listing. */
    private List<Unfinished> list(WorkSql sql, Parameters values, int limit) {
        while (true) {
            List<Unfinished> found = new ArrayList<>();
            List<Parameters> orphans = new ArrayList<>();
            table.list(
                    sql,
                    values.with("limit", limit),
                    (row, n) -> row.getBytes("content") == null
                            ? orphans.add(Map.of("id", row.getBytes("id"), "owner", row.getLong("owner"))::get)
                            : found.add(read(row, sql == WorkSql.FIND_JOURNAL)));
            int removed = 0;
            for (Parameters orphan : orphans) {
                removed += table.database.onSidePool(on -> statements.update(on, WorkSql.DELETE_ORPHAN, orphan));
            }
            if (removed == 0 || found.size() + orphans.size() < limit) {
                return found;
            }
        }
    }

    private static Unfinished read(ResultSet row, boolean withBytes) throws SQLException {
        long now = row.getLong("clock");
        Journal journal = new Journal(
                row.getString("journal_namespace"),
                row.getString("name"),
                row.getString("kind").equals("R"),
                row.getInt("revision"),
                row.getString("state").equals("S"),
                Journal.SAME_DUE,
                withBytes ? row.getBytes("payload") : new byte[0]);
        return new Unfinished(
                RecordReader.doubt(row, row.getString("namespace")).claim().with(journal),
                row.getLong("lease_until") > now,
                Math.max(0, now - row.getLong("created_at")),
                Instant.ofEpochMilli(row.getLong("due_at")));
    }

    private Parameters valuesOf(Claim claim, Journal journal) {
        Parameters ofRecord = dialect.parameters(claim);
        String kind = journal.resumable() ? "R" : "J";
        return name -> switch (name) {
            case "kind" -> kind;
            case "state" -> journal.inDoubt() ? "S" : "P";
            case "queue" ->
                journal.inDoubt()
                        ? stoppedQueue(journal.namespace())
                        : WorkTable.queue(journal.namespace(), kind, journal.resumable() ? journal.operation() : "");
            case "due_in" -> journal.dueInMillis();
            case "revision" -> journal.revision();
            case "previous_revision" -> journal.revision() - 1;
            case "journal_namespace" -> journal.namespace();
            case "name" -> journal.operation();
            case "payload" -> journal.bytes();
            default -> ofRecord.get(name);
        };
    }

    private static long stoppedQueue(String namespace) {
        return WorkTable.queue(namespace, "JS", "");
    }
}
