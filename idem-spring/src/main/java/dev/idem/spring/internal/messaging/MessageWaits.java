package dev.idem.spring.internal.messaging;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.internal.support.Backoff;
import dev.idem.internal.support.Causes;
import dev.idem.internal.support.LogRateLimiter;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Decides which refusals make a message wait, and makes the pauses of a wait on the listener's thread. */
final class MessageWaits {

    private static final Logger LOG = System.getLogger(ListenerAdapter.class.getName());
    private static final Backoff PAUSES = new Backoff(Duration.ofMillis(10), Duration.ofSeconds(1));

    private final boolean deadLetterInDoubt;
    private final Predicate<IdemException> wouldRefuseAgain;
    private final LogRateLimiter warnings = new LogRateLimiter(Duration.ofSeconds(30));
    private volatile boolean closing;

    MessageWaits(boolean deadLetterInDoubt, Predicate<IdemException> wouldRefuseAgain) {
        this.deadLetterInDoubt = deadLetterInDoubt;
        this.wouldRefuseAgain = wouldRefuseAgain;
    }

    void noteClosing() {
        closing = true;
    }

    /** Returns whether a message that is refused like this must wait, or else goes to the container's error handling. */
    boolean mustWaitFor(IdemException refusal) {
        return refusal instanceof IdemException.OutcomeUnknown
                ? !deadLetterInDoubt
                : refusal.retryAfter().isPresent();
    }

    /** Returns the refusal among a failure's causes if that makes a message wait, or else null. */
    @Nullable
    IdemException reasonToWaitIn(Throwable failure) {
        return Causes.of(failure, IdemException.class)
                .findFirst()
                .filter(this::mustWaitFor)
                .orElse(null);
    }

    /** See {@link dev.idem.spi.Engine#wouldRefuseAgain}. */
    boolean wouldRefuseAgain(IdemException refusal) {
        return wouldRefuseAgain.test(refusal);
    }

    /**
     * Makes one pause in a message's wait. Returns false if the message must go back to its container instead.
     *
     * @param start the {@link System#nanoTime} at which the wait began
     * @param pauses how many pauses came before
     */
    boolean pause(String receiver, Delivery delivery, RuntimeException why, long start, int pauses) {
        log(receiver, why);
        return !(closing && delivery.leavesOnClosing())
                && delivery.waitsInPlace(why, Duration.ofNanos(System.nanoTime() - start))
                && sleep(PAUSES.pause(pauses));
    }

    /** Returns false if the thread was interrupted. */
    static boolean sleep(Duration pause) {
        try {
            Thread.sleep(pause.toMillis());
            return true;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    private void log(String receiver, RuntimeException why) {
        boolean serious = why instanceof IdemException.StoreUnavailable
                || why instanceof IdemException.OutcomeUnknown
                || why instanceof SetupException;
        LOG.log(
                serious && warnings.tryAcquire() ? Level.WARNING : Level.DEBUG,
                () -> "A message for " + receiver + " waits: " + why.getMessage());
    }
}
