package dev.idem.spi.content;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.IdemException;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/**
 * Rewrites UTF-8 JSON so that texts with the same meaning give the same bytes.
 *
 * <p>It reads the text itself because stored digests must not depend on which JSON library, version or limits an
 * application has, and because numbers must keep every digit.
 */
final class CanonicalJson {

    static final int MAX_DEPTH = 1000;

    // A longer object is replaced by its hash, or its bytes would be moved again by each object around it.
    private static final int MAX_INLINE_OBJECT = 256;
    private static final int MAX_EXPONENT_DIGITS = 18;
    private static final int STRING_HEADER = 5;
    private static final byte[] BOM = {(byte) 0xEF, (byte) 0xBB, (byte) 0xBF};

    private final byte[] in;
    private int at;
    private ByteBuffer out;

    /** Where each member of the open objects begins in the output. */
    private int[] members = new int[16];

    private int memberCount;

    private CanonicalJson(byte[] in) {
        this.in = in;
        this.out = ByteBuffer.allocate(Math.min(in.length * 2, 1 << 16) + 64);
        this.at = Arrays.equals(in, 0, Math.min(in.length, BOM.length), BOM, 0, BOM.length) ? BOM.length : 0;
    }

    /** Returns null if the bytes are not one JSON value. */
    static @Nullable CanonicalJson of(byte[] json, IgnoredFields ignored) {
        CanonicalJson canonical = new CanonicalJson(json);
        return canonical.value(ignored, 0) && canonical.peekToken() == -1 ? canonical : null;
    }

    byte[] bytes() {
        return out.array();
    }

    int length() {
        return out.position();
    }

    private boolean value(IgnoredFields ignored, int depth) {
        int first = peekToken();
        if ((first == '{' || first == '[') && depth == MAX_DEPTH) {
            throw new IdemException.TooLarge("The JSON is nested more than " + MAX_DEPTH + " deep");
        }
        return switch (first) {
            case '{' -> object(ignored, depth + 1);
            case '[' -> array(ignored, depth + 1);
            case '"' -> string();
            case 't' -> word("true");
            case 'f' -> word("false");
            case 'n' -> word("null");
            default -> number();
        };
    }

    private boolean array(IgnoredFields ignored, int depth) {
        at++;
        put('[');
        if (peekToken() != ']') {
            do {
                if (!value(ignored, depth)) {
                    return false;
                }
            } while (takeToken(','));
        }
        put(']');
        return takeToken(']');
    }

    private boolean object(IgnoredFields ignored, int depth) {
        at++;
        put('{');
        int start = length();
        int first = memberCount;
        if (peekToken() != '}') {
            do {
                if (!member(ignored, depth)) {
                    return false;
                }
            } while (takeToken(','));
        }
        sortMembers(start, first);
        memberCount = first;
        put('}');
        return takeToken('}');
    }

    private boolean member(IgnoredFields ignored, int depth) {
        int start = length();
        if (peekToken() != '"' || !string() || !takeToken(':')) {
            return false;
        }
        int name = start + STRING_HEADER;
        IgnoredFields below = ignored.isEmpty()
                ? IgnoredFields.NONE
                : ignored.below(new String(bytes(), name, length() - name, UTF_8));
        if (!value(below, depth)) {
            return false;
        }
        if (below.isWhole()) {
            out.position(start);
        } else {
            if (memberCount == members.length) {
                members = Arrays.copyOf(members, memberCount * 2);
            }
            members[memberCount++] = start;
        }
        return true;
    }

    /** The sort is stable, so members with one name keep their order, on which a reader's choice depends. */
    private void sortMembers(int start, int first) {
        int end = length();
        Integer[] order = new Integer[memberCount - first];
        Arrays.setAll(order, i -> first + i);
        Arrays.sort(order, (a, b) -> compareNames(members[a], members[b]));
        MessageDigest hash = end - start > MAX_INLINE_OBJECT ? Digester.sha256() : null;
        byte[] unsorted = hash == null ? Arrays.copyOfRange(bytes(), start, end) : bytes();
        out.position(start);
        for (int member : order) {
            int from = members[member];
            int size = (member + 1 < memberCount ? members[member + 1] : end) - from;
            if (hash == null) {
                out.put(unsorted, from - start, size);
            } else {
                hash.update(unsorted, from, size);
            }
        }
        if (hash != null) {
            out.put((byte) '#').put(hash.digest());
        }
    }

