package dev.idem.spring.internal.tx;

import dev.idem.internal.support.Futures;
import dev.idem.spi.Engine;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.reactive.TransactionContext;
import org.springframework.transaction.reactive.TransactionSynchronization;
import org.springframework.transaction.reactive.TransactionSynchronizationManager;
import reactor.core.publisher.Mono;
import reactor.util.context.ContextView;

/** Follows a subscriber's reactive transaction. Its watchers may block, so they run on other threads. */
public final class ReactiveTransaction implements TransactionSynchronization {

    private final WatchedTransaction watched = new WatchedTransaction();
    private final Engine engine;

    private ReactiveTransaction(Engine engine) {
        this.engine = engine;
    }

    /** Returns null if the subscriber has no read-write transaction. */
    public static @Nullable WatchedTransaction of(ContextView context, Engine engine) {
        if (!context.hasKey(TransactionContext.class)) {
            return null;
        }
        TransactionSynchronizationManager current =
                new TransactionSynchronizationManager(context.get(TransactionContext.class));
        if (!current.isActualTransactionActive()
                || !current.isSynchronizationActive()
                || current.isCurrentTransactionReadOnly()) {
            return null;
        }
        ReactiveTransaction transaction = new ReactiveTransaction(engine);
        current.registerSynchronization(transaction);
        return transaction.watched;
    }

    @Override
    public Mono<Void> beforeCommit(boolean readOnly) {
        return offload(() -> {
            watched.beforeCommit();
            watched.commitMayBeSent();
        });
    }

    @Override
    public Mono<Void> afterCompletion(int status) {
        return offload(() -> watched.end(status == STATUS_COMMITTED));
    }

    /** The application's operators go on on the action's thread, and may block, so that is one of the few workers only at need. */
    private Mono<Void> offload(Runnable action) {
        return Mono.fromFuture(
                () -> CompletableFuture.runAsync(action, Futures.orElse(engine.callThreads(), engine.workers())), true);
    }
}
