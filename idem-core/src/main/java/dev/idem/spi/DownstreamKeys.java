package dev.idem.spi;

import java.util.HashMap;
import java.util.Map;
import java.util.function.UnaryOperator;

/**
 * Numbers one attempt's outgoing requests, so that a re-run gives each the key that it had. Their content plays no part
 * in a key: a request with a fresh timestamp must be refused downstream, and not be taken for a new one.
 */
public final class DownstreamKeys {
    private final UnaryOperator<String> derivedKey;
    private final Map<String, Integer> counts = new HashMap<>();
    private final Map<Object, String> unanswered = new HashMap<>();

    public DownstreamKeys(UnaryOperator<String> derivedKey) {
        this.derivedKey = derivedKey;
    }

    /** Returns the next key for the target, or the key of an equal request that is still unanswered. */
    public synchronized String keyFor(String target, Object request) {
        String earlier = unanswered.remove(request);
        return earlier != null ? earlier : derivedKey.apply(target + " #" + counts.merge(target, 1, Integer::sum));
    }

    /** Remembers a request that may have taken effect, so that the work's own retry of it is sent under the same key. */
    public synchronized void noteUnanswered(Object request, String key) {
        unanswered.put(request, key);
    }
}
