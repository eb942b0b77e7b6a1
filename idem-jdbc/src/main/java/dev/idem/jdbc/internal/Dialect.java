package dev.idem.jdbc.internal;

import static dev.idem.SetupException.Kind.DATABASE_SETUP;
import static java.util.Objects.requireNonNull;

import dev.idem.SetupException;
import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.jdbc.internal.connection.Work;
import dev.idem.jdbc.internal.driver.ShardingSphere;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Store.Renewal;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What differs between databases: the text of statements, the meaning of errors, and the ways to write in bulk. */
public abstract class Dialect {

    /** What a failed statement says about other transactions, and about its own. */
    public enum Failure {
        DUPLICATE_KEY,
        /** Another transaction holds the row. Only the statement has failed. */
        ROW_LOCKED,
        SERIALIZATION_FAILURE,
        /** The database has aborted the statement's transaction to resolve a conflict, such as a deadlock. */
        ABORTED_BY_CONFLICT,
        /** The statement waited too long, and the database has aborted its whole transaction. */
        ABORTED_BY_TIMEOUT,
        /** An earlier error had already aborted the statement's transaction. */
        ALREADY_ABORTED,
        OTHER;

        /** True for the failures after which applications retry a transaction. */
        public boolean isRetryable() {
            return this == SERIALIZATION_FAILURE || this == ABORTED_BY_CONFLICT;
        }
    }

    /** What the database can do, as seen through the pool, the driver and any proxy. */
    public enum Feature {
        /** A transaction commits as a whole or not at all. Without that, no record may join a transaction. */
        ATOMIC_COMMIT,
        /** {@link Dialect#writeGroup} writes many records in one round trip. */
        GROUP_WRITE,
        /** {@link Dialect#writeGroup} can do so for completions, even if it cannot for other writes. */
        GROUP_COMPLETION,
        /** A claim that writes nothing reads the record in the same round trip. */
        CLAIM_OR_READ,
        /** {@link Dialect#claimAll} claims many records in one statement. */
        BULK_CLAIM,
        /** MariaDB's {@code SET STATEMENT}, which gives one statement a lock timeout of its own. */
        SET_STATEMENT,
        /** MySQL's {@code FOR SHARE NOWAIT}. */
        SHARE_NOWAIT,
        /** PostgreSQL's {@code SKIP LOCKED}, which ShardingSphere cannot parse. */
        SKIP_LOCKED,
        /** Several PostgreSQL statements can go in one text, and so in one round trip. Druid's wall filter forbids that. */
        SEVERAL_STATEMENTS
    }

    public final String schemaResource;

    /** Makes the index through which open keys are listed. */
    public final NamespaceIndex index;

    /** True if concurrent writes can share a group commit. */
    public final boolean writesInBulk;

    /** The database's time in milliseconds, as an expression. */
    final String clock;

    private final Set<Feature> features;
    private final Map<RecordSql, SqlStatement> statements = new EnumMap<>(RecordSql.class);

    Dialect(
            String schemaFile,
            String clock,
            NamespaceIndex index,
            Set<Feature> features,
            Function<RecordSql, SqlStatement> parser) {
        this.clock = clock;
        this.index = index;
        this.schemaResource = "dev/idem/jdbc/" + schemaFile;
        this.features = Set.copyOf(features);
        this.writesInBulk = features.contains(Feature.GROUP_WRITE);
        for (RecordSql sql : RecordSql.values()) {
            statements.put(sql, parser.apply(sql));
        }
    }

    /**
     * Makes the dialect for a connection's database, with the fastest statements that work through that connection. The
     * trials write nothing and end no transaction, and the table need not exist yet.
     *
     * @param lockSpace keeps the advisory locks of one PostgreSQL schema apart from those of the others
     */
    public static Dialect of(Connection connection, long lockSpace) throws SQLException {
        Set<Feature> features = EnumSet.noneOf(Feature.class);
        if (!ShardingSphere.spansDatabases(connection)) {
            features.add(Feature.ATOMIC_COMMIT);
        }
        String product = connection.getMetaData().getDatabaseProductName();
        return switch (product) {
            case "PostgreSQL" -> PostgresDialect.of(connection, features, lockSpace);
            case "MySQL", "MariaDB" -> MySqlDialect.of(connection, features);
            case "H2" -> new H2Dialect(features);
            default ->
                throw new SetupException(
                        DATABASE_SETUP,
                        "Idem cannot keep its records in " + product + ".",
                        "Use PostgreSQL, MySQL, MariaDB or H2, or set idem.store=redis.");
        };
    }

