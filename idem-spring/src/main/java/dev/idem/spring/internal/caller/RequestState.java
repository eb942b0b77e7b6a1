package dev.idem.spring.internal.caller;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What the guarded methods of one {@link ServedRequest} share. A transport makes one for each request. It is thread-safe. */
public final class RequestState {

    private final Consumer<Boolean> replayListener;
    private final Map<Object, Object> shared = new ConcurrentHashMap<>(4);
    private boolean hasReplayed;
    private boolean hasRun;
    private volatile @Nullable String spentToken;

    /** For a transport that asks {@link #isReplay} as it sends the response. */
    public RequestState() {
        this(replay -> {});
    }

    /** The listener is told each time that {@link #isReplay} changes, on any thread. It must not block. */
    public RequestState(Consumer<Boolean> replayListener) {
        this.replayListener = replayListener;
    }

    /**
     * Notes a guarded call in this request. A controller method, or a service that takes the request's key, is always noted. A
     * service with any other key is noted only if it fails.
     *
     * @param replayed true if the call got a stored result, and false if it ran, failed or was rejected
     */
    public synchronized void noteCall(boolean replayed) {
        boolean before = isReplay();
        hasReplayed |= replayed;
        hasRun |= !replayed;
        if (isReplay() != before) {
            replayListener.accept(!before);
        }
    }

    /** Returns whether services took the request's key, and each was replayed. The transport then marks its response. */
    public synchronized boolean isReplay() {
        return hasReplayed && !hasRun;
    }

    /** Returns whether a guarded method has taken the request's key or token, or a guarded service has failed in it. */
    public synchronized boolean hasGuardedCall() {
        return hasReplayed || hasRun;
    }

    /** Notes that the store has accepted the token for a guarded handler of this request. */
    public void noteSpent(String token) {
        spentToken = token;
    }

    public boolean hasSpent(String token) {
        return token.equals(spentToken);
    }

    /** Returns the one object that the request has under a key, and makes it if there is none yet. */
    public <T> T shared(Object key, Class<T> type, Supplier<T> initial) {
        return type.cast(shared.computeIfAbsent(key, unused -> initial.get()));
    }
}
