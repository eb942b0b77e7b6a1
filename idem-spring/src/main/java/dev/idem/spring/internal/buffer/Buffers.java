package dev.idem.spring.internal.buffer;

import dev.idem.IdemException;
import dev.idem.Work;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;

/** All that one request draws from the budgets. Closing it gives all of that back, on any thread and at any time. */
public final class Buffers implements AutoCloseable {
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
        return spoolIn(room(maxBodySize, ceilingOfRequests()));
    }

    public Spool responseSpool() {
        return spoolIn(room(Long.MAX_VALUE, limits.disk().limit()));
    }

    /** Returns the room for a request's body that the server writes to files of its own. */
    public DiskRoom roomForUpload() {
        DiskRoom room = room(Long.MAX_VALUE, ceilingOfRequests());
        whenClosed(room::close);
        return room;
    }

    /** Returns an empty share of the memory, for {@link #awaitForResponse}. */
    public Budget.Share memory() {
        Budget.Share share = limits.memory().new Share();
        whenClosed(share::close);
        return share;
    }

    /**
     * Lets a share grow to the memory that work on a request's whole body takes, and waits briefly if it must.
     *
     * @throws IdemException if there is no room in time, or never can be
     */
    void await(Budget.Share share, long bytes) {
        requireWithinMemory(bytes);
        if (!limits.memoryQueue().growForRequest(share, bytes)) {
            throw limits.memory().exhausted();
        }
    }

    /**
     * Runs a digest with the memory that it takes. Other requests wait for that, so it must not wait for anything itself.
     *
     * @throws IdemException if there is no room soon, or never can be
     */
    public void digest(long bytes, Work<?, IOException> digest) throws IOException {
        Budget.Share share = memory();
        await(share, bytes);
        limits.memoryQueue().inDigests.addAndGet(bytes);
        try (share) {
            digest.call();
        } finally {
            limits.memoryQueue().inDigests.addAndGet(-bytes);
        }
    }

    /** Lets a share grow to the memory in which a response is stored, and throws {@link IdemException} if it cannot. */
    public void awaitForResponse(Budget.Share share, long bytes) {
        requireWithinMemory(bytes);
        if (!limits.memoryQueue().growForResponse(share, bytes)) {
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

    /** Runs the closer once these buffers are closed. It must not block. */
    public synchronized void whenClosed(Runnable closer) {
        if (closed) {
            closer.run();
        } else {
            closers.add(closer);
        }
    }

    /** The last quarter is kept for responses, so that slow uploads cannot make a transaction roll back. */
    private long ceilingOfRequests() {
        return limits.disk().limit() / 4 * 3;
    }

    private DiskRoom room(long maxBodySize, long ceiling) {
        return maxBodySize <= limits.maxFileSize()
                ? new DiskRoom(limits.disk(), ceiling, maxBodySize, "idem.max-body-size")
                : new DiskRoom(limits.disk(), ceiling, limits.maxFileSize(), "idem.buffers.max-file-size");
    }

    private Spool spoolIn(DiskRoom room) {
        Spool spool = new Spool(this, room);
        whenClosed(spool::close);
        return spool;
    }

    private void requireWithinMemory(long bytes) {
        if (bytes > limits.memory().limit()) {
            throw new IdemException.TooLarge("The body takes " + bytes + " bytes of memory, over " + limits.memory());
        }
    }
}
