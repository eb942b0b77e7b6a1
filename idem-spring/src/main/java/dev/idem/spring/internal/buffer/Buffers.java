package dev.idem.spring.internal.buffer;

import dev.idem.IdemException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;

/** All that one request draws from the budgets. Closing it gives all of that back, on any thread and at any time. */
public final class Buffers implements AutoCloseable {
    private static final Duration MEMORY_WAIT = Duration.ofSeconds(5);

    final BufferLimits limits;

    /** Deletes files, which an event loop must not do. */
    final Executor fileThreads;

    private final List<Runnable> closers = new ArrayList<>();
    private boolean closed;

    public Buffers(BufferLimits limits, Executor fileThreads) {
        this.limits = limits;
        this.fileThreads = fileThreads;
    }

    /** Returns an empty spool for a request's body with no limit of its own. */
    public Spool spool() {
        return spool(Long.MAX_VALUE);
    }

    /** Returns an empty spool for a request's body that {@code idem.max-body-size} limits to this size. */
    public Spool spool(long maxBodySize) {
        // The last quarter is kept for responses, so that slow uploads cannot make a transaction roll back.
        return spool(maxBodySize, limits.disk().limit() / 4 * 3);
    }

    public Spool responseSpool() {
        return spool(Long.MAX_VALUE, limits.disk().limit());
    }

    private Spool spool(long maxBodySize, long diskCeiling) {
        Spool spool = maxBodySize <= limits.maxFileSize()
                ? new Spool(this, maxBodySize, "idem.max-body-size", diskCeiling)
                : new Spool(this, limits.maxFileSize(), "idem.buffers.max-file-size", diskCeiling);
        whenClosed(spool::close);
        return spool;
    }

    /** Returns an empty share of the memory, for {@link #await}. */
    public Budget.Share memory() {
        Budget.Share share = limits.memory().new Share();
        whenClosed(share::close);
        return share;
    }

    /**
     * Lets a share grow to the memory that work on a whole body takes, and waits for that if it must.
     *
     * @throws IdemException if there is no room in time, or never can be
     */
    public void await(Budget.Share share, long bytes) {
        if (bytes > limits.memory().limit()) {
            throw new IdemException.TooLarge("The body takes " + bytes + " bytes of memory, over " + limits.memory());
        }
        if (!share.growTo(bytes, MEMORY_WAIT)) {
            throw limits.memory().exhausted();
        }
    }

    /** Takes the memory for the fields of a form until the request ends: as they were sent, and as they are decoded. */
    public byte[] bytesOfForm(Spool form) {
        if (!form.isSmall()) {
            await(memory(), 2 * form.size());
        }
        return form.toArray();
    }

    @Override
    public synchronized void close() {
        closed = true;
        closers.forEach(Runnable::run);
        closers.clear();
    }

    private synchronized void whenClosed(Runnable closer) {
        if (closed) {
            closer.run();
        } else {
            closers.add(closer);
        }
    }
}
