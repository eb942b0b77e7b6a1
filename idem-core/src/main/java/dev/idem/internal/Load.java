package dev.idem.internal;

import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.runtime.EngineExecutors;
import dev.idem.internal.runtime.Pool;

/** How much of each of its limits an engine is using, for metrics. Nothing here asks a store. */
public final class Load {

    private final ClaimContext context;
    private final EngineExecutors executors;

    Load(ClaimContext context, EngineExecutors executors) {
        this.context = context;
        this.executors = executors;
    }

    public int busyThreads(Pool pool) {
        return executors.threads(pool).getActiveCount();
    }

    public int queuedTasks(Pool pool) {
        return executors.threads(pool).getQueue().size();
    }

    public int queuedWrites() {
        return context.retries().size();
    }

    public int unconfirmedWrites() {
        return context.unconfirmed().size();
    }

    public int waiters() {
        return context.waiters().size();
    }

    public long refusedWaiters() {
        return context.waiters().refused();
    }

    public int leases() {
        return context.leases().size();
    }

    public long failedRenewals() {
        return context.leases().failedRenewals();
    }

    /** Returns the count of the last look at the store, or NaN if that gave none. */
    public double keysInDoubt() {
        return context.doubts().count();
    }
}
