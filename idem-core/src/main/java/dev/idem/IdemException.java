package dev.idem;

import dev.idem.internal.support.Troubleshooting;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A refusal: the guarded work had no effect on this call, or its steps are unfinished. Over HTTP it becomes an RFC 9457 problem.
 *
 * <p>{@link #getMessage} is for the log. It may name methods or quote SQL, and it ends with a pointer to the entry for the
 * {@link #code} in {@code docs/troubleshooting.md}. Show users {@link #userMessage}.
 */
public abstract sealed class IdemException extends RuntimeException {

    private static final long serialVersionUID = 1L;
    private static final Duration SOON = Duration.ofSeconds(1);

    private final int status;
    private final String code;
    private transient volatile @Nullable Function<Locale, Optional<String>> customMessage;

    private IdemException(int status, String code, String message, @Nullable Throwable cause) {
        super(Troubleshooting.withPointer(message, code), cause);
        this.status = status;
        this.code = code;
    }

    /** Returns the HTTP status of this refusal. */
    public int status() {
        return status;
    }

    /** Returns the stable name of this refusal, such as {@code key-reused}. */
    public String code() {
        return code;
    }

    /**
     * Returns text to show to an end user: the {@link #customMessage} if there is one, or else Idem's own, in Chinese for
     * a Chinese locale and in English for any other. Idem's text holds nothing of the call or of the cause.
     */
    public String userMessage(Locale locale) {
        return customMessage(locale).orElseGet(() -> UserMessages.of(code, locale));
    }

    /** Returns the application's own text for this refusal, such as the {@code message} of an annotation. */
    public Optional<String> customMessage(Locale locale) {
        Function<Locale, Optional<String>> texts = customMessage;
        return texts == null ? Optional.empty() : texts.apply(locale);
    }

    /** Sets the application's own text for each locale. It is not serialized with the exception. */
    public void useCustomMessage(Function<Locale, Optional<String>> texts) {
        customMessage = texts;
    }

    /** Returns when to try the same call again, or nothing if that would not help. */
    public Optional<Duration> retryAfter() {
        return Optional.empty();
    }

    /** The call has no key, or a blank one. */
    public static final class KeyMissing extends IdemException {
        private static final long serialVersionUID = 1L;
        private final String source;

        public KeyMissing(String source) {
            super(400, "key-missing", "The call has no key: nothing was found in " + source, null);
            this.source = source;
        }

        /** Returns the header or expression that should have given the key. */
        public String source() {
            return source;
        }
    }

    /** The key is not 1 to 255 printable ASCII characters. */
    public static final class KeyInvalid extends IdemException {
        private static final long serialVersionUID = 1L;

        public KeyInvalid(String message) {
            super(400, "key-invalid", message, null);
        }
    }

    /** The token is unknown, expired or someone else's. These look alike on purpose. */
    public static final class TokenInvalid extends IdemException {
        private static final long serialVersionUID = 1L;

        public TokenInvalid() {
            super(400, "token-invalid", "The token is unknown, has expired or was issued to another caller", null);
        }
    }

    /** Nothing says who is calling. */
    public static final class CallerUnknown extends IdemException {
        private static final long serialVersionUID = 1L;

        public CallerUnknown() {
            super(401, "caller-unknown", "The request has no known caller", null);
        }
    }

    /** The application has tenants, and nothing says which one this call is for. */
    public static final class TenantUnknown extends IdemException {
        private static final long serialVersionUID = 1L;

        public TenantUnknown(String operation) {
            super(
                    400,
                    "tenant-unknown",
                    "The tenant of a call to " + operation + " is unknown. Name it on the annotation, as in tenant ="
                            + " \"#merchant\"; or make the call inside idem.runAs(caller, work); or set global = true if"
                            + " all tenants share the key or lock.",
                    null);
        }
    }

    /** The work was done before, and its result is not given to this call. */
    public static final class Duplicate extends IdemException {
        private static final long serialVersionUID = 1L;

        public Duplicate(String operation) {
            this(operation, null);
        }

        public Duplicate(String operation, @Nullable Throwable cause) {
            super(409, "duplicate", operation + " was already carried out for this key", cause);
        }
    }

    /** An earlier attempt may or may not have taken effect. */
    public static final class OutcomeUnknown extends IdemException {
        private static final long serialVersionUID = 1L;

        public OutcomeUnknown(String operation) {
            super(409, "outcome-unknown", "An earlier attempt at " + operation + " may have taken effect", null);
        }

        /** For an operation with steps, which can say why it is in doubt. */
        public OutcomeUnknown(String operation, String reason, @Nullable Throwable cause) {
            super(409, "outcome-unknown", operation + " is in doubt. " + reason, cause);
        }
    }

    /** Another attempt holds the key, or this one has failed and Idem goes on with it. */
    public static final class InProgress extends IdemException {
        private static final long serialVersionUID = 1L;

        public InProgress(String operation) {
            super(409, "in-progress", "Another attempt at " + operation + " holds this key", null);
        }

        /** For an attempt that has failed, and is going to be resumed with no client. */
        public InProgress(String operation, Throwable failure) {
            super(
                    409,
                    "in-progress",
                    operation + " is unfinished, and goes on in the background. It failed with " + failure,
                    failure);
        }

        @Override
        public Optional<Duration> retryAfter() {
            return Optional.of(SOON);
        }
    }

    /** Another call holds the lock. */
    public static final class Locked extends IdemException {
        private static final long serialVersionUID = 1L;

        public Locked(String name) {
            super(409, "locked", "Another call holds the lock " + name + " on this key", null);
        }

        @Override
        public Optional<Duration> retryAfter() {
            return Optional.of(SOON);
        }
    }

    /** The content is past a limit on its size or depth. */
    public static final class TooLarge extends IdemException {
        private static final long serialVersionUID = 1L;

        public TooLarge(String message) {
            super(413, "too-large", message, null);
        }
    }

    /** The key was first used with other content. */
    public static final class KeyReused extends IdemException {
        private static final long serialVersionUID = 1L;

        public KeyReused(String operation) {
            super(
                    422,
                    "key-reused",
                    "The key of this call to " + operation + " was already used with different content",
                    null);
        }
    }

    /** One caller has asked for too many tokens. */
    public static final class TooManyTokens extends IdemException {
        private static final long serialVersionUID = 1L;
        private final Duration wait;

        public TooManyTokens(Duration wait) {
            super(429, "too-many-tokens", "This caller has asked for too many tokens", null);
            this.wait = wait;
        }

        @Override
        public Optional<Duration> retryAfter() {
            return Optional.of(wait);
        }
    }

    /** The store did not answer, or could not do what was asked. */
    public static final class StoreUnavailable extends IdemException {
        private static final long serialVersionUID = 1L;

        public StoreUnavailable(String message, @Nullable Throwable cause) {
            super(503, "store-unavailable", message, cause);
        }

        @Override
        public Optional<Duration> retryAfter() {
            return Optional.of(SOON);
        }
    }
}
