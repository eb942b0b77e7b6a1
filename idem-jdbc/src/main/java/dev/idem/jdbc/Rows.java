package dev.idem.jdbc;

import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.nio.ByteBuffer;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Instant;
import java.util.Objects;
import java.util.Optional;

/** Reads records from rows. */
final class Rows {

    private Rows() {}

    /** Returns nothing for a row that has expired. */
    static Optional<Found> found(Claim claim, ResultSet row) throws SQLException {
        long now = row.getLong(9);
        if (row.getLong("expires_at") <= now) {
            return Optional.empty();
        }
        requireKnownVersion(row);
        String state = row.getString("state");
        if (state.equals("I")) {
            // The token is good, so the write failed because an open transaction is spending it.
            return Optional.of(Found.Signal.BUSY);
        }
        long owner = row.getLong("owner");
        if (owner == claim.owner()) {
            return Optional.of(Found.Signal.ACQUIRED);
        }
        return Optional.of(new Found.Existing(
                state(row, state.equals("D"), now),
                owner,
                digest(row, "content"),
                digest(row, "reader"),
                Objects.requireNonNullElse(row.getBytes("result"), new byte[0])));
    }

    /** A row that is neither won nor seen was committed while the statement waited for it. */
    static Found foundInBatch(ResultSet row) throws SQLException {
        long now = row.getLong("now");
        if (row.getBoolean("won") || row.getLong("expires_at") <= now) {
            return row.getBoolean("won") ? Found.Signal.ACQUIRED : Found.Signal.BUSY;
        }
        requireKnownVersion(row);
        return new Found.Existing(
                state(row, row.getBoolean("done"), now), row.getLong("owner"), Digest.NONE, Digest.NONE, new byte[0]);
    }

    static Store.Doubt doubt(ResultSet row) throws SQLException {
        Claim claim = new Claim(
                digest(row, "id"),
                row.getLong("owner"),
                digest(row, "content"),
                digest(row, "reader"),
                row.getObject("token_until") != null,
                false,
                new Claim.Times(0, 0, row.getLong("ttl")),
                new Label(
                        row.getString("namespace"),
                        row.getString("operation"),
                        row.getString("caller"),
                        row.getString("record_key")));
        return new Store.Doubt(claim, Instant.ofEpochMilli(row.getLong("lease_until")));
    }

    private static Found.State state(ResultSet row, boolean done, long now) throws SQLException {
        if (done) {
            return Found.State.DONE;
        }
        return row.getLong("lease_until") > now ? Found.State.RUNNING : Found.State.IN_DOUBT;
    }

    private static void requireKnownVersion(ResultSet row) throws SQLException {
        if (row.getInt("version") != Sql.VERSION) {
            throw new SQLException("A record has format " + row.getInt("version") + ", from a newer release of Idem");
        }
    }

    static Digest digest(ResultSet row, String column) throws SQLException {
        return Digest.read(ByteBuffer.wrap(row.getBytes(column)));
    }
}
