package dev.idem.jdbc;

import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.IncorrectResultSizeDataAccessException;
import org.springframework.dao.support.DataAccessUtils;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.util.ClassUtils;

/**
 * The moves that a table's status column may make. Each is one conditional UPDATE in the caller's transaction, so of
 * racing calls one is applied. It is immutable and thread safe: {@link #allow} and {@link #storedAs} return a copy.
 */
public final class Transitions<S extends Enum<S>> {

    private static final String NAME = "(?:[A-Za-z_]\\w*|\"\\w+\"|`\\w+`)";
    private static final Pattern COLUMN = Pattern.compile(NAME);
    private static final Pattern TABLE = Pattern.compile(NAME + "(?:\\." + NAME + ")?");

    private static final boolean HIBERNATE_PRESENT = Stream.of(
                    "org.hibernate.engine.spi.SessionImplementor", "org.springframework.orm.jpa.EntityManagerHolder")
            .allMatch(name -> ClassUtils.isPresent(name, Transitions.class.getClassLoader()));

    private final StatusColumn column;
    private final JdbcTemplate jdbc;
    private final Class<S> type;
    private final Function<S, ?> stored;
    private final Map<S, List<S>> sources;

    private Transitions(StatusColumn column, Class<S> type, Function<S, ?> stored, Map<S, List<S>> sources) {
        this.column = column;
        this.jdbc = new JdbcTemplate(column.dataSource());
        this.type = type;
        this.stored = stored;
        this.sources = sources;
    }

    /**
     * Declares a table with no moves yet, whose status column holds the names of an enum's constants.
     *
     * @param table a plain name, which may have a schema in front, and may be in the database's own quotes
     * @throws IllegalArgumentException if a name is anything else
     */
    public static <S extends Enum<S>> Transitions<S> of(
            DataSource dataSource, String table, String idColumn, String statusColumn, Class<S> states) {
        return new Transitions<>(
                new StatusColumn(
                        dataSource, checked(TABLE, table), checked(COLUMN, idColumn), checked(COLUMN, statusColumn)),
                states,
                Enum::name,
                Map.of());
    }

    /** Sets what the column holds for each state, such as a number. */
    public Transitions<S> storedAs(Function<S, ?> value) {
        return new Transitions<>(column, type, value, sources);
    }

    /** Allows one more move. */
    public Transitions<S> allow(S from, S to) {
        if (from == to) {
            throw new IllegalArgumentException("A move from " + from + " to itself would be applied on every repeat");
        }
        Map<S, List<S>> more = new HashMap<>(sources);
        more.put(to, Stream.concat(allowedFrom(to).stream(), Stream.of(from)).toList());
        return new Transitions<>(column, type, stored, more);
    }

    /**
     * Moves a row, if its state allows that. In a transaction the row then stays locked, whatever the answer. An
     * entity that this thread's Hibernate session has loaded for the row is given the row's status.
     *
     * @throws org.springframework.dao.DataAccessException if the database fails, or the id is not unique
     * @throws IllegalStateException if the row's status is none of the enum's, or if such an entity cannot be
     *     given it. The row is then left as it was.
     */
    public Move<S> move(Object id, S to) {
        if (!HIBERNATE_PRESENT) {
            return moveRow(id, to);
        }
        ManagedEntities entities = new ManagedEntities(column, id);
        entities.requireCanHold(to, stored.apply(to));
        Move<S> move = moveRow(id, to);
        if (!(move instanceof Move.NoSuchRow)) {
            // If another call has moved the row since it was loaded, a flush would undo that move too.
            S state = move instanceof Move.NotAllowed<S> refused ? refused.current() : to;
            entities.applyStatus(state, stored.apply(state));
        }
        return move;
    }

    private Move<S> moveRow(Object id, S to) {
        List<S> from = allowedFrom(to);
        while (from.isEmpty() || !update(id, from, to)) {
            S current = current(id);
            if (current == null) {
                return new Move.NoSuchRow<>();
            }
            if (!from.contains(current)) {
                return current == to ? new Move.AlreadyThere<>() : new Move.NotAllowed<>(current);
            }
            // Another call brought the row to a state that allows the move, between the update and the read.
        }
        return new Move.Applied<>();
    }

    private boolean update(Object id, List<S> from, S to) {
        String sql =
                "UPDATE " + column.table() + " SET " + column.name() + " = ? WHERE " + column.idColumn() + " = ? AND "
                        + column.name() + " IN (" + String.join(", ", Collections.nCopies(from.size(), "?")) + ")";
        int rows = jdbc.update(
                sql,
                Stream.concat(Stream.of(stored.apply(to), id), from.stream().map(stored))
                        .toArray());
        if (rows > 1) {
            throw new IncorrectResultSizeDataAccessException(
                    column.idColumn() + " is not unique in " + column.table(), 1, rows);
        }
        return rows == 1;
    }

    /** Reads FOR UPDATE, because on MySQL a plain SELECT would show the transaction's old snapshot. */
    private @Nullable S current(Object id) {
        String sql = "SELECT " + column.name() + " FROM " + column.table() + " WHERE " + column.idColumn()
                + " = ? FOR UPDATE";
        return DataAccessUtils.singleResult(jdbc.query(sql, (row, index) -> state(row.getString(1)), id));
    }

    private S state(@Nullable String value) {
        return Stream.of(type.getEnumConstants())
                .filter(state ->
                        value != null && String.valueOf(stored.apply(state)).equals(value.stripTrailing()))
                .findFirst()
                .orElseThrow(() -> new IllegalStateException(
                        "A row of " + column.table() + " has a status that is not in " + type));
    }

    private List<S> allowedFrom(S to) {
        return sources.getOrDefault(to, List.of());
    }

    private static String checked(Pattern form, String name) {
        if (!form.matcher(name).matches()) {
            throw new IllegalArgumentException("'" + name + "' is not a plain name of letters, digits and underscores");
        }
        return name;
    }
}
