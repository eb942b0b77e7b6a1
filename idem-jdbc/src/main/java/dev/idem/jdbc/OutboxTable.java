package dev.idem.jdbc;

import static dev.idem.SetupException.Kind.OUTBOX_SETUP;
import static dev.idem.jdbc.internal.WorkStatements.LIST;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.jdbc.internal.WorkSql;
import dev.idem.jdbc.internal.WorkStatements;
import dev.idem.store.Digest;
import dev.idem.store.OutboxStore;
import dev.idem.store.Tally;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The entries of the outbox in {@code idem_work}. */
final class OutboxTable implements OutboxStore {

    private static final Map<State, String> LETTERS =
            Map.of(State.HANDLED, "D", State.PENDING, "P", State.PARKED, "S", State.WAITING, "W");
    private static final int MAX_TRIES = 5;
    /** Far below each driver's limit on parameters. */
    private static final int MAX_TAKEN = 1_024;

    @SuppressWarnings("ArrayRecordComponent")
    private record Due(byte[] id, long at, long bytes) {}

    private final WorkTable table;
    private final WorkStatements statements;
    private final DuePoll poll;
    /**
     * For each queue, the time from which the next entries are taken, so that no search reads past those that were removed. See
     * {@link DuePoll}.
     */
    private final Map<Long, Long> cursors = new ConcurrentHashMap<>();

    OutboxTable(WorkTable table) {
        this.table = table;
        this.statements = table.statements;
        this.poll = new DuePoll(table);
    }

    @Override
    public void prepare() {
        if (!table.database.canJoin()) {
            throw new SetupException(
                    OUTBOX_SETUP,
                    "The outbox needs atomic transactions, but this DataSource spans several databases.",
                    "Keep the outbox in an application whose transactions stay on one database.");
        }
        table.prepare();
    }

    @Override
    public void add(List<Entry> entries, long dueInMillis) {
        Parameters[] rows =
                entries.stream().map(entry -> valuesOf(entry, dueInMillis)).toArray(Parameters[]::new);
        table.database.run(true, on -> {
            statements.batch(on, WorkSql.INSERT_ENTRY, rows);
            return true;
        });
    }

    @Override
    public boolean hasCommitted(Entry entry) {
        return table.dialect.showsEachRollback()
                || !table.database
                        .run(
                                false,
                                connection -> table.dialect.readWithoutLocks(
                                        connection,
                                        on -> statements.query(
                                                on, WorkSql.READ_OWNER, valuesOf(entry, 0), (row, n) -> n)))
                        .isEmpty();
    }

    @Override
    public Set<String> namesDue(String namespace, Collection<String> names) {
        Map<Long, String> byQueue = names.stream()
                .distinct()
                .collect(Collectors.toMap(name -> WorkTable.queue(namespace, "O", name), name -> name));
        Map<Long, Long> due = poll.firstDue(List.copyOf(byQueue.keySet()));
        cursors.putAll(due);
        return due.keySet().stream().map(byQueue::get).collect(Collectors.toSet());
    }

    /** Instances that have found the same entries share them out by locking, and one that gets none looks behind them. */
    @Override
    public List<Entry> take(String namespace, String name, long owner, long leaseMillis, int limit, long maxBytes) {
        long queue = WorkTable.queue(namespace, "O", name);
        for (int tries = 0; tries < MAX_TRIES; tries++) {
            List<Due> due = findDue(queue, Math.min(limit, MAX_TAKEN), maxBytes);
            if (due.isEmpty()) {
                break;
            }
            List<Entry> taken = table.database.inTransactionOnSidePool(on -> lease(on, due, owner, leaseMillis));
            cursors.put(queue, due.get(due.size() - 1).at + (taken.isEmpty() ? 1 : 0));
            if (!taken.isEmpty()) {
                return taken;
            }
        }
        return List.of();
    }

