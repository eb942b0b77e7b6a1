package dev.idem.bench.durable;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;

/** One library's way to do an operation. Each operation leaves one charged purchase, and reaches the {@link Receiver} once. */
interface Work {
    String INSERT = "INSERT INTO purchase (id, charge) VALUES (?, ?)";
    String UPDATE = "UPDATE purchase SET charge = ? WHERE id = ?";

    /** The argument of a workflow, or the payload of an entry. */
    record Order(long id, String text) {}

    void perform(Order order) throws Exception;

    /** Returns the tables that are emptied before each turn, separated by commas. */
    String tables();

    /** Returns what follows FROM in a query for the rows of the library's unfinished work. */
    default String unfinished() {
        return tables();
    }

    /** For libraries whose transactions hand out a connection. */
    static void execute(Connection connection, String sql, Object... values) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            for (int i = 0; i < values.length; i++) {
                statement.setObject(i + 1, values[i]);
            }
            statement.executeUpdate();
        }
    }
}
