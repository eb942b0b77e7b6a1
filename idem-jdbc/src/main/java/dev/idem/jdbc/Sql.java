package dev.idem.jdbc;

import dev.idem.store.Claim;
import dev.idem.store.Label;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The store's statements in one dialect. */
final class Sql {

    static final int VERSION = 1;
    static final int PURGE_BATCH = 500;

    /** How long a transaction may take and still leave the expiry that its claim wrote. */
    private static final long SLACK_MILLIS = 1000;

    private static final long LEAST_TTL_IN_PLACE = 1000 * SLACK_MILLIS;

    private static final List<String> CLAIM_COLUMNS = List.of(
            "owner",
            "content",
            "reader",
            "lease_until",
            "expires_at",
            "ttl",
            "namespace",
            "operation",
            "caller",
            "record_key",
            "result");

    /** The assignments that complete a record. They take its result, the earliest time that it can be, and its ttl. */
    final String done;

    /** The result of a running record. It takes 1 for a claim that is free until a commit, and otherwise 0. */
    final String freeFlag;

    final String isLive;
    final String issue;
    final String insert;
    final String replaceExpired;
    final String claimToken;
    final String spendToken;
    final String takeOver;
    final String renew;
    final String markCommit;
    final String markCommitJoined;
    private final String complete;
    private final String completeInPlace;
    private final String completeLater;
    private final String completeLaterInPlace;
    final String delete;
    final String restoreToken;
    final String read;
    final String readNewest;
    final String inDoubt;
    final String clock;

    /** Makes a record that its claim holds a running one again, whatever its state. */
    final String reopen;

    final String startCounter;
    final String increment = "UPDATE idem_record SET owner = owner + 1 WHERE id = ?";
    final String readCounter = "SELECT owner FROM idem_record WHERE id = ?";
    final String lockExpired = "SELECT id FROM idem_record WHERE expires_at <= ? ORDER BY expires_at LIMIT "
            + PURGE_BATCH + " FOR UPDATE SKIP LOCKED";
    final String deleteById = "DELETE FROM idem_record WHERE id = ?";

    private final Dialect dialect;

    Sql(Dialect dialect) {
        this.dialect = dialect;
        String now = dialect.now;
        String later = now + " + ?";
        String laterInTransaction = "GREATEST(" + now + ", ?) + ?";
        freeFlag = "CASE WHEN ? = 1 THEN " + dialect.freeFlag() + " END";
        List<String> claimValues = List.of("?", "?", "?", later, later, "?", "?", "?", "?", "?", freeFlag);
        String running = IntStream.range(0, CLAIM_COLUMNS.size())
                .mapToObj(i -> CLAIM_COLUMNS.get(i) + " = " + claimValues.get(i))
                .collect(Collectors.joining(", ", "version = " + VERSION + ", state = 'R', ", ""));
        String noLabel = "ttl = NULL, namespace = NULL, operation = NULL, caller = NULL, record_key = NULL";
        String notRunning = "lease_until = NULL, " + noLabel;
        String update = "UPDATE idem_record SET ";
        // The sum keeps the planner off the index on expiry, through which InnoDB would lock other keys' rows.
        isLive = "expires_at + 0 > " + now;
        String live = " WHERE id = ? AND " + isLive;
        String unspent = live + " AND version = " + VERSION + " AND (state = 'I' OR (" + isAbandoned("")
                + " AND token_until > " + now + "))" + dialect.tryLock();
        String tokenEnd = "COALESCE(token_until, expires_at)";
        String owned = live + " AND owner = ?";

        issue = dialect.insertIfAbsent("id, version, state, expires_at", "?, " + VERSION + ", 'I', " + later, false);
        insert = dialect.withoutWaiting(dialect.insertIfAbsent(
                String.join(", ", CLAIM_COLUMNS) + ", id, version, state",
                String.join(", ", claimValues) + ", ?, " + VERSION + ", 'R'",
                true));
        replaceExpired = dialect.withoutWaiting(update + "token_until = NULL, " + running
                + " WHERE id = ? AND (expires_at + 0 <= " + now + " OR " + isAbandoned("") + ")" + dialect.tryLock());
        // MySQL assigns from left to right, so the old expiry is copied before it is changed.
        claimToken = dialect.withoutWaiting(update + "token_until = " + tokenEnd + ", " + running + unspent);
        spendToken = dialect.withoutWaiting(update + "token_until = " + tokenEnd + ", expires_at = " + tokenEnd
                + ", state = 'D', owner = ?, content = ?, reader = ?, result = NULL, " + notRunning + unspent);
        String isInDoubt = "state = 'R' AND result IS NULL AND lease_until <= " + now;
        takeOver = dialect.withoutWaiting(update + running + owned + " AND " + isInDoubt + dialect.tryLock());
        renew = dialect.waitingBriefly(
                update + "lease_until = " + later + ", expires_at = " + later + owned + " AND state = 'R'");
        markCommitJoined = update + "result = NULL, lease_until = " + laterInTransaction + ", expires_at = "
                + laterInTransaction + owned + " AND state = 'R'";
        markCommit = dialect.waitingBriefly(markCommitJoined);
        done = "state = 'D', result = ?, " + notRunning + ", expires_at = " + laterInTransaction;
        complete = update + done + owned;
        completeInPlace = update + "state = 'D', result = ?, " + notRunning + ", expires_at = GREATEST(expires_at, "
                + later + ") WHERE id = ? AND owner = ?";
        String awaitingResult =
                update + "state = 'D', result = NULL, " + noLabel + ", lease_until = " + laterInTransaction;
        completeLater = awaitingResult + ", expires_at = " + laterInTransaction + owned;
        completeLaterInPlace = awaitingResult + ", expires_at = GREATEST(expires_at, " + laterInTransaction
                + ") WHERE id = ? AND owner = ?";
        delete = "DELETE FROM idem_record" + owned;
        restoreToken = update + "state = 'I', expires_at = token_until, owner = NULL, content = NULL, reader = NULL,"
                + " result = NULL, " + notRunning + owned;
        read = "SELECT version, state, owner, content, reader, result, lease_until, expires_at, " + now
                + ", token_until FROM idem_record WHERE id = ?";
        readNewest = dialect.newest(read);
        inDoubt = "SELECT id, owner, content, reader, token_until, ttl, namespace, operation, caller, record_key,"
                + " lease_until FROM idem_record WHERE " + isInDoubt + " AND expires_at > "
                + now + " AND namespace = ? LIMIT ?";
        clock = "SELECT " + now;
        reopen = update + running + " WHERE id = ? AND owner = ?";

        startCounter = dialect.insertIfAbsent(
                "id, version, state, expires_at, owner", "?, " + VERSION + ", 'C', " + Long.MAX_VALUE + ", 0", false);
    }

