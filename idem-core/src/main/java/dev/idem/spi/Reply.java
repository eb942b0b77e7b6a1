package dev.idem.spi;

import org.jspecify.annotations.Nullable;

/**
 * What the caller of guarded work is told.
 *
 * @param bytes what a repeat is given. With null or no bytes, repeats are refused as duplicates, so begin with a tag byte.
 */
@SuppressWarnings("ArrayRecordComponent")
public record Reply(Kind kind, byte @Nullable [] bytes) {
    public static final Reply NO_RESULT = new Reply(Kind.RESULT, null);
    public static final Reply UNKNOWN_ERROR = new Reply(Kind.ERROR, null);

    /** What the reply says of the work. */
    public enum Kind {
        RESULT,
        /** The work returned only to turn down input that had failed validation before the work began. */
        INVALID_BEFORE_WORK,
        /** The work returned only to turn down input in which it had found a fault itself. */
        INVALID_DURING_WORK,
        /** A failure that blames the call, so that the same call would fail again. */
        CALLER_ERROR,
/** The same, but for a reason that passes, such as a rate limit. It says nothing of an earlier request for the same. */
CALLER_ERROR_FOR_NOW,
/** Any other failure. */
        ERROR;

public boolean blamesCaller() { return this == CALLER_ERROR || this == CALLER_ERROR_FOR_NOW; }
}

    public boolean isError() {
        return kind.blamesCaller() || kind == Kind.ERROR;
    }
}
