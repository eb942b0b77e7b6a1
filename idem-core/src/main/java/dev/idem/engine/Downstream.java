package dev.idem.engine;

import dev.idem.Attempt;
import java.util.HashMap;
import java.util.Map;

/**
 * Numbers one attempt's outgoing requests, so that a re-run gives each the key that it had. Their content plays no part
 * in a key: one that has a fresh timestamp must be refused downstream, not taken for a new request.
 */
public final class Downstream {
    private final Attempt attempt;
    private final Map<String, Integer> counts = new HashMap<>();
    private final Map<Object, String> unanswered = new HashMap<>();

    public Downstream(Attempt attempt) {
        this.attempt = attempt;
    }

    /** Returns the next key for the target, or that of an equal request whose outcome is still open. */
    public synchronized String keyFor(String target, Object request) {
        String earlier = unanswered.remove(request);
        return earlier != null ? earlier : attempt.derivedKey(target + " #" + counts.merge(target, 1, Integer::sum));
    }

    /** Keeps a key for the work's own retry of a request that may have taken effect. */
    public synchronized void leftOpen(Object request, String key) {
        unanswered.put(request, key);
    }
}
