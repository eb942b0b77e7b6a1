package dev.idem.spring.internal.http;

import dev.idem.IdemException;
import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.buffer.Spool;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The body of a guarded handler's response, and the choice whether its bytes are held back or go to the client. One thread at
 * a time uses it.
 *
 * <p>Bytes are held back while they can still be stored. A body that outgrows that is streamed, unless it does so inside a
 * transaction, whose commit may yet fail. Then all of it is held back until the attempt has ended.
 */
public final class ResponseBody {
    private final Buffers buffers;
    private final int maxResultSize;
    private Spool held;
    private boolean awaitsCommit;
    private volatile boolean streaming;

    /** Set once bytes have been lost. The handler may swallow the exception, and the rest must still not be sent. */
    private @Nullable RuntimeException failure;

    ResponseBody(Buffers buffers, int maxResultSize) {
        this.buffers = buffers;
        this.maxResultSize = maxResultSize;
        this.held = buffers.responseSpool();
    }

    /** Returns the bytes that have been held back. */
    public Spool held() {
        return held;
    }

    public boolean isStreaming() {
        return streaming;
    }

    /** Returns true if this many more bytes can be held back without blocking. Otherwise {@link #reserve} decides. */
    public boolean reserveInMemory(int more) {
        return failure == null && !streaming && held.size() + more <= maxResultSize && held.reserveInMemory(more);
    }

    /** Returns true if this many more bytes are to be held back, and false if the body is to be streamed from now on. */
    public boolean reserve(int more, BooleanSupplier inTransaction) {
        requireWhole();
        if (streaming || (held.size() + more > maxResultSize && streamsNow(inTransaction))) {
            return false;
        }
        try {
            held.reserve(more);
            return true;
        } catch (IdemException noRoom) {
            if (streamsNow(inTransaction)) {
                return false;
            }
            // A 413 would blame the request.
            failure = noRoom instanceof IdemException.TooLarge ? lost(noRoom) : noRoom;
            throw failure;
        }
    }

    /** Notes that bytes for which there was room could not be written, and returns the exception to throw. */
    public RuntimeException lose(Exception cause) {
        failure = lost(cause);
        return failure;
    }

    /** Has the body streamed from now on, whatever its size. */
    public void stream() {
        streaming = true;
    }

    /** Drops the bytes that have been held back. */
    public void clear() {
        if (held.size() > 0 || failure != null) {
            held.close();
            held = buffers.responseSpool();
        }
        awaitsCommit = false;
        failure = null;
    }

    boolean isStorable() {
        return !streaming && held.size() <= maxResultSize;
    }

    void requireWhole() {
        if (failure != null) {
            throw lost(failure);
        }
    }

    private boolean streamsNow(BooleanSupplier inTransaction) {
        awaitsCommit = awaitsCommit || inTransaction.getAsBoolean();
        streaming = !awaitsCommit;
        return streaming;
    }

    private static RuntimeException lost(Exception cause) {
        return new IllegalStateException(
                "A response cannot be held back until its commit: " + cause.getMessage(), cause);
    }
}
