package dev.idem.jdbc.internal;

/**
 * The statements on the table {@code idem_work}. {@link WorkStatements} puts in the parts that differ between databases, which stand
 * in braces, and as many parameters as {@code :list} has values.
 *
 * <p>A row's kind is J (a journal), R (a journal that is resumed with no client), O (an entry of the outbox) or L (a lock on an order
 * key, which no other transaction ever sees). Its state is D (done), P (pending), S (stopped, for an operator) or W (waiting for its
 * turn). W sorts last, so the first row of an order key is the one that has the turn, if any has.
 *
 * <p>{@code queue} is a digest of what a poller asks for: the namespace, the kind and the name. Stopped rows have a queue of their own,
 * in which {@code due_at} says since when. A journal counts only while a running record has its id and its owner.
 */
public enum WorkSql {
    CHECK_TABLE("""
            SELECT id, kind, state, queue, due_at, created_at, owner, seq, revision, failures, crashes, namespace, name,
                order_key, order_text, last_error, payload FROM idem_work WHERE 1 = 0"""),
    LOCK_ROWS("SELECT id, owner FROM idem_work {byKey} WHERE id IN (:list) FOR UPDATE {withoutWaiting}"),
    DELETE_ROWS("DELETE {fromByKey} WHERE id IN (:list)"),
    DELETE_IF_OWNED("DELETE FROM idem_work WHERE id = :id AND owner = :owner"),
    COUNT("""
            SELECT name, state, COUNT(*) AS how_many, MIN(created_at) AS oldest, {clock} AS clock FROM idem_work
            WHERE namespace = :namespace AND kind IN (:list) GROUP BY name, state"""),

    INSERT_JOURNAL(WorkSql.JOURNAL_COLUMNS + " VALUES (" + WorkSql.JOURNAL_VALUES + ")"),
    SAVE_JOURNAL("""
            UPDATE idem_work SET queue = :queue, state = :state, revision = :revision, payload = :payload,
                due_at = CASE WHEN :due_in < 0 THEN due_at ELSE {clock} + :due_in END
            WHERE id = :id AND owner = :owner AND revision = :previous_revision"""),
    READ_OWNER("SELECT owner FROM idem_work WHERE id = :id"),
    CHANGE_OWNER("UPDATE idem_work SET owner = :owner WHERE id = :id"),
    DELETE_ORPHAN("""
            DELETE FROM idem_work WHERE id = :id AND owner = :owner AND NOT EXISTS (
                SELECT r.id FROM idem_record r WHERE r.id = :id AND r.owner = :owner AND\s""" + WorkSql.RECORD_IS_OPEN + ")"),
    FIND_JOURNAL("SELECT w.payload, " + WorkSql.JOURNALS + "w.id = :id AND w.kind IN ('J', 'R')"),
    DUE_JOURNALS("SELECT " + WorkSql.JOURNALS + "w.queue IN (:list) AND w.due_at >= :from AND w.due_at <= {clock}"
            + " AND (r.id IS NULL OR r.lease_until <= {clock}) LIMIT :limit"),
    STOPPED_JOURNALS("SELECT " + WorkSql.JOURNALS + "w.queue = :queue ORDER BY w.due_at DESC LIMIT :limit"),
    PENDING_JOURNALS("SELECT " + WorkSql.JOURNALS
            + "w.namespace = :namespace AND w.kind IN ('J', 'R') AND w.state = 'P' ORDER BY w.created_at LIMIT :limit"),

