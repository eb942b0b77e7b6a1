package dev.idem.spi.transaction;

import java.util.function.Consumer;

/**
 * Follows one transaction of the application.
 *
 * @param beforeCommit runs after the application's own hooks and flush, just before the commit is sent. If it throws, the
 *     transaction rolls back.
 * @param ended is told once how the transaction ended, or that a rollback to a savepoint undid the watched work
 */
public record TransactionWatcher(Runnable beforeCommit, Consumer<TransactionOutcome> ended) {}
