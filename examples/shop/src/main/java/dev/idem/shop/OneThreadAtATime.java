package dev.idem.shop;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.autoconfigure.condition.ConditionalOnExpression;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.stereotype.Component;

/**
 * The data source for the shop's H2 file, which lets one thread at a time hold connections. A shop on PostgreSQL or MySQL
 * needs nothing like it.
 *
 * <p>At each commit H2 saves its tables one after another, while other threads go on writing. The file can then hold half
 * of another thread's transaction, and kill -9 makes that permanent. A pool of one would not be enough, since Idem opens
 * a second pool beside it. This is no pool, so Idem's own threads take their turns here too.
 */
@Component("dataSource")
@ConditionalOnExpression("environment['spring.datasource.url'].matches('jdbc:h2:(?!mem:).*')")
public class OneThreadAtATime extends DriverManagerDataSource implements AutoCloseable {

    private final Lock turn = new ReentrantLock(true);

    /** Runs nothing. H2 closes its file with the last connection. */
    private final Connection keepsFileOpen;

    OneThreadAtATime(@Value("${spring.datasource.url}") String url) throws SQLException {
        super(url);
        keepsFileOpen = DriverManager.getConnection(url);
    }

    @Override
    @SuppressWarnings("LockNotBeforeTry") // Closing the connection ends the turn.
    protected Connection getConnectionFromDriverManager(String url, Properties properties) throws SQLException {
        turn.lock();
        try {
            return endingTurnOnClose(DriverManager.getConnection(url, properties));
        } catch (SQLException | RuntimeException e) {
            turn.unlock();
            throw e;
        }
    }

    @Override
    public void close() throws SQLException {
        keepsFileOpen.close();
    }

    private Connection endingTurnOnClose(Connection connection) {
        AtomicBoolean closed = new AtomicBoolean();
        return (Connection) Proxy.newProxyInstance(
                getClass().getClassLoader(), new Class<?>[] {Connection.class}, (proxy, method, arguments) -> {
                    try {
                        return method.getName().equals("equals")
                                ? proxy == arguments[0]
                                : method.invoke(connection, arguments);
                    } catch (InvocationTargetException e) {
                        throw e.getTargetException();
                    } finally {
                        if (method.getName().equals("close") && !closed.getAndSet(true)) {
                            turn.unlock();
                        }
                    }
                });
    }
}
