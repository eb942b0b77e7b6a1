package dev.idem.jdbc.internal.driver;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.lang.System.Logger.Level;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.jspecify.annotations.Nullable;

/**
 * Cancels a statement that takes too long. {@code setQueryTimeout} would do the same, but MySQL's driver ignores it with
 * {@code enableQueryTimeouts=false}, which is a part of {@code useConfigs=maxPerformance}.
 */
public final class StatementTimeout {

    public interface Execution<T> {
        T run(PreparedStatement statement) throws SQLException;
    }

    private StatementTimeout() {}

    public static <T> T run(PreparedStatement statement, int seconds, Execution<T> execution) throws SQLException {
        CountDownLatch ended = new CountDownLatch(1);
        CompletableFuture<Boolean> late = new CompletableFuture<Boolean>().completeOnTimeout(true, seconds, SECONDS);
        CompletableFuture<@Nullable Void> cancelling = late.thenCompose(isLate -> isLate
                ? CompletableFuture.runAsync(() -> cancelUntil(ended, statement), StatementTimeout::startThread)
                : completedFuture(null));
        try {
            return execution.run(statement);
        } catch (SQLException e) {
            // MySQL's driver reports a cancellation with neither a code nor an SQL state.
            throw late.isDone() && e.getSQLState() == null ? new SQLTimeoutException(e.getMessage(), e) : e;
        } finally {
            late.complete(false);
            ended.countDown();
            // A cancellation that is still on its way would hit the connection's next statement.
            cancelling.join();
        }
    }

    /** It tries again each second, because a driver ignores the cancellation of a statement that it has yet to send. */
    private static void cancelUntil(CountDownLatch ended, PreparedStatement statement) {
        try {
            do {
                statement.cancel();
            } while (!ended.await(1, SECONDS));
        } catch (SQLException | InterruptedException | RuntimeException e) {
            System.getLogger(StatementTimeout.class.getName())
                    .log(Level.WARNING, "A statement that waits for a locked record could not be cancelled.", e);
        }
    }

    /** A cancellation opens a connection, which must not hold up the JVM's one timer thread. */
    private static void startThread(Runnable task) {
        Thread thread = new Thread(task, "idem-cancel");
        thread.setDaemon(true);
        thread.start();
    }
}
