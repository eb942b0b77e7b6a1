package dev.idem.spring.internal.outgoing;

import dev.idem.internal.support.Backoff;
import dev.idem.spi.DownstreamKeys;
import dev.idem.spi.RunningAttempt;
import dev.idem.store.Digest;
import java.security.NoSuchAlgorithmException;
import java.security.SecureRandom;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** The tries of one call to another service, over any transport: their key, and the pauses between them. */
public final class OutgoingCall {

    // UUID.randomUUID() reads a file, which would block an event loop.
    private static final SecureRandom RANDOM = generator();

    private final int maxTries;
    private final Backoff pauses;
    private final DownstreamKeys.@Nullable Request derived;
    private final String key;
    private int tries;

    /**
     * Begins a call.
     *
     * @param keys those of the guarded work that makes the call, or null for a random key
     * @param target names what is called. Other services have stored keys that were derived from it, so it must not change.
     * @throws IllegalStateException if the attempt has already called the target
     */
    public OutgoingCall(
            int maxTries, Backoff pauses, @Nullable DownstreamKeys keys, String target, @Nullable String query) {
        this.maxTries = maxTries;
        this.pauses = pauses;

        this.key = keys == null ? randomKey() : keys.keyFor(target, query);
        this.derived = keys == null ? null : keys.latestTo(target);
    }

    public static @Nullable DownstreamKeys keysOf(@Nullable RunningAttempt attempt) {
        return attempt == null ? null : attempt.downstreamKeys();
    }

    public static String randomKey() {
        return random().asUuid();
    }

    public String key() {
        return key;
    }

    /** Returns the call as the running attempt knows it, or null if its key is random. */
    public DownstreamKeys.@Nullable Request derived() {
        return derived;
    }

    /**
     * Notes the message of an RPC, which is compared by {@code equals}.
     *
     * @throws IllegalStateException if the derived key was sent with another message
     */
    public void noteMessage(Object message) {
        if (derived != null) {
            // Equal sources match whatever their digests are, and random digests make all others differ.
            derived.noteBody(random(), message);
        }
    }

    /**
     * Counts a try that may be repeated. Returns the pause before the next, or null if there is to be none.
     *
     * @param asked the least pause that the server has asked for
     */
    public @Nullable Duration pause(Duration asked) {
        if (++tries >= maxTries || asked.compareTo(pauses.longest()) > 0) {
            return null;
        }
        Duration own = pauses.pause(tries - 1);
        return own.compareTo(asked) > 0 ? own : asked;
    }

    /** After anything but a success, the application may make the same call again under the same key. */
    public void end(boolean succeeded) {
        if (derived != null && !succeeded) {
            derived.leaveOpen();
        }
    }

    private static Digest random() {
        return new Digest(RANDOM.nextLong(), RANDOM.nextLong());
    }

    private static SecureRandom generator() {
        try {
            return SecureRandom.getInstance("DRBG");
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }
}