    /** The key's lock is a row that this transaction inserts and deletes. InnoDB ends some of those that wait for it if that rolls back. */
    @Override
    public @Nullable Entry passTurn(Digest orderKey, @Nullable Entry finished, long owner, long leaseMillis) {
        Parameters lock = Map.of("id", orderKey.bytes(), "owner", owner)::get;
        AtomicReference<@Nullable Entry> next = new AtomicReference<>();
        for (int tries = 0; tries < MAX_TRIES; tries++) {
            boolean committed = table.tryInTransaction(on -> {
                statements.update(on, WorkSql.LOCK_ORDER_KEY, lock);
                if (finished != null) {
                    statements.update(on, WorkSql.DELETE_IF_OWNED, valuesOf(finished, 0));
                }
                next.set(startFirst(on, lock, owner, leaseMillis));
                return statements.update(on, WorkSql.DELETE_IF_OWNED, lock) > 0;
            });
            if (committed) {
                return next.get();
            }
        }
        throw new IdemException.StoreUnavailable(
                "Other transactions have kept an order key of the outbox locked", null);
    }

    @Override
    public List<Entry> renew(List<Entry> entries, long leaseMillis, Duration timeout) {
        return table.database.onRenewalConnection(
                timeout,
                connection -> table.dialect.inTransaction(connection, on -> {
                    Set<Map.Entry<Digest, Long>> owners = Set.copyOf(statements.query(
                            on,
                            WorkSql.LOCK_ROWS,
                            idsOf(entries),
                            (row, n) -> Map.entry(digest(row.getBytes("id")), row.getLong("owner"))));
                    List<Entry> own = entries.stream()
                            .filter(entry -> owners.contains(Map.entry(
                                    entry.header().id(), entry.status().owner())))
                            .toList();
                    if (!own.isEmpty()) {
                        statements.update(on, WorkSql.RENEW, idsOf(own).with("due_in", leaseMillis));
                    }
                    return own;
                }));
    }

    @Override
    public boolean markHandled(Entry entry) {
        Parameters values = valuesOf(entry, 0);
        return table.database.run(
                true,
                on -> table.dialect.needsUpsertsInThisTransaction()
                        ? statements
                                .query(on, WorkSql.MARK_HANDLED_BY_UPSERT, values, (row, n) -> row.getString(1))
                                .contains("O")
                        : statements.update(on, WorkSql.MARK_HANDLED, values) > 0);
    }

    @Override
    public boolean update(Entry entry, Status status, long dueInMillis) {
        return table.database.run(false, on -> update(on, entry, status, dueInMillis));
    }

    @Override
    public void remove(List<Entry> entries) {
        table.database.onSidePool(on -> statements.update(on, WorkSql.DELETE_ROWS, idsOf(entries)));
    }

    @Override
    public @Nullable Entry find(String namespace, Digest id) {
        List<Entry> found = list(WorkSql.FIND_ENTRY, Map.of("id", id.bytes(), "namespace", namespace)::get);
        return found.isEmpty() ? null : found.get(0);
    }

    @Override
    public List<Entry> parked(String namespace, @Nullable String name, int limit) {
        Parameters values = Map.of("queue", parkedQueue(namespace), "limit", limit)::get;
        return list(name == null ? WorkSql.PARKED_ENTRIES : WorkSql.PARKED_ENTRIES_OF_NAME, values.with("name", name));
    }

    @Override
    public List<Entry> failing(String namespace, int limit) {
        return list(WorkSql.FAILING_ENTRIES, Map.of("namespace", namespace, "limit", limit)::get);
    }

    @Override
    public List<Tally> tallies(String namespace) {
        return table.tallies(namespace, List.of("O"));
    }

    private List<Due> findDue(long queue, int limit, long maxBytes) {
        Parameters values = Map.of("queue", queue, "from", cursors.getOrDefault(queue, 0L), "limit", limit)::get;
        List<Due> due = table.list(
                WorkSql.FIND_DUE,
                values,
                (row, n) -> new Due(row.getBytes("id"), row.getLong("due_at"), row.getLong("bytes")));
        int fitting = 0;
        for (long bytes = 0; fitting < due.size() && bytes < maxBytes; fitting++) {
            bytes += due.get(fitting).bytes;
        }
        return due.subList(0, fitting);
    }

    private List<Entry> lease(Connection on, List<Due> due, long owner, long leaseMillis) throws SQLException {
        List<Entry> locked = new ArrayList<>(statements.query(
                on,
                WorkSql.LOCK_DUE,
                Map.of(LIST, due.stream().map(Due::id).toList())::get,
                (row, n) -> read(row, true)));
        locked.sort(Comparator.comparing(entry -> entry.header().id()));
        Map<Boolean, List<Entry>> byWaiting = locked.stream()
                .collect(Collectors.groupingBy(entry -> entry.status().state() == State.WAITING));
        for (Map.Entry<Boolean, List<Entry>> part : byWaiting.entrySet()) {
            statements.update(
                    on,
                    part.getKey() ? WorkSql.PUT_OFF : WorkSql.LEASE,
                    idsOf(part.getValue()).with("owner", owner).with("due_in", leaseMillis));
        }
        return locked.stream().map(entry -> leased(entry, owner)).toList();
    }

