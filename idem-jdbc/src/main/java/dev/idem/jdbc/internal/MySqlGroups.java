package dev.idem.jdbc.internal;

import dev.idem.jdbc.internal.SqlStatement.Parameters;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The statements of MySQL and MariaDB that write a group of unrelated records. The server spends most of a small write on
 * parsing its statement, so one statement claims or completes them all.
 */
final class MySqlGroups {

    /** Is put before a statement of MariaDB's, which then fails on a locked row. */
    static final String AT_ONCE = "SET STATEMENT innodb_lock_wait_timeout = 0 FOR ";

    /**
     * A block that runs a write, and a read if that has written fewer rows than it should. The read is a shared one, so that
     * repeats do not keep each other out, as they would with {@code ON DUPLICATE KEY UPDATE ... RETURNING}.
     */
    static final String WRITE_OR_READ = "BEGIN NOT ATOMIC %s; IF ROW_COUNT() < %s THEN %s; END IF; END";

    /** The hint keeps a small table from being scanned, and so locked, as a whole. */
    static final String BY_KEY = "idem_record FORCE INDEX (PRIMARY)";

    /** Is followed by a {@link #CLAIM_ROW} for each claim. */
    static final String INSERT_CLAIMS = """
            INSERT IGNORE INTO idem_record (owner, content, reader, lease_until, expires_at, ttl,
                namespace, operation, caller, record_key, result, id, version, state)
            VALUES\s""";

    /** It uses IF, because ShardingSphere loses a parameter that stands in a CASE among the VALUES. */
    static final String CLAIM_ROW = """
            (:owner, :content, :reader, %1$s + :lease, %1$s + :lifetime, :ttl,
                :namespace, :operation, :caller, :key, IF(:free = 1, X'46', NULL), :id, :version, 'R')""";

    private static final Template CLAIM = Template.of(WRITE_OR_READ.formatted(
            AT_ONCE + INSERT_CLAIMS + "{" + CLAIM_ROW + "|, }",
            "{1|+}",
            AT_ONCE
                    + "SELECT id, version, state, owner, content, reader, result, lease_until, expires_at, %1$s AS clock,"
                    + " token_until FROM " + BY_KEY + " WHERE id IN ({:id|, }) AND " + RecordSql.FITS_A_GROUP
                    + " LOCK IN SHARE MODE"));

    private static final String OWNED = "({(id = :id AND owner = :owner)| OR })";
    private static final String LIVE = "expires_at + 0 > %1$s AND " + OWNED;
    private static final String DONE = """
            state = 'D', result = CASE id {WHEN :id THEN :result| } END, lease_until = NULL, ttl = NULL, namespace = NULL,
            operation = NULL, caller = NULL, record_key = NULL,
            expires_at = COALESCE(NULLIF(%1$s + CASE id {WHEN :id THEN :ttl| } END, expires_at), expires_at + 1)""";

    private final Template complete;

    /** Without {@code SET STATEMENT}, a completion skips the locked records. */
    MySqlGroups(boolean withSetStatement) {
        this.complete = Template.of(
                withSetStatement
                        ? AT_ONCE + "UPDATE " + BY_KEY + " SET " + DONE + " WHERE " + LIVE
                        : MySqlDialect.updateSkippingLocked(LIVE, DONE));
    }

    /** Claims new keys on MariaDB. If any was not new it reads them all, and a claim then knows its own record by the owner. */
    static @Nullable Found[] claim(Connection connection, List<Claim> claims, Parameters[] records)
            throws SQLException {
        @Nullable Found[] answers = new Found[claims.size()];
        List<Integer> rows = CLAIM.statement(records.length)
                .queryIfAny(
                        connection,
                        (row, n) -> {
                            Digest id = RecordReader.digest(row, "id");
                            for (int i = 0; i < answers.length; i++) {
                                if (claims.get(i).id().equals(id)) {
                                    answers[i] = RecordReader.foundWithClaim(claims.get(i), row);
                                }
                            }
                            return n;
                        },
                        CLAIM.values(records));
        if (rows == null) {
            Arrays.fill(answers, Found.Signal.ACQUIRED);
        }
        return answers;
    }

    /** Returns the row counts. The server gives only their sum, so they are known only if each record was written. */
    int[] complete(Connection connection, Parameters[] records) throws SQLException {
        boolean written = haveDistinctIds(records)
                && complete.statement(records.length).update(connection, complete.values(records)) == records.length;
        int[] counts = new int[records.length];
        Arrays.fill(counts, written ? 1 : Statement.SUCCESS_NO_INFO);
        return counts;
    }

    /** The statement picks each result by the id alone, so it could give a record the result of an earlier owner. */
    private static boolean haveDistinctIds(Parameters[] records) {
        return Arrays.stream(records)
                        .map(each -> ByteBuffer.wrap((byte[]) Objects.requireNonNull(each.get("id"))))
                        .distinct()
                        .count()
                == records.length;
    }

    /**
     * A text in which each {@code {part|separator}} is repeated for every record. It has parameters only in those parts.
     *
     * @param between the text before, between and after the parts
     */
    private record Template(List<String> between, List<SqlStatement> parts, List<String> separators) {
        private static final Pattern PART = Pattern.compile("\\{([^|]*)\\|([^}]*)}");

        static Template of(String withoutClock) {
            String text = withoutClock.formatted(MySqlDialect.CLOCK);
            List<SqlStatement> parts = new ArrayList<>();
            List<String> separators = new ArrayList<>();
            for (Matcher part = PART.matcher(text); part.find(); ) {
                parts.add(SqlStatement.parse(part.group(1), 0));
                separators.add(part.group(2));
            }
            return new Template(List.of(PART.split(text, -1)), parts, separators);
        }

        SqlStatement statement(int size) {
            StringBuilder text = new StringBuilder(between.get(0));
            for (int i = 0; i < parts.size(); i++) {
                text.append(String.join(
                                separators.get(i),
                                Collections.nCopies(size, parts.get(i).text())))
                        .append(between.get(i + 1));
            }
            return new SqlStatement(text.toString(), List.of("value"), 0);
        }

        /** Returns one value for each placeholder of the statement. */
        Parameters[] values(Parameters[] records) {
            List<Parameters> values = new ArrayList<>();
            for (SqlStatement part : parts) {
                for (Parameters record : records) {
                    part.parameterNames().forEach(name -> values.add(unused -> record.get(name)));
                }
            }
            return values.toArray(Parameters[]::new);
        }
    }
}