    private int compareNames(int a, int b) {
        return Arrays.compare(
                bytes(), a, a + STRING_HEADER + out.getInt(a + 1), bytes(), b, b + STRING_HEADER + out.getInt(b + 1));
    }

    private boolean string() {
        at++;
        int start = length();
        room(STRING_HEADER).put((byte) '"').putInt(0);
        while (true) {
            int run = at;
            while (at < in.length && in[at] != '"' && in[at] != '\\') {
                at++;
            }
            room(at - run).put(in, run, at - run);
            if (take('"')) {
                out.putInt(start + 1, length() - start - STRING_HEADER);
                return true;
            }
            if (!take('\\') || !escape()) {
                return false;
            }
        }
    }

    private boolean escape() {
        int simple = "\"\\/bfnrt".indexOf(peek());
        if (simple >= 0) {
            at++;
            put("\"\\/\b\f\n\r\t".charAt(simple));
            return true;
        }
        int code = unit(at);
        if (code < 0) {
            return false;
        }
        at += 5;
        int low = Character.isHighSurrogate((char) code) && peek() == '\\' ? unit(at + 1) : -1;
        if (low >= 0 && Character.isLowSurrogate((char) low)) {
            code = Character.toCodePoint((char) code, (char) low);
            at += 6;
        }
        if (code <= Character.MAX_VALUE && Character.isSurrogate((char) code)) {
            // An unpaired surrogate has no UTF-8 form, and no UTF-8 text has this first byte.
            room(3).put((byte) 0xFF).putChar((char) code);
        } else {
            room(4).put(Character.toString(code).getBytes(UTF_8));
        }
        return true;
    }

    /** Reads a "u" and four hex digits, or returns -1. */
    private int unit(int from) {
        if (from + 5 > in.length || in[from] != 'u') {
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

    /** Writes the digits without leading or trailing zeros, then the power of ten. No arithmetic touches them. */
    private boolean number() {
        boolean negative = take('-');
        int from = at;
        int point = digits();
        if (point == from || (take('.') && digits() == point + 1)) {
            return false;
        }
        int to = at;
        long exponent = 0;
        if (take('e') || take('E')) {
            int signed = at;
            int unsigned = take('-') || take('+') ? at : signed;
            if (digits() == unsigned || at - unsigned > MAX_EXPONENT_DIGITS) {
                return false;
            }
            exponent = Long.parseLong(new String(in, signed, at - signed, US_ASCII));
        }
        while (from < to && (in[from] == '0' || in[from] == '.')) {
            from++;
        }
        while (to > from && (in[to - 1] == '0' || in[to - 1] == '.')) {
            to--;
        }
        put(negative && from < to ? '-' : '+');
        room(to - from);
        for (int i = from; i < to; i++) {
            if (i != point) {
                out.put(in[i]);
            }
        }
        exponent += to > point ? point + 1 - to : point - to;
        if (from < to && exponent != 0) {
            room(21).put((byte) 'e').put(Long.toString(exponent).getBytes(US_ASCII));
        }
        put(';');
        return true;
    }

    private int digits() {
        while (peek() >= '0' && peek() <= '9') {
            at++;
        }
        return at;
    }

    private boolean word(String word) {
        put(word.charAt(0));
        for (int i = 0; i < word.length(); i++) {
            if (!take(word.charAt(i))) {
                return false;
            }
        }
        return true;
    }

    private int peek() {
        return at < in.length ? in[at] & 0xFF : -1;
    }

    private int peekToken() {
        while (peek() == ' ' || peek() == '\n' || peek() == '\r' || peek() == '\t') {
            at++;
        }
        return peek();
    }

    private boolean take(char expected) {
        boolean present = peek() == expected;
        at += present ? 1 : 0;
        return present;
    }

    private boolean takeToken(char expected) {
        return peekToken() == expected && take(expected);
    }

    private void put(char tag) {
        room(1).put((byte) tag);
    }

    private ByteBuffer room(int bytes) {
        if (out.remaining() < bytes) {
            out = ByteBuffer.allocate(length() + bytes + length() / 2 + 64).put(out.flip());
        }
        return out;
    }
}
