package dev.idem.jdbc.internal.connection;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.concurrent.atomic.AtomicBoolean;

/** Lends a connection to code that closes it when it is done. */
public final class BorrowedConnection {

    public interface Return {
        void run() throws SQLException;
    }

    private BorrowedConnection() {}

    /** Returns a connection whose first {@code close} runs the action, in place of closing the real one. */
    public static Connection of(Connection real, Return giveBack) {
        AtomicBoolean returned = new AtomicBoolean();
        return (Connection) Proxy.newProxyInstance(
                BorrowedConnection.class.getClassLoader(),
                new Class<?>[] {Connection.class},
                (proxy, method, arguments) -> {
                    if (method.getName().equals("close")) {
                        if (returned.compareAndSet(false, true)) {
                            giveBack.run();
                        }
                        return null;
                    }
                    try {
                        return method.invoke(real, arguments);
                    } catch (InvocationTargetException e) {
                        throw e.getTargetException();
                    }
                });
    }
}
