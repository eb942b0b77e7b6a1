package dev.idem.spi.content;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/** A position in JSON text, which is either all in one array or is read from a stream through a window. */
final class JsonInput {
    private static final byte[] BOM = {(byte) 0xEF, (byte) 0xBB, (byte) 0xBF};

    /** The rest of the text, or null if all of it is in {@link #in}. */
    private final @Nullable InputStream source;

    private final byte[] in;
    private int at;
    private int end;

    JsonInput(@Nullable InputStream source, byte[] in) {
        this.source = source;
        this.in = in;
        this.end = source == null ? in.length : 0;
    }

    void skipByteOrderMark() {
        at = has(BOM.length) && Arrays.equals(in, 0, BOM.length, BOM, 0, BOM.length) ? BOM.length : 0;
    }

    /** Returns whether this many bytes are left. It moves the window on if they are not all in it. */
    boolean has(int bytes) {
        if (end - at < bytes && source != null) {
            System.arraycopy(in, at, in, 0, end - at);
            end -= at;
            at = 0;
            try {
                end += source.readNBytes(in, end, in.length - end);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
        return end - at >= bytes;
    }

    int peek() {
        return at < end || has(1) ? in[at] & 0xFF : -1;
    }

    int peekToken() {
        while (peek() == ' ' || peek() == '\n' || peek() == '\r' || peek() == '\t') {
            at++;
        }
        return peek();
    }

    boolean take(char expected) {
        boolean present = peek() == expected;
        at += present ? 1 : 0;
        return present;
    }

    boolean takeToken(char expected) {
        return peekToken() == expected && take(expected);
    }

    boolean isAtDigit() {
        return peek() >= '0' && peek() <= '9';
    }

    /** Takes a byte that the caller has peeked at. */
    byte next() {
        return in[at++];
    }

    /** Skips bytes that are known to be in the window. */
    void skip(int bytes) {
        at += bytes;
    }

    /** Returns how many bytes of the window come before the next quote or backslash. */
    int plainRun() {
        int to = at;
        while (to < end && in[to] != '"' && in[to] != '\\') {
            to++;
        }
        return to - at;
    }

    void copyTo(ByteBuffer out, int bytes) {
        out.put(in, at, bytes);
        at += bytes;
    }

    /** Returns the value of a "u" and four hex digits so far ahead in the window, or -1. It takes nothing. */
    int unit(int ahead) {
        int from = at + ahead;
        if (from + 5 > end || in[from] != 'u') {
            return -1;
        }
        int unit = 0;
        for (int i = from + 1; i < from + 5; i++) {
            if (!HexFormat.isHexDigit(in[i] & 0xFF)) {
                return -1;
            }
            unit = unit * 16 + HexFormat.fromHexDigit(in[i]);
        }
        return unit;
    }
}
