package dev.idem.jdbc.internal;

import static java.util.Objects.requireNonNull;

import dev.idem.jdbc.internal.SqlStatement.Parameters;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.springframework.jdbc.core.RowMapper;

/** Runs the statements of {@link WorkSql} in one dialect. */
public final class WorkStatements {

    /** The name of the parameter whose value is a list, which must not be empty. */
    public static final String LIST = "list";

    private static final Pattern REPEATED = Pattern.compile("\\{each (.*)}|(:list)", Pattern.DOTALL);

    private static final String ID_IN_LIST = "id IN (:list)";

    /** PostgreSQL plans for an array as for a few ids. For a long list it would keep a plan that reads the whole table. */
    private static final String ID_IN_ARRAY = "id = ANY(:ids::bytea[])";

    private record Shape(WorkSql sql, int listSize) {}

    private final Dialect dialect;
    private final Map<Shape, SqlStatement> parsed = new ConcurrentHashMap<>();

    public WorkStatements(Dialect dialect) {
        this.dialect = dialect;
    }

    public int update(Connection connection, WorkSql sql, Parameters values) throws SQLException {
        return statement(sql, values).update(connection, withItems(values));
    }

    /** Runs a statement that has no list for each of several rows. */
    public void batch(Connection connection, WorkSql sql, Parameters[] rows) throws SQLException {
        statement(sql, rows[0]).batch(connection, rows);
    }

    public <T> List<T> query(Connection connection, WorkSql sql, Parameters values, RowMapper<T> mapper)
            throws SQLException {
        return statement(sql, values).query(connection, mapper, withItems(values));
    }

    /** A list is filled up to a power of two with its last value, so that the database has few statements to prepare. */
    private SqlStatement statement(WorkSql sql, Parameters values) {
        boolean asArray = dialect.takesArrays() && sql.text.contains(ID_IN_LIST);
        int size = sql.text.contains(":list") && !asArray ? listOf(values).size() : 1;
        return parsed.computeIfAbsent(new Shape(sql, size == 1 ? 1 : Integer.highestOneBit(size - 1) * 2), this::parse);
    }

    private SqlStatement parse(Shape shape) {
        String hint = dialect.keyHint();
        String text = shape.sql
                .text
                .replace(ID_IN_LIST, dialect.takesArrays() ? ID_IN_ARRAY : ID_IN_LIST)
                .replace("{clock}", dialect.clock)
                .replace("{byKey}", hint)
                .replace("{fromByKey}", hint.isEmpty() ? "FROM idem_work" : "idem_work FROM idem_work " + hint)
                .replace("{inTurn}", dialect.insertingInTurn())
                .replace("{withoutWaiting}", dialect.withoutWaiting());
        return SqlStatement.parse(
                REPEATED.matcher(text)
                        .replaceAll(part -> Matcher.quoteReplacement(IntStream.range(0, shape.listSize)
                                .mapToObj(i -> (part.group(1) != null ? part.group(1) : part.group(2))
                                        .replace(":list", ":list" + i))
                                .collect(Collectors.joining(", ")))),
                0);
    }

    private static Parameters withItems(Parameters values) {
        return name -> {
            if (name.equals("ids")) {
                return listOf(values).toArray(byte[][]::new);
            }
            if (!name.startsWith(LIST)) {
                return values.get(name);
            }
            List<?> list = listOf(values);
            return list.get(Math.min(Integer.parseInt(name, LIST.length(), name.length(), 10), list.size() - 1));
        };
    }

    private static List<?> listOf(Parameters values) {
        return (List<?>) requireNonNull(values.get(LIST));
    }
}
