package dev.idem.spring.internal.buffer;

import dev.idem.IdemException;

/** The size limit of one body, and its share of the disk. One thread at a time lets it grow, and any may close it. */
public final class DiskRoom implements AutoCloseable {
    private final Budget disk;
    private final long ceiling;
    private final long limit;
    private final String limitName;
    private final Budget.Share share;

    /** It does not grow once all files together have the size of the ceiling. */
    DiskRoom(Budget disk, long ceiling, long limit, String limitName) {
        this.disk = disk;
        this.ceiling = ceiling;
        this.limit = limit;
        this.limitName = limitName;
        this.share = disk.new Share();
    }

    /** Refuses a declared length that is over the limit, or for which the disk has no room now. It takes no room. */
    public void expect(long declared) {
        requireWithinLimit(declared);
        if (declared > Spool.MAX_IN_MEMORY && declared > ceiling - disk.used()) {
            throw noRoom(declared);
        }
    }

    /**
     * Takes the room for a body that has reached this size. It never blocks.
     *
     * @throws IdemException if the body is over its limit, or the disk is full
     */
    public void growTo(long size) {
        requireWithinLimit(size);
        // A spool's array takes further bytes without asking, and they too must find room in the file.
        long onDisk = size + Spool.SMALL;
        if (!share.growWithin(ceiling, onDisk)) {
            throw noRoom(onDisk);
        }
    }

    long limit() {
        return limit;
    }

    @Override
    public void close() {
        share.close();
    }

    private void requireWithinLimit(long size) {
        if (size > limit) {
            throw new IdemException.TooLarge("The body is larger than " + limitName + " (" + limit + " bytes)");
        }
    }

    private IdemException noRoom(long size) {
        return size > ceiling
                ? new IdemException.TooLarge("The body is larger than its share of " + disk)
                : disk.exhausted();
    }
}
