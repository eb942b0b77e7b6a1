package dev.idem.redis.internal;

import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Lets a caller yield its core a few times before it parks to wait for Redis. With many callers and busy cores, the reply
 * mostly arrives meanwhile, which saves parking and unparking: those cost more than the rest of a command. Callers do not
 * spin when they are few, and only a sample of them does when spinning has stopped paying off.
 */
public final class AdaptiveSpinWait {
    private static final int MIN_CALLERS = 8;
    private static final int MAX_YIELDS = 32;
    private static final int MAX_CREDIT = 256;
    private static final int SAMPLE_ONE_IN = 16;

    private final AtomicInteger callers = new AtomicInteger();

    /** Rises when a spin ends with the reply, and falls when it does not. It has no lock: a lost update is harmless. */
    private int credit;

    /** Counts the caller as waiting until {@link #exit}, and returns whether it should {@link #spin}. */
    public boolean enter() {
        return callers.incrementAndGet() >= MIN_CALLERS
                && (credit > 0 || ThreadLocalRandom.current().nextInt(SAMPLE_ONE_IN) == 0);
    }

    public void exit() {
        callers.decrementAndGet();
    }

    @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on what the scheduler does with a yield.
    public void spin(RedisCommand command, CommandBatcher batcher) {
        for (int i = 0; i < MAX_YIELDS && !command.isDone(); i++) {
            Thread.yield();
            batcher.flushIfIdle(command);
        }
        batcher.handOff(command);
        int before = credit;
        int after = command.isDone() ? Math.min(before + 1, MAX_CREDIT) : Math.max(before - 1, 0);
        if (after != before) {
            credit = after;
        }
    }
}