    INSERT_ENTRY("""
            INSERT INTO idem_work (id, kind, state, queue, due_at, created_at, owner, namespace, name, order_key, order_text, payload)
            VALUES (:id, 'O', :state, :queue, GREATEST({clock}, :earliest_now) + :due_in, {clock}, :owner, :namespace, :name,
                :order_key, :order_text, :payload)"""),
    /** {@link WorkStatements} repeats the subquery for each queue. */
    FIRST_DUE("SELECT {clock}, {each (SELECT due_at FROM idem_work WHERE queue = :list AND due_at >= :from"
            + " AND due_at <= {clock} ORDER BY queue, due_at LIMIT 1)}"),
    /** It takes no locks, since InnoDB would lock the gaps in the index too, and hold up the transactions that add entries. */
    FIND_DUE("""
            SELECT id, due_at, OCTET_LENGTH(payload) AS bytes FROM idem_work
            WHERE queue = :queue AND due_at >= :from AND due_at <= {clock} ORDER BY queue, due_at LIMIT :limit"""),
    LOCK_DUE(
            "SELECT payload, " + WorkSql.ENTRY
                    + " FROM idem_work {byKey} WHERE id IN (:list) AND due_at + 0 <= {clock} AND state <> 'S' FOR UPDATE {withoutWaiting}"),
    /** MySQL assigns from left to right, so {@code crashes} must look at the owner before that is changed. */
    LEASE("""
            UPDATE idem_work {byKey} SET crashes = CASE WHEN owner <> 0 AND crashes = 0 THEN 1 ELSE crashes END, owner = :owner,
                due_at = {clock} + :due_in WHERE id IN (:list)"""),
    RENEW("UPDATE idem_work {byKey} SET due_at = {clock} + :due_in WHERE id IN (:list)"),
    /** An entry that has waited long is looked at seldom, since the one before it passes the turn on as it is removed. */
    PUT_OFF("""
            UPDATE idem_work {byKey} SET due_at = {clock} + GREATEST(:due_in, LEAST({clock} - created_at, 600000))
            WHERE id IN (:list)"""),
    LOCK_ORDER_KEY(
            "INSERT INTO idem_work (id, kind, state, queue, due_at, created_at, owner) VALUES (:id, 'L', 'S', 0, 0, 0, :owner) {inTurn}"),
    FIRST_OF_KEY("SELECT payload, " + WorkSql.ENTRY
            + " FROM idem_work WHERE order_key = :id ORDER BY order_key, state, seq LIMIT 1"),
    UPDATE_ENTRY("""
            UPDATE idem_work SET state = :state, queue = :queue, owner = :owner, failures = :failures, crashes = :crashes,
                last_error = :last_error, revision = revision + 1, due_at = {clock} + :due_in
            WHERE id = :id AND owner = :previous_owner AND state = :previous_state"""),
    MARK_HANDLED("UPDATE idem_work SET state = 'D' WHERE id = :id AND owner = :owner AND state = 'P'"),
    /** See {@link PostgresWrite}. If the entry is gone, this inserts a row of another kind, and the transaction rolls back. */
    MARK_HANDLED_BY_UPSERT("""
            INSERT INTO idem_work (id, kind, state, queue, due_at, created_at, owner) VALUES (:id, 'L', 'S', 0, 0, 0, 0)
            ON CONFLICT (id) DO UPDATE SET state = 'D' WHERE idem_work.owner = :owner AND idem_work.state = 'P' RETURNING kind"""),
    FIND_ENTRY("SELECT " + WorkSql.ENTRY + " FROM idem_work WHERE id = :id AND kind = 'O' AND namespace = :namespace"),
    PARKED_ENTRIES("SELECT " + WorkSql.ENTRY + " FROM idem_work WHERE queue = :queue ORDER BY due_at LIMIT :limit"),
    PARKED_ENTRIES_OF_NAME("SELECT " + WorkSql.ENTRY
            + " FROM idem_work WHERE queue = :queue AND name = :name ORDER BY due_at LIMIT :limit"),
    FAILING_ENTRIES(
            "SELECT " + WorkSql.ENTRY
                    + " FROM idem_work WHERE namespace = :namespace AND kind = 'O' AND state = 'P' AND failures > 0 LIMIT :limit");

    static final String JOURNAL_COLUMNS =
            "INSERT INTO idem_work (id, kind, state, queue, due_at, created_at, owner, revision, namespace, name, payload)";
    static final String JOURNAL_VALUES =
            ":id, :kind, :state, :queue, {clock} + :due_in, {clock}, :owner, :revision, :journal_namespace, :name, :payload";

    /** A record with a result is free once its lease has lapsed; see {@link RecordSql}. */
    private static final String RECORD_IS_OPEN =
            "r.state = 'R' AND r.expires_at + 0 > {clock} AND (r.result IS NULL OR r.lease_until > {clock})";

    private static final String JOURNALS = """
            w.id, w.owner, w.kind, w.state, w.namespace AS journal_namespace, w.name, w.revision, w.due_at, w.created_at,
                {clock} AS clock, r.content, r.reader, r.token_until, r.ttl, r.namespace, r.operation, r.caller, r.record_key,
                r.lease_until
            FROM idem_work w LEFT JOIN idem_record r ON r.id = w.id AND r.owner = w.owner AND\s""" + RECORD_IS_OPEN + " WHERE ";

    private static final String ENTRY =
            "id, namespace, name, order_key, order_text, state, owner, failures, crashes, last_error, created_at, {clock} AS clock";

    final String text;

    WorkSql(String text) {
        this.text = text;
    }
}
