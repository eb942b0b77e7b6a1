package dev.idem.jdbc;

import dev.idem.store.Claim;
import dev.idem.store.Digest;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Claims and completes a whole batch in one statement each, since MariaDB spends most of a write on its statement. */
final class MariaDbBatch {

    /** Far below the server's limits on a packet and on parameters. */
    private static final int MAX_ROWS = 1000;

    private MariaDbBatch() {}

    static List<List<Claim>> parts(List<Claim> claims) {
        return IntStream.iterate(0, from -> from < claims.size(), from -> from + MAX_ROWS)
                .mapToObj(from -> claims.subList(from, Math.min(from + MAX_ROWS, claims.size())))
                .toList();
    }

    /** Returns the ids that had no row, and now have their claim's. It fails as a whole if any is held. */
    static Set<Digest> insert(Connection connection, Sql sql, List<Claim> claims) throws SQLException {
        String values = sql.insert.substring(sql.insert.indexOf("VALUES ") + "VALUES".length());
        return Set.copyOf(Statements.query(
                connection,
                sql.insert + ("," + values).repeat(claims.size() - 1) + " RETURNING id",
                row -> Rows.digest(row, "id"),
                claims.stream().map(sql::running).flatMap(List::stream).toArray()));
    }

    /** Returns whether all were held. The hint keeps a small table from being scanned, and so locked, as a whole. */
    static boolean complete(Connection connection, Sql sql, List<Claim> claims) throws SQLException {
        String one = "(id = ? AND owner = ?)";
        Stream<Object> ids =
                claims.stream().flatMap(claim -> Stream.of(claim.id().bytes(), claim.owner()));
        return Statements.count(
                        connection,
                        "UPDATE idem_record FORCE INDEX (PRIMARY) SET " + sql.done + " WHERE " + sql.isLive + " AND ("
                                + (one + " OR ").repeat(claims.size() - 1) + one + ")",
                        0,
                        Stream.concat(
                                        Stream.of(
                                                new byte[0],
                                                0,
                                                claims.get(0).times().ttl()),
                                        ids)
                                .toArray())
                == claims.size();
    }
}
