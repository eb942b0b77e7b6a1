package dev.idem.jdbc.internal;

/**
 * The statements on the table {@code idem_record}, in the form that most databases accept. A {@link Dialect} gives its
 * own text where it needs another. {@code %1$s} is the database's clock in milliseconds, and {@link Dialect#parameters}
 * gives the values of a claim's {@code :names}. The column {@code version} holds the record's format, which is 1,
 * or 101 for an operation with steps, so that a release which knows none refuses even a batch that meets it.
 *
 * <p>A record's state is I (an issued token), R (running), D (done) or C (a counter). A running record whose lease has
 * lapsed is in doubt if its result is NULL. If its result is the byte F ("free until a commit"), its work committed
 * nothing, so the record is abandoned and counts as released.
 *
 * <p>{@code expires_at + 0} keeps the planner off the index on expiry, through which InnoDB would lock other keys' rows.
 *
 * <p>{@code COALESCE(NULLIF(x, expires_at), expires_at + 1)} is x, or a millisecond more if the row has x already. It
 * makes each write change its row, because with {@code useAffectedRows=true} MySQL's drivers count no other.
 */
public enum RecordSql {
    ISSUE_TOKEN("INSERT INTO idem_record (id, version, state, expires_at) VALUES (:id, 1, 'I', %1$s + :ttl)"),
    CLAIM_NEW("""
            INSERT INTO idem_record (owner, content, reader, lease_until, expires_at, ttl,
                namespace, operation, caller, record_key, result, id, version, state)
            VALUES (:owner, :content, :reader, %1$s + :lease, %1$s + :lifetime, :ttl,
                :namespace, :operation, :caller, :key, CASE WHEN :free = 1 THEN X'46' END, :id, :version, 'R')"""),
    /** These two are for a dialect with {@linkplain Dialect#earlyCompletionMillis early completions}, and mark the transaction. */
    CLAIM_AND_MARK(CLAIM_NEW.standardText),
    CLAIM_AS_DONE("""
            INSERT INTO idem_record (owner, content, reader, expires_at, result, id, version, state)
            SELECT :owner, :content, :reader, %1$s + :lifetime, :result, :id, 1, 'D'"""),
    CLAIM_EXPIRED_OR_ABANDONED("""
            UPDATE idem_record SET token_until = NULL, version = :version, state = 'R', owner = :owner, content = :content,
                reader = :reader, lease_until = %1$s + :lease, expires_at = %1$s + :lifetime, ttl = :ttl,
                namespace = :namespace, operation = :operation, caller = :caller, record_key = :key,
                result = CASE WHEN :free = 1 THEN X'46' END
            WHERE id = :id AND (expires_at + 0 <= %1$s
                OR (version = 1 AND state = 'R' AND result IS NOT NULL AND lease_until <= %1$s))"""),
    /** MySQL assigns from left to right, so {@code token_until} must copy the old expiry before that is changed. */
    CLAIM_TOKEN("""
            UPDATE idem_record SET token_until = COALESCE(token_until, expires_at), version = :version, state = 'R',
                owner = :owner, content = :content, reader = :reader, lease_until = %1$s + :lease,
                expires_at = %1$s + :lifetime, ttl = :ttl, namespace = :namespace, operation = :operation,
                caller = :caller, record_key = :key, result = CASE WHEN :free = 1 THEN X'46' END
            WHERE id = :id AND expires_at + 0 > %1$s AND version = 1 AND (state = 'I'
                OR (state = 'R' AND result IS NOT NULL AND lease_until <= %1$s AND token_until > %1$s))"""),
    SPEND_TOKEN("""
            UPDATE idem_record SET token_until = COALESCE(token_until, expires_at),
                expires_at = COALESCE(token_until, expires_at), state = 'D', owner = :owner, content = :content,
                reader = :reader, result = NULL, lease_until = NULL, ttl = NULL, namespace = NULL, operation = NULL,
                caller = NULL, record_key = NULL
            WHERE id = :id AND expires_at + 0 > %1$s AND version = 1 AND (state = 'I'
                OR (state = 'R' AND result IS NOT NULL AND lease_until <= %1$s AND token_until > %1$s))"""),
    /** The earlier attempt may have had an effect, so the result stays NULL: if this one dies too, the doubt returns. */
    TAKE_OVER("""
            UPDATE idem_record SET version = :version, state = 'R', owner = :owner, content = :content, reader = :reader,
                lease_until = %1$s + :lease, expires_at = %1$s + :lifetime, ttl = :ttl, namespace = :namespace,
                operation = :operation, caller = :caller, record_key = :key, result = NULL
            WHERE id = :id AND expires_at + 0 > %1$s AND owner = :previous_owner
                AND version = :version AND state = 'R' AND result IS NULL AND lease_until <= %1$s"""),
    RENEW("""
            UPDATE idem_record SET lease_until = %1$s + :lease,
                expires_at = COALESCE(NULLIF(%1$s + :lease_and_doubt, expires_at), expires_at + 1)
            WHERE id = :id AND expires_at + 0 > %1$s AND owner = :owner AND state = 'R'"""),
    /** Makes the owner's record a running one again, since its transaction may have written it as done already. */
    RENEW_IN_TRANSACTION("""
            UPDATE idem_record SET version = 1, state = 'R', owner = :owner, content = :content, reader = :reader,
                lease_until = %1$s + :lease, ttl = :ttl, namespace = :namespace, operation = :operation,
                caller = :caller, record_key = :key, result = CASE WHEN :free = 1 THEN X'46' END,
                expires_at = COALESCE(NULLIF(%1$s + :lifetime, expires_at), expires_at + 1)
            WHERE id = :id AND owner = :owner"""),
    /** Undoes a completion that was written with its claim. If it comes late, it leaves alone another outcome of the same owner. */
    REOPEN(RENEW_IN_TRANSACTION.standardText + " AND (state = 'R' OR result = :result)"),
    MARK_COMMIT("""
            UPDATE idem_record SET result = NULL, lease_until = GREATEST(%1$s, :earliest_now) + :lease,
                expires_at = COALESCE(NULLIF(GREATEST(%1$s, :earliest_now) + :lease_and_doubt, expires_at), expires_at + 1)
            WHERE id = :id AND expires_at + 0 > %1$s AND owner = :owner AND state = 'R'"""),
    /** It has a name of its own because {@link MySqlDialect} limits the lock wait only outside a transaction. */
    MARK_COMMIT_IN_TRANSACTION(MARK_COMMIT.standardText),
    COMPLETE("""
            UPDATE idem_record SET state = 'D', result = :result, lease_until = NULL, ttl = NULL, namespace = NULL,
                operation = NULL, caller = NULL, record_key = NULL,
                expires_at = COALESCE(NULLIF(GREATEST(%1$s, :earliest_now) + :ttl, expires_at), expires_at + 1)
            WHERE id = :id AND expires_at + 0 > %1$s AND owner = :owner"""),
    /** These two also write or remove the record's journal, in a dialect that {@linkplain Dialect#writesTwoTablesAtOnce can}.
     * A {@linkplain Dialect#writeGroup group} of the second does so in any dialect. */
    CLAIM_WITH_JOURNAL(CLAIM_NEW.standardText),
    COMPLETE_WITH_JOURNAL(COMPLETE.standardText),
    COMPLETE_LATER("""
            UPDATE idem_record SET state = 'D', result = NULL, ttl = NULL, namespace = NULL, operation = NULL,
                caller = NULL, record_key = NULL, lease_until = GREATEST(%1$s, :earliest_now) + :lease,
                expires_at = COALESCE(NULLIF(GREATEST(%1$s, :earliest_now) + :ttl, expires_at), expires_at + 1)
            WHERE id = :id AND expires_at + 0 > %1$s AND owner = :owner"""),
    RELEASE_KEY("DELETE FROM idem_record WHERE id = :id AND expires_at + 0 > %1$s AND owner = :owner"),
    RELEASE_TOKEN("""
            UPDATE idem_record SET version = 1, state = 'I', expires_at = token_until, owner = NULL, content = NULL, reader = NULL,
                result = NULL, lease_until = NULL, ttl = NULL, namespace = NULL, operation = NULL, caller = NULL,
                record_key = NULL
            WHERE id = :id AND expires_at + 0 > %1$s AND owner = :owner"""),
    READ("""
            SELECT version, state, owner, content, reader, result, lease_until, expires_at, %1$s AS clock, token_until
            FROM idem_record WHERE id = :id"""),
    /** Reads the newest row on MySQL and MariaDB, where {@link #READ} shows the transaction's snapshot. */
    READ_NEWEST(READ.standardText),
    /** A done record counts as running while its result is still to come. */
    READ_RUNNING("""
            SELECT version FROM idem_record WHERE id = :id AND expires_at + 0 > %1$s AND lease_until > %1$s
                AND (state = 'R' OR result IS NULL)"""),
    LIST_IN_DOUBT(RecordSql.IN_DOUBT + "namespace = :namespace ORDER BY lease_until DESC LIMIT :limit"),
    /** A claim in a transaction may have no namespace. {@link PostgresDialect} says why. */
    FIND_IN_DOUBT(RecordSql.IN_DOUBT + "id = :id AND COALESCE(namespace, :namespace) = :namespace"),
    /** A counter keeps its value in the column {@code owner}, and never expires. */
    CREATE_COUNTER("""
            INSERT INTO idem_record (id, version, state, expires_at, owner)
            VALUES (:id, 1, 'C', 9223372036854775807, 0)"""),
    INCREMENT_COUNTER("UPDATE idem_record SET owner = owner + 1 WHERE id = :id"),
    READ_COUNTER("SELECT owner FROM idem_record WHERE id = :id"),
    READ_CLOCK("SELECT %1$s"),
    FIND_EXPIRED(
            "SELECT id FROM idem_record WHERE expires_at <= :now ORDER BY expires_at LIMIT " + RecordSql.PURGE_BATCH),
    DELETE_BY_ID("DELETE FROM idem_record WHERE id = :id"),
    CHECK_TABLE("""
            SELECT id, version, state, expires_at, owner, content, reader, lease_until, token_until, ttl, namespace,
                operation, caller, record_key, result FROM idem_record WHERE 1 = 0""");

