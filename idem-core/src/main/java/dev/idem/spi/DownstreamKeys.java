package dev.idem.spi;

import dev.idem.store.Digest;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Gives one run of guarded work a key for each target that it calls, such as {@code POST /charges}. It is thread safe.
 *
 * <p>A key depends on the attempt and the target alone, so a re-run on any JVM sends the same one. A second request to
 * a target is refused, since nothing would identify it in a re-run: its position shifts when a loop's elements change,
 * and its content changes with a timestamp. Either would send a finished request under a new key.
 *
 * <p>The exception is the work's own retry. A request that ends without a success leaves its key open, and an equal
 * request then gets that key. An unequal one is refused, or it could be answered with the first one's result.
 */
public final class DownstreamKeys {
    private final UnaryOperator<String> derivedKey;
    private final Map<String, Request> latest = new HashMap<>();

    public DownstreamKeys(UnaryOperator<String> derivedKey) {
        this.derivedKey = derivedKey;
    }

    /**
     * Begins a request to the target, and returns its key.
     *
     * @throws IllegalStateException if the target has had a request, unless that left its key open and had this query
     */
    public synchronized String keyFor(String target, @Nullable String query) {
        Request earlier = latest.get(target);
        if (earlier != null && !(earlier.open && Objects.equals(earlier.query, query))) {
            throw secondRequestTo(target);
        }
        // Downstream services have stored the keys of this step, so its text must not change.
        String key = derivedKey.apply(target + " #1");
        latest.put(target, new Request(target, query, earlier == null ? null : earlier.body));
        return key;
    }

    /** Returns the request that {@link #keyFor} has begun last for the target. */
    public synchronized Request latestTo(String target) {
        return Objects.requireNonNull(latest.get(target));
    }

    private static IllegalStateException secondRequestTo(String target) {
        return new IllegalStateException("This guarded call has already sent " + target + ", and Idem derives only one"
                + " key for a method and path, so this request was not sent. Set the key header of each such request"
                + " yourself, from Attempt.current().derivedKey(\"pay \" + merchantId), with an id that is the same in"
                + " every run. A retry needs no key of its own if it follows a failure, with the same query and body.");
    }

    private record Body(Digest digest, @Nullable Object source) {}

    /** One request, with the tries that the HTTP client makes of it. */
    public static final class Request {
        private final String target;
        private final @Nullable String query;
        private final @Nullable Body earlierBody;
        private volatile @Nullable Body body;
        private volatile boolean open;

        private Request(String target, @Nullable String query, @Nullable Body earlierBody) {
            this.target = target;
            this.query = query;
            this.earlierBody = earlierBody;
            this.body = earlierBody;
        }

        /** True if {@link #noteBody} may refuse a body from this source, so that none of it may be sent before. */
        public boolean comparesBodyFrom(@Nullable Object source) {
            return earlierBody != null && (source == null || !source.equals(earlierBody.source()));
        }

        /**
         * Notes the request's body, against which a retry's is compared.
         *
         * @param source the object that writes the body, or null. Bodies from one source count as equal, although a
         *     multipart body gets a new boundary each time that it is written.
         * @throws IllegalStateException if the key was sent with another body
         */
        public void noteBody(Digest digest, @Nullable Object source) {
            if (earlierBody != null && comparesBodyFrom(source) && !digest.equals(earlierBody.digest())) {
                throw secondRequestTo(target);
            }
            body = new Body(digest, source);
        }

        /** Notes that the request has ended without a whole, successful response, so that it may be sent again. */
        public void leaveOpen() {
            open = true;
        }

        /** Notes that the HTTP client is sending the request again by itself, so that no other request gets its key. */
        public void resume() {
            open = false;
        }
    }
}
