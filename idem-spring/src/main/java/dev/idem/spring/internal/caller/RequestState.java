package dev.idem.spring.internal.caller;

/** What the guarded services of one {@link ServedRequest} share. A transport makes one for each request. It is thread-safe. */
public final class RequestState {

    private boolean hasReplayed;
    private boolean hasRun;

    /** Notes that a service which took the request's key has been answered, from the store or by running. */
    public synchronized void noteCall(boolean replayed) {
        hasReplayed |= replayed;
        hasRun |= !replayed;
    }

    /** Returns whether services took the request's key, and each was replayed. The transport then marks its response. */
    public synchronized boolean isReplay() {
        return hasReplayed && !hasRun;
    }
}