    /** Returns the entry as {@link WorkSql#LEASE} has left it. */
    private static Entry leased(Entry entry, long owner) {
        Status before = entry.status();
        if (before.state() == State.WAITING) {
            return new Entry(entry.header(), before, entry.ageMillis(), new byte[0]);
        }
        int crashes = before.owner() == NO_OWNER ? before.crashes() : Math.max(1, before.crashes());
        return entry.with(new Status(before.state(), owner, before.failures(), crashes, before.lastError()));
    }

    /** Returns null if the key has no entry, or one has the turn. An operator may discard the first one at any moment. */
    private @Nullable Entry startFirst(Connection on, Parameters key, long owner, long leaseMillis)
            throws SQLException {
        for (Entry first : statements.query(on, WorkSql.FIRST_OF_KEY, key, (row, n) -> read(row, true))) {
            Status started = first.status().with(State.PENDING, owner);
            if (first.status().state() == State.WAITING && update(on, first, started, leaseMillis)) {
                return first.with(started);
            }
        }
        return null;
    }

    private boolean update(Connection on, Entry entry, Status status, long dueInMillis) throws SQLException {
        Parameters values = valuesOf(entry.with(status), dueInMillis)
                .with("previous_owner", entry.status().owner())
                .with("previous_state", LETTERS.get(entry.status().state()));
        return statements.update(on, WorkSql.UPDATE_ENTRY, values) > 0;
    }

    private List<Entry> list(WorkSql sql, Parameters values) {
        return table.list(sql, values, (row, n) -> read(row, false));
    }

    private static Entry read(ResultSet row, boolean withPayload) throws SQLException {
        byte[] orderKey = row.getBytes("order_key");
        String letter = row.getString("state");
        State state = LETTERS.entrySet().stream()
                .filter(each -> each.getValue().equals(letter))
                .findAny()
                .orElseThrow()
                .getKey();
        return new Entry(
                new Header(
                        digest(row.getBytes("id")),
                        row.getString("namespace"),
                        row.getString("name"),
                        orderKey == null ? null : digest(orderKey),
                        Objects.toString(row.getString("order_text"), "")),
                new Status(
                        state,
                        row.getLong("owner"),
                        row.getInt("failures"),
                        row.getInt("crashes"),
                        Objects.toString(row.getString("last_error"), "")),
                Math.max(0, row.getLong("clock") - row.getLong("created_at")),
                Objects.requireNonNullElse(withPayload ? row.getBytes("payload") : null, new byte[0]));
    }

    private Parameters valuesOf(Entry entry, long dueInMillis) {
        Header header = entry.header();
        Status status = entry.status();
        Digest orderKey = header.orderKey();
        return name -> switch (name) {
            case "id" -> header.id().bytes();
            case "namespace" -> header.namespace();
            case "name" -> header.name();
            case "order_key" -> orderKey == null ? null : orderKey.bytes();
            case "order_text" -> header.orderText();
            case "queue" ->
                status.state() == State.PARKED
                        ? parkedQueue(header.namespace())
                        : WorkTable.queue(header.namespace(), "O", header.name());
            case "state" -> LETTERS.get(status.state());
            case "owner" -> status.owner();
            case "failures" -> status.failures();
            case "crashes" -> status.crashes();
            case "last_error" -> status.lastError();
            case "payload" -> entry.payload();
            case "due_in" -> dueInMillis;
            case "earliest_now" -> table.dialect.earliestNow();
            default -> throw new IllegalArgumentException("An entry has no parameter :" + name);
        };
    }

    private static Parameters idsOf(List<Entry> entries) {
        return Map.of(
                LIST, entries.stream().map(entry -> entry.header().id().bytes()).toList())::get;
    }

    private static Digest digest(byte[] bytes) {
        return Digest.read(ByteBuffer.wrap(bytes));
    }

    private static long parkedQueue(String namespace) {
        return WorkTable.queue(namespace, "OS", "");
    }
}
