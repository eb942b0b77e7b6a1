package dev.idem.jdbc.internal;

import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.nio.ByteBuffer;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** Turns rows of {@code idem_record} into the store's answers. {@link RecordSql} explains the states. */
public final class RecordReader {

    static final int FORMAT_VERSION = 1;
    static final int VERSION_WITH_STEPS = 101;

    private RecordReader() {}

    /** Reads the row that was in a claim's way. Returns null if it has expired or is abandoned. */
    public static @Nullable Found found(Claim claim, ResultSet row) throws SQLException {
        long now = row.getLong("clock");
        if (row.getLong("expires_at") <= now) {
            return null;
        }
        requireKnownVersion(row);
        String stored = row.getString("state");
        byte[] result = row.getBytes("result");
        Found.State state = state(row, stored.equals("D"), result != null, now);
        boolean abandoned = stored.equals("R") && state == Found.State.IN_DOUBT && result != null;
        if (stored.equals("I") || (abandoned && row.getLong("token_until") > now)) {
            // The token can be claimed, so the write failed only because an open transaction holds its row.
            return Found.Signal.BUSY;
        }
        if (abandoned) {
            return null;
        }
        long owner = row.getLong("owner");
        if (owner == claim.owner()) {
            return Found.Signal.ACQUIRED;
        }
        return new Found.Existing(
                state,
                owner,
                digest(row, "content"),
                digest(row, "reader"),
                state == Found.State.DONE && result != null ? result : new byte[0]);
    }

    /**
     * Like {@link #found}, for a row that was read together with the claim. That row may be older than what stopped the claim,
     * so a token that looks free is left to a later read.
     */
    static @Nullable Found foundWithClaim(Claim claim, ResultSet row) throws SQLException {
        Found found = found(claim, row);
        return found == Found.Signal.BUSY ? null : found;
    }

    /** Reads a row of the claim in {@link PostgresBatch}. */
    static Found foundInBatch(ResultSet row) throws SQLException {
        long now = row.getLong("clock");
        if (row.getBoolean("won")) {
            return Found.Signal.ACQUIRED;
        }
        // The snapshot shows no live record, so another transaction holds the row, or has just committed it.
        if (row.getBoolean("absent")) {
            return Found.Signal.BUSY;
        }
        requireKnownVersion(row);
        return row.getBoolean("own")
                ? Found.Signal.ACQUIRED
                : new Found.Existing(
                        state(row, row.getBoolean("done"), row.getBoolean("has_result"), now),
                        row.getLong("owner"),
                        Digest.NONE,
                        Digest.NONE,
                        new byte[0]);
    }

    public static Store.Doubt doubt(ResultSet row, String namespace) throws SQLException {
        Claim claim = new Claim(
                digest(row, "id"),
                row.getLong("owner"),
                digest(row, "content"),
                digest(row, "reader"),
                row.getObject("token_until") != null,
                false,
                new Claim.Times(0, 0, row.getLong("ttl")),
                new Label(namespace, row.getString("operation"), row.getString("caller"), row.getString("record_key")));
        return new Store.Doubt(claim, Instant.ofEpochMilli(row.getLong("lease_until")));
    }

    /** A done record whose result is still to come (see {@code completeLater}) counts as running until its lease ends. */
    private static Found.State state(ResultSet row, boolean done, boolean hasResult, long now) throws SQLException {
        if (row.getLong("lease_until") > now && !(done && hasResult)) {
            return Found.State.RUNNING;
        }
        return done ? Found.State.DONE : Found.State.IN_DOUBT;
    }

    private static void requireKnownVersion(ResultSet row) throws SQLException {
        if (row.getInt("version") != FORMAT_VERSION && row.getInt("version") != VERSION_WITH_STEPS) {
            throw new SQLException("A record has format " + row.getInt("version") + ", from a newer release of Idem");
        }
    }

    static Digest digest(ResultSet row, String column) throws SQLException {
        return Digest.read(ByteBuffer.wrap(row.getBytes(column)));
    }
}
