package dev.idem.spring.internal.messaging;

import dev.idem.IdemException;
import dev.idem.internal.support.Backoff;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ConcurrentLruCache;

/**
 * Makes the messages of one container wait if their listener fails with the refusal of a call further in, such as that of a guarded
 * service. The container's error handling would use up its retries long before a lease ends, and might then drop the message.
 *
 * <p>Design note. The listener may have effects of its own before that call, so it is not run again to find out whether the wait is
 * over. The store is asked instead. A message that has gone back to its broker is recognised when it returns, and goes on waiting.
 */
final class InnerRefusals {

    /** The least time between two runs for one message. It matters where the store cannot show that the obstacle still stands. */
    private static final Backoff BETWEEN_RUNS = new Backoff(Duration.ofMillis(200), Duration.ofMinutes(10));

    /** A message that is forgotten costs its listener one more run. */
    private static final int MAX_REMEMBERED = 1_000;

    /**
     * The latest refusal of a message.
     *
     * @param earlier how often the message was refused before
     * @param notBefore a {@link System#nanoTime}
     */
    private record Refusal(IdemException why, int earlier, long notBefore) {

        static Refusal after(@Nullable Refusal last, IdemException why) {
            int earlier = last == null ? 0 : last.earlier + 1;
            return new Refusal(
                    why,
                    earlier,
                    System.nanoTime() + BETWEEN_RUNS.pause(earlier).toNanos());
        }
    }

    private final MessageWaits waits;
    private final boolean unguarded;
    private final ConcurrentLruCache<Object, AtomicReference<@Nullable Refusal>> byMessage =
            new ConcurrentLruCache<>(MAX_REMEMBERED, message -> new AtomicReference<>());

    InnerRefusals(MessageWaits waits, ListenerContainer container) {
        this.waits = waits;
        this.unguarded = container.methods().isEmpty();
    }

    /** Runs the container's call of its listener, and throws what hands the message back if it must go on waiting elsewhere. */
    @Nullable
    Object runListener(Delivery delivery, MethodInvocation call) throws Throwable {
        if (unguarded) {
            delivery.reserveFor(List.of(), "");
        }
        Refusal last = recall(delivery);
        while (last == null || awaitEnd(last, delivery)) {
            delivery.blockedAt = 0;
            try {
                return delivery.runListener(((ProxyMethodInvocation) call).invocableClone()::proceed);
            } catch (RuntimeException | Error failure) {
                IdemException why = waits.reasonToWaitIn(failure);
                if (why == null || delivery.isPostponed() || !delivery.canRunAgain()) {
                    throw failure;
                }
                delivery.dropAcknowledgments();
                delivery.blockAtFailure(failure);
                last = Refusal.after(last, why);
            }
            if (isInContainersTransaction()) {
                // What the failed run has sent or written must be rolled back before the next run. The wait comes
                // first, since a
                // broker counts each rollback, and might give the message to one instance after another.
                boolean unused = awaitEnd(last, delivery);
                break;
            }
        }
        byMessage.get(delivery.identity(delivery.blockedAt)).set(last);
        throw delivery.handBack(last.why);
    }

    /** Takes the refusal for which one of the delivery's messages was handed back out of the memory. Returns null if there is none. */
    private @Nullable Refusal recall(Delivery delivery) {
        int messages = delivery.batchSize() < 0 ? 1 : delivery.batchSize();
        for (int i = 0; i < messages && byMessage.size() > 0; i++) {
            Object identity = delivery.identity(i);
            if (byMessage.contains(identity)) {
                Refusal last = byMessage.get(identity).get();
                byMessage.remove(identity);
                delivery.blockedAt = i;
                return last;
            }
        }
        return null;
    }

    /** Returns false if the message must go back to its container, and true if the listener may have it now. */
    private boolean awaitEnd(Refusal last, Delivery delivery) {
        long start = System.nanoTime();
        for (int pauses = 0; System.nanoTime() - last.notBefore < 0 || waits.wouldRefuseAgain(last.why); pauses++) {
            if (!waits.pause(delivery.group(), delivery, last.why, start, pauses)) {
                return false;
            }
        }
        return !delivery.wasTakenBack();
    }

    /** The listener's own transactions have ended by now, so whatever is still bound to the thread is the container's. */
    private static boolean isInContainersTransaction() {
        return !TransactionSynchronizationManager.getResourceMap().isEmpty();
    }
}
