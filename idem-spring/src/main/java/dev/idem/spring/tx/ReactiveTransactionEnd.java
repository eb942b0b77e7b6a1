package dev.idem.spring.tx;

import dev.idem.engine.Fate;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.reactive.TransactionContext;
import org.springframework.transaction.reactive.TransactionSynchronization;
import org.springframework.transaction.reactive.TransactionSynchronizationManager;
import reactor.core.publisher.Mono;
import reactor.util.context.ContextView;

/** Follows a subscriber's reactive transaction, taking every failure after the commit has begun as unknown. */
public final class ReactiveTransactionEnd implements TransactionSynchronization {
    private final CompletableFuture<Fate> fate = new CompletableFuture<>();
    private volatile boolean commitMayBeSent;

    private ReactiveTransactionEnd() {}

    /** Returns null if the subscriber has no read-write transaction. */
    public static @Nullable CompletableFuture<Fate> of(ContextView context) {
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
        ReactiveTransactionEnd end = new ReactiveTransactionEnd();
        current.registerSynchronization(end);
        return end.fate;
    }

    @Override
    public Mono<Void> beforeCommit(boolean readOnly) {
        return Mono.fromRunnable(() -> commitMayBeSent = true);
    }

    @Override
    public Mono<Void> afterCompletion(int status) {
        return Mono.fromRunnable(() -> fate.complete(
                status == STATUS_COMMITTED ? Fate.COMMITTED : commitMayBeSent ? Fate.UNKNOWN : Fate.ROLLED_BACK));
    }
}