    public static final int PURGE_BATCH = 500;

    /** A larger result would hold up the rest of a group for longer than a round trip and a commit of its own take. */
    public static final int MAX_GROUPED_BYTES = 16 << 10;

    /** True for a record that a group may read. One of an unknown format would fail the whole group. */
    static final String FITS_A_GROUP =
            "version IN (" + RecordReader.FORMAT_VERSION + ", " + RecordReader.VERSION_WITH_STEPS
                    + ") AND (result IS NULL OR OCTET_LENGTH(result) <= " + MAX_GROUPED_BYTES + ")";

    private static final String IN_DOUBT = """
            SELECT id, owner, content, reader, token_until, ttl, operation, caller, record_key, lease_until
            FROM idem_record WHERE state = 'R' AND result IS NULL AND lease_until <= %1$s AND expires_at + 0 > %1$s AND\s""";

    final String standardText;

    RecordSql(String standardText) {
        this.standardText = standardText;
    }

    /** True for the statements that a repeat sends first. */
    boolean beginsAClaim() {
        return this == CLAIM_NEW || this == CLAIM_TOKEN || this == SPEND_TOKEN || marksItsTransaction();
    }

    boolean marksItsTransaction() {
        return this == CLAIM_AND_MARK || this == CLAIM_AS_DONE;
    }
}
