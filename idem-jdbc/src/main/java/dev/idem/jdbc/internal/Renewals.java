package dev.idem.jdbc.internal;

import static java.util.stream.Collectors.toMap;

import dev.idem.jdbc.internal.Dialect.Failure;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Store.Renewal;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.BinaryOperator;
import java.util.function.Function;

/**
 * Renews many unrelated leases with one UPDATE, which skips the rows that transactions have locked. Only if that leaves some
 * out does a read tell which, and why.
 *
 * <p>The UPDATE locks and commits in one round trip. In a transaction of several, a connection that went silent would keep
 * all of its rows locked for as long as the server took to notice.
 */
final class Renewals {

    private static final Comparator<Claim> BY_LEASE =
            Comparator.comparingLong(claim -> claim.times().lease());

    private record Hold(Digest id, long owner) {
        Hold(Claim claim) {
            this(claim.id(), claim.owner());
        }
    }

    private final Dialect dialect;
    private final Connection connection;

    /** The connection must have auto-commit. */
    Renewals(Dialect dialect, Connection connection) {
        this.dialect = dialect;
        this.connection = connection;
    }

    List<Renewal> renew(List<Claim> claims) throws SQLException {
        List<Claim> distinct = List.copyOf(claims.stream()
                .collect(toMap(Hold::new, Function.identity(), BinaryOperator.maxBy(BY_LEASE)))
                .values());
        long start = dialect.readClock(connection);
        if (write(distinct) == distinct.size()) {
            return Collections.nCopies(claims.size(), Renewal.RENEWED);
        }
        Map<Hold, Long> leaseEnds = dialect
                .alone(on -> new RenewalSql(dialect).readRunning(on, distinct, (row, n) -> {
                    Hold hold = new Hold(RecordReader.digest(row, "id"), row.getLong("owner"));
                    return Map.entry(hold, row.getLong("lease_until"));
                }))
                .run(connection)
                .stream()
                .collect(toMap(Map.Entry::getKey, Map.Entry::getValue));
        return claims.stream()
                .map(claim -> {
                    Long end = leaseEnds.get(new Hold(claim));
                    if (end == null) {
                        return Renewal.LOST;
                    }
                    return end >= start + claim.times().lease() ? Renewal.RENEWED : Renewal.UNKNOWN;
                })
                .toList();
    }

    /** Returns how many records it renewed. */
    private int write(List<Claim> claims) throws SQLException {
        try {
            return dialect.renewUnlocked(connection, claims);
        } catch (SQLException e) {
            if (dialect.classify(e) == Failure.OTHER) {
                throw e;
            }
            // Where locked rows cannot be skipped, one fails the statement. Halving keeps it from costing other leases.
            int half = claims.size() / 2;
            return half == 0 ? 0 : write(claims.subList(0, half)) + write(claims.subList(half, claims.size()));
        }
    }
}
