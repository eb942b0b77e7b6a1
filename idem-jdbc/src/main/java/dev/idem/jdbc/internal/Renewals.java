package dev.idem.jdbc.internal;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toMap;

import dev.idem.jdbc.internal.Dialect.Failure;
import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Store.Renewal;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * Renews many unrelated leases. A read finds the claims that still hold their records, and one UPDATE renews those that no
 * transaction has locked. Only if that leaves some out does a second read tell which.
 *
 * <p>The UPDATE locks and commits in one round trip. In a transaction of several, a connection that went silent would keep
 * all of its rows locked for as long as the server took to notice.
 */
final class Renewals {

    /** MariaDB turns a list of 1,000 values into a subquery, and may then scan the table. */
    private static final int MAX_LIST = 500;

    private static final Comparator<Claim> BY_LEASE =
            Comparator.comparingLong(Renewals::lease).thenComparingLong(Renewals::lifetime);

    /** A running record, and the database's time when it was read. */
    private record Row(long owner, long leaseUntil, long clock) {}

    private final Dialect dialect;
    private final Connection connection;

    /** The connection must have auto-commit. */
Renewals(Dialect dialect, Connection connection) {
        this.dialect = dialect;
        this.connection = connection;
    }

    List<Renewal> renew(List<Claim> claims) throws SQLException {
        Map<Digest, Row> before = read(claims);
        List<Claim> held = List.copyOf(claims.stream()
                .filter(claim -> holds(claim, before.get(claim.id())))
                .collect(toMap(Claim::id, Function.identity(), BinaryOperator.maxBy(BY_LEASE)))
                .values());
        Map<Digest, Row> after = held.isEmpty() || write(held) == held.size() ? null : read(held);
        return claims.stream()
                .map(claim -> {
                    Row old = before.get(claim.id());
                    Row now = after == null ? old : after.get(claim.id());
                    if (old == null || now == null || !holds(claim, old) || !holds(claim, now)) {
                        return Renewal.LOST;
                    }
                    return after == null || now.leaseUntil >= old.clock + lease(claim)
                            ? Renewal.RENEWED
                            : Renewal.UNKNOWN;
                })
                .toList();
    }

    private Map<Digest, Row> read(List<Claim> claims) throws SQLException {
        Values values = new Values();
        SqlStatement query = values.statement("SELECT id, owner, lease_until, " + dialect.clock + " AS clock FROM "
                + dialect.tableByKey() + " WHERE " + running(claims, values));
        Work<List<Map.Entry<Digest, Row>>> work = on -> query.query(
                on,
                (row, n) -> Map.entry(
                        RecordReader.digest(row, "id"),
                        new Row(row.getLong("owner"), row.getLong("lease_until"), row.getLong("clock"))),
                values.all());
        return dialect.alone(work).run(connection).stream().collect(toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    /** Returns how many records it renewed. */
    private int write(List<Claim> held) throws SQLException {
        Values values = new Values();
        SqlStatement update = values.statement(dialect.updateUnlocked(
                () -> "lease_until = " + fromNow(held, Renewals::lease, values) + ", expires_at = "
                        + fromNow(held, Renewals::lifetime, values),
                () -> running(held, values) + " AND " + values.oneOf("owner", held, Claim::owner)));
        try {
            return dialect.commitAtOnce(connection, on -> update.update(on, values.all()));
        } catch (SQLException e) {
            Failure failure = dialect.classify(e);
            if (failure == Failure.OTHER) {
                throw e;
            }
            // Where locked rows cannot be skipped, one fails the statement. Halving keeps it from costing other leases.
            int half = held.size() / 2;
            return half == 0 ? 0 : write(held.subList(0, half)) + write(held.subList(half, held.size()));
        }
    }

    private String running(List<Claim> claims, Values values) {
        return values.oneOf("id", claims, claim -> claim.id().bytes()) + " AND state = 'R' AND expires_at + 0 > "
                + dialect.clock;
    }

    /** Returns an expression for the moment at which each claim's time ends. It lists no ids for the commonest time. */
    private String fromNow(List<Claim> claims, ToLongFunction<Claim> time, Values values) {
        List<List<Claim>> groups = claims.stream().collect(groupingBy(time::applyAsLong)).values().stream()
                .sorted(Comparator.comparingInt(List::size))
                .toList();
        long commonest = time.applyAsLong(groups.get(groups.size() - 1).get(0));
        StringJoiner cases =
                new StringJoiner(" ", "CASE ", " ELSE " + commonest + " END").setEmptyValue(String.valueOf(commonest));
        for (List<Claim> group : groups.subList(0, groups.size() - 1)) {
            cases.add("WHEN " + values.oneOf("id", group, claim -> claim.id().bytes()) + " THEN "
                    + time.applyAsLong(group.get(0)));
        }
        return dialect.clock + " + " + cases;
    }

    private static boolean holds(Claim claim, @Nullable Row row) {
        return row != null && row.owner == claim.owner();
    }

    private static long lease(Claim claim) {
        return claim.times().lease();
    }

    private static long lifetime(Claim claim) {
        return claim.times().lease() + claim.times().doubt();
    }

    /** The values of one statement, whose parts must be made in the order in which they stand in it. */
    private static final class Values {
        private final List<Parameters> values = new ArrayList<>();

        String oneOf(String column, List<Claim> claims, Function<Claim, Object> value) {
            claims.forEach(claim -> values.add(name -> value.apply(claim)));
            StringJoiner lists = new StringJoiner(" OR ", "(", ")");
            for (int left = claims.size(); left > 0; left -= MAX_LIST) {
                lists.add(column + " IN (" + String.join(", ", Collections.nCopies(Math.min(left, MAX_LIST), "?")) + ")");
            }
            return lists.toString();
        }

        SqlStatement statement(String text) {
            return new SqlStatement(text, List.of("value"), 0);
        }

        Parameters[] all() {
            return values.toArray(Parameters[]::new);
        }
    }
}