    /**
     * Returns the condition for a record that was free until a commit, and whose lease lapsed before any. It counts as
     * released.
     *
     * @param qualifier what stands before each column's name
     */
    String isAbandoned(String qualifier) {
        return "(%1$sversion = %2$s AND %1$sstate = 'R' AND %1$sresult IS NOT NULL AND %1$slease_until <= %3$s)"
                .formatted(qualifier, VERSION, dialect.now);
    }

    static int flagOf(Claim claim) {
        return claim.freeUntilCommit() ? 1 : 0;
    }

    Object[] commitMark(Claim claim) {
        Claim.Times times = claim.times();
        long now = dialect.earliestNow();
        return new Object[] {
            now, times.lease(), now, times.lease() + times.doubt(), claim.id().bytes(), claim.owner()
        };
    }

    static Object[] renewal(Claim claim) {
        Claim.Times times = claim.times();
        return new Object[] {
            times.lease(), times.lease() + times.doubt(), claim.id().bytes(), claim.owner()
        };
    }

    Object[] reopening(Claim claim) {
        List<Object> parameters = running(claim);
        parameters.add(claim.owner());
        return parameters.toArray();
    }

    String completing(Claim claim) {
        return endsInPlace(claim) ? completeInPlace : complete;
    }

    Object[] completion(Claim claim, byte[] result) {
        long ttl = claim.times().ttl();
        return endsInPlace(claim)
                ? new Object[] {result, ttl, claim.id().bytes(), claim.owner()}
                : new Object[] {result, dialect.earliestNow(), ttl, claim.id().bytes(), claim.owner()};
    }

    String completingLater(Claim claim) {
        return endsInPlace(claim) ? completeLaterInPlace : completeLater;
    }

    Object[] laterCompletion(Claim claim) {
        Claim.Times times = claim.times();
        long now = dialect.earliestNow();
        return new Object[] {now, times.lease(), now, times.ttl(), claim.id().bytes(), claim.owner()};
    }

    /**
     * Returns whether a claim writes its final expiry at once. No one sees it before its commit, and PostgreSQL then
     * completes it without touching an index.
     */
    boolean endsInPlace(Claim claim) {
        return dialect == Dialect.POSTGRESQL && claim.joined() && claim.times().ttl() >= LEAST_TTL_IN_PLACE;
    }

    /** Returns how long after its claim a record expires. */
    long life(Claim claim) {
        Claim.Times times = claim.times();
        // A lease of zero leaves the record in doubt, which must last its full time.
        return endsInPlace(claim) && times.lease() > 0 ? times.ttl() + SLACK_MILLIS : times.lease() + times.doubt();
    }

    /** Returns the parameters that make a running record, followed by its id. */
    List<Object> running(Claim claim) {
        Claim.Times times = claim.times();
        Label label = claim.label();
        return new ArrayList<>(List.of(
                claim.owner(),
                claim.content().bytes(),
                claim.caller().bytes(),
                times.lease(),
                life(claim),
                times.ttl(),
                label.namespace(),
                label.operation(),
                label.caller(),
                label.key(),
                flagOf(claim),
                claim.id().bytes()));
    }
}
