package dev.idem.store;

import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.UUID;

/** The first 128 bits of a SHA-256 digest. */
public record Digest(long high, long low) implements Comparable<Digest> {

    public static final int BYTES = 16;

    /** The digest of a call that has nothing to compare. */
    public static final Digest NONE = new Digest(0, 0);

    public static Digest read(ByteBuffer from) {
        return new Digest(from.getLong(), from.getLong());
    }

    public byte[] bytes() {
        return ByteBuffer.allocate(BYTES).putLong(high).putLong(low).array();
    }

    /** Returns it with the version and variant bits of a random UUID, which some services insist on. */
    public String asUuid() {
        return new UUID((high & ~0xF000L) | 0x4000L, (low >>> 2) | Long.MIN_VALUE).toString();
    }

    /** Batches claim their ids in this order, and digests of graphs depend on it, so it must never change. */
    @Override
    public int compareTo(Digest other) {
        return high != other.high ? Long.compare(high, other.high) : Long.compare(low, other.low);
    }

    @Override
    public String toString() {
        return HexFormat.of().formatHex(bytes());
    }
}
