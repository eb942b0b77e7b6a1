package dev.idem.jdbc.internal;

import static java.util.stream.Collectors.groupingBy;

import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.store.Claim;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.ToLongFunction;
import org.springframework.jdbc.core.RowMapper;

/** Makes and runs one statement of {@link Renewals}. Its parts must be made in the order in which they stand in its text. */
final class RenewalSql {

    /** MariaDB turns a list of 1,000 values, or of 500 pairs, into a subquery, and may then scan the table. */
    private static final int MAX_LIST = 499;

    private final Dialect dialect;
    private final List<Parameters> values = new ArrayList<>();

    RenewalSql(Dialect dialect) {
        this.dialect = dialect;
    }

    /** Reads {@code id}, {@code owner} and {@code lease_until} of the running records that have the claims' ids. */
    <T> List<T> readRunning(Connection connection, List<Claim> claims, RowMapper<T> mapper) throws SQLException {
        String text = "SELECT id, owner, lease_until FROM " + dialect.tableByKey() + " WHERE " + running(claims);
        return statement(text).query(connection, mapper, values.toArray(Parameters[]::new));
    }

    /** Returns how many records it renewed. */
    int renewUnlocked(Connection connection, List<Claim> claims) throws SQLException {
        String text = dialect.updateUnlocked(
                () -> "lease_until = " + fromNow(claims, claim -> claim.times().lease()) + ", expires_at = "
                        + fromNow(
                                claims,
                                claim -> claim.times().lease() + claim.times().doubt()),
                () -> running(claims) + " AND " + heldByOneOf(claims));
        return statement(text).update(connection, values.toArray(Parameters[]::new));
    }

    private String running(List<Claim> claims) {
        claims.forEach(claim -> values.add(name -> claim.id().bytes()));
        return in("id", "?", claims.size()) + " AND state = 'R' AND expires_at + 0 > " + dialect.clock;
    }

    private String heldByOneOf(List<Claim> claims) {
        for (Claim claim : claims) {
            values.add(name -> claim.id().bytes());
            values.add(name -> claim.owner());
        }
        return in("(id, owner)", "(?, ?)", claims.size());
    }

    /** Returns an expression for the moment at which each claim's time ends. It lists no claims for the commonest time. */
    private String fromNow(List<Claim> claims, ToLongFunction<Claim> time) {
        List<List<Claim>> groups = claims.stream().collect(groupingBy(time::applyAsLong)).values().stream()
                .sorted(Comparator.comparingInt(List::size))
                .toList();
        long commonest = time.applyAsLong(groups.get(groups.size() - 1).get(0));
        StringJoiner cases =
                new StringJoiner(" ", "CASE ", " ELSE " + commonest + " END").setEmptyValue(String.valueOf(commonest));
        for (List<Claim> group : groups.subList(0, groups.size() - 1)) {
            cases.add("WHEN " + heldByOneOf(group) + " THEN " + time.applyAsLong(group.get(0)));
        }
        return dialect.clock + " + " + cases;
    }

    private static String in(String columns, String element, int size) {
        StringJoiner lists = new StringJoiner(" OR ", "(", ")");
        for (int left = size; left > 0; left -= MAX_LIST) {
            lists.add(columns + " IN (" + String.join(", ", Collections.nCopies(Math.min(left, MAX_LIST), element))
                    + ")");
        }
        return lists.toString();
    }

    private static SqlStatement statement(String text) {
        return new SqlStatement(text, List.of("value"), 0);
    }
}