    public abstract Failure classify(SQLException e);

    /** Returns a query that locks those of the ids {@code %s} that have expired, and waits for no other transaction. */
    final String lockExpired() {
        return "SELECT id FROM " + tableByKey() + " WHERE id IN (%s) AND expires_at + 0 <= " + clock + " FOR UPDATE "
                + withoutWaiting();
    }

    final String tableByKey() {
        return ("idem_record " + keyHint()).strip();
    }

    /** Returns any hint that makes a statement find its rows by their ids. */
    String keyHint() {
        return "";
    }

    /** Returns what follows an INSERT so that several that wait for one id, whose row is going to be deleted, get it in turn. */
    String insertingInTurn() {
        return "";
    }

    /** Returns whether a list of ids can be one parameter. */
    boolean takesArrays() {
        return false;
    }

    /** Returns whether one statement can write a record and its journal; see {@link RecordSql#CLAIM_WITH_JOURNAL}. */
    public boolean writesTwoTablesAtOnce() {
        return false;
    }

    /** Returns whether a transaction that the database has rolled back stays failed until its end, where Idem sees that. */
    public boolean showsEachRollback() {
        return false;
    }

    /**
     * Returns for how long the expiry that {@link RecordSql#CLAIM_AS_DONE} writes is still a whole ttl away, or 0 if that statement
     * must not be used. Without a further statement, InnoDB and H2 do not show that they have rolled a transaction back.
     */
    public long earlyCompletionMillis(Claim claim) {
        return 0;
    }

    /** Returns whether an UPDATE in this thread's transaction would conflict with those of other rows; see {@link PostgresWrite}. */
    public boolean needsUpsertsInThisTransaction() {
        return false;
    }

    /** Returns a time that the database's clock has surely reached, for one whose clock stands still in a transaction. */
    public long earliestNow() {
        return 0;
    }

    /** Returns an UPDATE that waits for no locked row. Its two parts are asked for in the order in which they stand. */
    String updateUnlocked(Supplier<String> changes, Supplier<String> condition) {
        return "UPDATE idem_record SET " + changes.get() + " WHERE id IN (SELECT id FROM idem_record WHERE "
                + condition.get() + " FOR UPDATE " + withoutWaiting() + ")";
    }

    /** Returns what follows FOR UPDATE in a statement that must not wait. */
    String withoutWaiting() {
        return "SKIP LOCKED";
    }

    /** Renews and commits at once, on a connection with auto-commit. Returns how many records it renewed. */
    int renewUnlocked(Connection connection, List<Claim> claims) throws SQLException {
        return new RenewalSql(this).renewUnlocked(connection, claims);
    }

    final long readClock(Connection connection) throws SQLException {
        return statement(RecordSql.READ_CLOCK)
                .query(connection, (row, n) -> row.getLong(1))
                .get(0);
    }

    public final boolean has(Feature feature) {
        return features.contains(feature);
    }

    public final SqlStatement statement(RecordSql sql) {
        return requireNonNull(statements.get(sql));
    }

    /** Returns the values for a claim. {@code :lifetime} is the time from a claim until its record expires. */
    public Parameters parameters(Claim claim) {
        return standardParameters(claim);
    }

    static Parameters standardParameters(Claim claim) {
        Claim.Times times = claim.times();
        return name -> switch (name) {
            case "id" -> claim.id().bytes();
            case "owner" -> claim.owner();
            case "version" -> claim.hasSteps() ? RecordReader.VERSION_WITH_STEPS : RecordReader.FORMAT_VERSION;
            case "content" -> claim.content().bytes();
            case "reader" -> claim.caller().bytes();
            case "lease" -> times.lease();
            case "lease_and_doubt", "lifetime" -> times.lease() + times.doubt();
            case "ttl" -> times.ttl();
            // Each listing reads all records that have a namespace, so one that is never in doubt gets none.
            case "namespace" -> times.doubt() > 0 ? claim.label().namespace() : null;
            case "operation" -> claim.label().operation();
            case "caller" -> claim.label().caller();
            case "key" -> claim.label().key();
            case "free" -> claim.freeUntilCommit() ? 1 : 0;
            case "lock" -> claim.id().high();
            case "result" -> new byte[0]; // A completion with a result overrides this.
            case "earliest_now" -> 0L; // H2Dialect overrides this, because H2's clock can be behind.
            default -> throw new IllegalArgumentException("A claim has no parameter :" + name);
        };
    }

