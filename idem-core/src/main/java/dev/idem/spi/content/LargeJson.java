package dev.idem.spi.content;

import java.io.IOException;
import java.io.InputStream;
import org.jspecify.annotations.Nullable;

/** UTF-8 JSON that is not in memory. It is read once to tell how much memory its digest takes, and again for that digest. */
public final class LargeJson {
    private static final int WINDOW = 8192;

    /** Gives the text from its start, each time that it is asked. */
    @FunctionalInterface
    public interface Source {
        InputStream open() throws IOException;
    }

    final Source source;
    final int length;
    private final byte[] window = new byte[WINDOW];
    private final long outputBytes;
    private final long members;

    /** Reads the text, which must be shorter than 2 GiB. */
    public LargeJson(Source source) throws IOException {
        long size = 0;
        long colons = 0;
        long commas = 0;
        try (InputStream text = source.open()) {
            for (int count = text.read(window); count >= 0; count = text.read(window)) {
                size += count;
                for (int i = 0; i < count; i++) {
                    colons += window[i] == ':' ? 1 : 0;
                    commas += window[i] == ',' ? 1 : 0;
                }
            }
        }
        this.source = source;
        this.length = Math.toIntExact(size);
        // In its canonical form a name grows by 2 bytes, and a value by at most 4, or a little more if it is a long
        // number.
        // Colons and commas inside strings are counted too, so both figures are capped by the densest JSON that there
        // is: "1.5," for the output, and a member of five bytes.
        this.outputBytes = Math.min(size + size / 64 + 2 * colons + 4 * commas, size * 7 / 4) + 64;
        this.members = Math.min(colons, size / 5) + 1;
    }

    /** Returns the bytes of heap that {@link Digester#json(LargeJson, IgnoredFields)} takes: at most three times the text. */
    public long memory() {
        // Each member has its position, and the sort needs room for half of those again.
        return outputBytes + members * Integer.BYTES * 3 / 2;
    }

    @Nullable
    CanonicalJson canonical(IgnoredFields ignored) throws IOException {
        try (InputStream text = source.open()) {
            return CanonicalJson.of(text, window, Math.toIntExact(outputBytes), (int) members, ignored);
        }
    }
}
