package dev.idem.internal.runtime;

/** The engine's thread pools. They are apart so that one kind of work cannot take the threads of another. */
public enum Pool {
    /** Ends async attempts. Its queue has one task for each attempt or lock whose work has ended. */
    WORKER(64, true),

    /** Runs what may block for long: calls from an event loop, a waiter's reads, and the code that follows a future. */
    CALL(2_000, false),

    /** Renews the leases in routed databases. Its queue has at most one task for each of them. */
    RENEWAL(64, true),
    /** Resumes unfinished operations. It is given one only when a thread is free. */
    RESUME(16, true);

    public final int maxThreads;

    /** If false, the pool rejects a task when all its threads are busy. */
    final boolean queues;

    Pool(int maxThreads, boolean queues) {
        this.maxThreads = maxThreads;
        this.queues = queues;
    }
}