    /** Adapts work that belongs to no transaction of the application's, and that may commit statement by statement. */
    public <T> Work<T> alone(Work<T> work) {
        return work;
    }

    /** Runs the work in a transaction of its own, which waits for concurrent writes and does not fail on them. */
    public <T> T inTransaction(Connection connection, Work<T> work) throws SQLException {
        return withAutoCommit(false, connection, on -> work.runAndCommit(on));
    }

    /** Sets the isolation with a statement. {@code setTransactionIsolation} would change the session, which a proxy lends to others. */
    static <T> T inTransactionAt(SqlStatement isolation, Connection connection, Work<T> work) throws SQLException {
        if (!connection.getAutoCommit()) {
            // The pool's test query may have begun a transaction, whose isolation can no longer be set.
            connection.commit();
        }
        Work<T> isolated = on -> {
            isolation.update(on);
            return work.run(on);
        };
        return withAutoCommit(false, connection, on -> isolated.runAndCommit(on));
    }

    /** Runs queries that lock nothing, whatever the default isolation is, as a part of work that is {@link #alone}. */
    public <T> T readWithoutLocks(Connection connection, Work<T> queries) throws SQLException {
        return queries.run(connection);
    }

    static <T> T withAutoCommit(boolean autoCommit, Connection connection, Work<T> work) throws SQLException {
        if (connection.getAutoCommit() == autoCommit) {
            return work.run(connection);
        }
        connection.setAutoCommit(autoCommit);
        try {
            return work.run(connection);
        } finally {
            // A pool closes a connection that has failed, and the error of that failure must not be hidden.
            if (!connection.isClosed()) {
                connection.setAutoCommit(!autoCommit);
            }
        }
    }

    /**
     * Competes for a record. Returns {@code ACQUIRED} if the statement wrote its row. Otherwise it returns the record that is
     * in the way if it could read that in the same round trip, and else null.
     */
    public @Nullable Found claim(Connection connection, RecordSql sql, Claim claim, Parameters values)
            throws SQLException {
        return statement(sql).update(connection, values) > 0 ? Found.Signal.ACQUIRED : null;
    }

    /** Makes unrelated claims as {@link #writeGroup} would, and returns an answer for each as {@link #claim} does. */
    public @Nullable Found[] claimGroup(Connection connection, RecordSql sql, List<Claim> claims) throws SQLException {
        int[] counts = writeGroup(connection, sql, parametersOfEach(claims));
        @Nullable Found[] answers = new Found[counts.length];
        Arrays.setAll(answers, i -> counts[i] > 0 ? Found.Signal.ACQUIRED : null);
        return answers;
    }

    /** Returns whether all of the claims still owned their records. */
    public boolean renewAll(Connection connection, List<Claim> claims) throws SQLException {
        RecordSql sql = claims.get(0).joined() ? RecordSql.RENEW_IN_TRANSACTION : RecordSql.RENEW;
        return statement(sql).updateEach(connection, parametersOfEach(claims));
    }

    /** Renews unrelated leases, and waits for no locked row. Returns an answer for each claim, in their order. */
    public List<Renewal> renewEach(Connection connection, List<Claim> claims) throws SQLException {
        return withAutoCommit(true, connection, on -> new Renewals(this, on).renew(claims));
    }

    /** Changes a record that the claim already owns. Returns false if it does not own it. */
    public boolean writeAsOwner(Connection connection, RecordSql sql, Claim claim, Parameters values)
            throws SQLException {
        return statement(sql).update(connection, values) > 0;
    }

    /** Sets the answer of each claim that a bulk statement settles. The caller makes the other claims one by one. */
    public void claimAll(Connection connection, List<Claim> claims, Found[] answers) throws SQLException {}

    /** Splits a batch into the parts that {@link #completeAll} can take. */
    public List<List<Claim>> partition(List<Claim> claims) {
        return List.of(claims);
    }

    /** Completes the claims with an empty result, and returns whether all of them still owned their records. */
    public boolean completeAll(Connection connection, List<Claim> claims) throws SQLException {
        return statement(RecordSql.COMPLETE).updateEach(connection, parametersOfEach(claims));
    }

    /**
     * Writes a group commit in one transaction, and must not wait long for a locked row. Returns the row counts, which are
     * negative where they are not known.
     */
    public int[] writeGroup(Connection connection, RecordSql sql, Parameters[] records) throws SQLException {
        return statement(sql).batch(connection, records);
    }

    public final Parameters[] parametersOfEach(List<Claim> claims) {
        return claims.stream().map(this::parameters).toArray(Parameters[]::new);
    }
}
