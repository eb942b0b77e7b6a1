package dev.idem.spring.internal.request;

import dev.idem.spi.RunningAttempt;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Makes the parallel calls of one request wait for each other. See {@link NumberedCall} for why they must.
 *
 * <p>Design note. A turn is open until its record is settled, which may be at the end of its caller's transaction. A call does
 * not wait for a turn that cannot end before the call itself does: that of the call which made it, or an earlier one of its own
 * thread or reactive transaction. The list of open turns is guarded by the lock.
 */
final class Turns {

    private final ReentrantLock lock = new ReentrantLock();
    private final Condition changed = lock.newCondition();
    private final List<Turn> open = new ArrayList<>(1);

    /**
     * Waits for a turn. Returns null if the thread is interrupted, or if no call ahead has ended within the patience.
     *
     * @param owner the reactive transaction in which the call is made, or else its thread
     * @param enclosing the attempt whose work makes the call
     * @param async whether the call's work goes on while its owner makes further calls
     */
    @Nullable
    Turn take(Object owner, @Nullable RunningAttempt enclosing, boolean async, Duration patience) {
        lock.lock();
        try {
            while (!isFreeFor(owner, enclosing)) {
                if (!changed.await(patience.toMillis(), TimeUnit.MILLISECONDS)) {
                    return null;
                }
            }
            Turn turn = new Turn(owner, async);
            open.add(turn);
            return turn;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return null;
        } finally {
            lock.unlock();
        }
    }

    private boolean isFreeFor(Object owner, @Nullable RunningAttempt enclosing) {
        for (int i = open.size() - 1; i >= 0; i--) {
            Turn turn = open.get(i);
            if (Stream.iterate(enclosing, Objects::nonNull, RunningAttempt::outer)
                    .anyMatch(attempt -> attempt.equals(turn.attempt))) {
                // That call has already waited for those before it.
                return true;
            }
            if (turn.worksElsewhere || !turn.owner.equals(owner)) {
                return false;
            }
        }
        return true;
    }

    private void change(Runnable change) {
        lock.lock();
        try {
            change.run();
            changed.signalAll();
        } finally {
            lock.unlock();
        }
    }

    /** One call's turn. */
    final class Turn {

        private final Object owner;
        private boolean worksElsewhere;
        private volatile @Nullable RunningAttempt attempt;

        private Turn(Object owner, boolean worksElsewhere) {
            this.owner = owner;
            this.worksElsewhere = worksElsewhere;
        }

        void runsAs(RunningAttempt running) {
            attempt = running;
        }

        void workHasEnded() {
            change(() -> worksElsewhere = false);
        }

        void close() {
            change(() -> open.remove(this));
        }
    }
}
