package dev.idem.jdbc;

import static java.util.Objects.requireNonNull;

import dev.idem.jdbc.SqlStatement.Parameters;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** What differs between databases: the text of statements, the meaning of errors, and the ways to write in bulk. */
abstract class Dialect {

    /** What a failed statement says about other transactions, and about its own. */
    enum Failure {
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
        boolean isRetryable() {
            return this == SERIALIZATION_FAILURE || this == ABORTED_BY_CONFLICT;
        }
    }

    final String schemaResource;

    /** True if {@link #claimAll} and {@link #writeGroup} can write many records in one round trip. */
    final boolean writesInBulk;

    private final Map<RecordSql, SqlStatement> statements = new EnumMap<>(RecordSql.class);

    Dialect(String schemaFile, boolean writesInBulk, Function<RecordSql, SqlStatement> parser) {
        this.schemaResource = "dev/idem/jdbc/" + schemaFile;
        this.writesInBulk = writesInBulk;
        for (RecordSql sql : RecordSql.values()) {
            statements.put(sql, parser.apply(sql));
        }
    }

    abstract Failure classify(SQLException e);

    final SqlStatement statement(RecordSql sql) {
        return requireNonNull(statements.get(sql));
    }

    /** Returns the values for a claim. {@code :lifetime} is the time from a claim until its record expires. */
    Parameters parameters(Claim claim) {
        Claim.Times times = claim.times();
        return name -> switch (name) {
            case "id" -> claim.id().bytes();
            case "owner" -> claim.owner();
            case "content" -> claim.content().bytes();
            case "reader" -> claim.caller().bytes();
            case "lease" -> times.lease();
            case "lease_and_doubt", "lifetime" -> times.lease() + times.doubt();
            case "ttl" -> times.ttl();
            case "namespace" -> claim.label().namespace();
            case "operation" -> claim.label().operation();
            case "caller" -> claim.label().caller();
            case "key" -> claim.label().key();
            case "free" -> claim.freeUntilCommit() ? 1 : 0;
            case "lock" -> claim.id().high();
            case "grouped" -> false; // GroupCommit overrides this.
            case "result" -> new byte[0]; // A completion with a result overrides this.
            case "earliest_now" -> 0L; // H2Dialect overrides this, because H2's clock can be behind.
            default -> throw new IllegalArgumentException("A claim has no parameter :" + name);
        };
    }

    /** Changes a record that the claim already owns. Returns false if it does not own it. */
    boolean writeAsOwner(Connection connection, RecordSql sql, Claim claim, Parameters values) throws SQLException {
        return statement(sql).update(connection, values) > 0;
    }

    /** Sets the answer of each claim that a bulk statement settles. The caller makes the other claims one by one. */
    void claimAll(Connection connection, List<Claim> claims, Found[] answers) throws SQLException {}

    /** Splits a batch into the parts that {@link #completeAll} can take. */
    List<List<Claim>> partition(List<Claim> claims) {
        return List.of(claims);
    }

    /** Completes the claims with an empty result, and returns whether all of them still owned their records. */
    boolean completeAll(Connection connection, List<Claim> claims) throws SQLException {
        return statement(RecordSql.COMPLETE).updateEach(connection, parametersOfEach(claims));
    }

    /** Writes a {@link GroupCommit} in one transaction, and returns the row counts. It must fail on a locked row. */
    int[] writeGroup(Connection connection, RecordSql sql, Parameters[] records) throws SQLException {
        return statement(sql).batch(connection, records);
    }

    final Parameters[] parametersOfEach(List<Claim> claims) {
        return claims.stream().map(this::parameters).toArray(Parameters[]::new);
    }
}
