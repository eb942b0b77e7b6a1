package dev.idem.spi.content;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.IdemException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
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

    private static final int HASH_BYTES = 32;

    /** A surrogate pair, after its first backslash. */
    private static final int LONGEST_ESCAPE = 11;

    /** The rest of the text, or null if all of it is in {@link #in}. */
    private final @Nullable InputStream source;

    private final byte[] in;
    private int at;
    private int end;
    private ByteBuffer out;

    /** Where each member of the open objects begins in the output. */
    private int[] members;

    private int memberCount;

    private CanonicalJson(@Nullable InputStream source, byte[] in, int outputBytes, int members) {
        this.source = source;
        this.in = in;
        this.end = source == null ? in.length : 0;
        this.out = ByteBuffer.allocate(outputBytes);
        this.members = new int[members];
    }

    /** Returns null if the bytes are not one JSON value. */
    static @Nullable CanonicalJson of(byte[] json, IgnoredFields ignored) {
        return new CanonicalJson(null, json, Math.min(json.length, 1 << 15) * 2 + 64, 16).read(ignored);
    }

    /** The same for a stream, which is read through the window. Room for the output and the members is made once. */
    static @Nullable CanonicalJson of(
            InputStream json, byte[] window, int outputBytes, int members, IgnoredFields ignored) {
        return new CanonicalJson(json, window, outputBytes, members).read(ignored);
    }

    byte[] bytes() {
        return out.array();
    }

    int length() {
        return out.position();
    }

    private @Nullable CanonicalJson read(IgnoredFields ignored) {
        at = has(BOM.length) && Arrays.equals(in, 0, BOM.length, BOM, 0, BOM.length) ? BOM.length : 0;
        return value(ignored, 0) && peekToken() == -1 ? this : null;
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
        IgnoredFields below = ignored.below(bytes(), name, length() - name);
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

    private void sortMembers(int start, int first) {
        sort(first, memberCount, new int[(memberCount - first) / 2]);
        if (length() - start > MAX_INLINE_OBJECT) {
            MessageDigest hash = Digester.sha256();
            for (int i = first; i < memberCount; i++) {
                hash.update(bytes(), members[i], sizeOfMember(members[i]));
            }
            out.position(start).put((byte) '#').put(hash.digest());
        } else {
            ByteBuffer sorted = ByteBuffer.allocate(length() - start);
            for (int i = first; i < memberCount; i++) {
                sorted.put(bytes(), members[i], sizeOfMember(members[i]));
            }
            out.put(start, sorted.array());
        }
    }

    /**
     * A merge sort, since the JDK sorts by a comparator only boxed numbers, which take several times the memory. It is
     * stable, so members with one name keep their order, on which a reader's choice depends.
     */
    private void sort(int from, int to, int[] spare) {
        int half = (to - from) / 2;
        if (half == 0) {
            return;
        }
        int right = from + half;
        sort(from, right, spare);
        sort(right, to, spare);
        if (compareNames(members[right - 1], members[right]) <= 0) {
            return;
        }
        System.arraycopy(members, from, spare, 0, half);
        for (int left = 0, into = from; left < half; into++) {
            members[into] =
                    right == to || compareNames(spare[left], members[right]) <= 0 ? spare[left++] : members[right++];
        }
    }

    /** Walks over a member's name and value in the output. */
    private int sizeOfMember(int start) {
        int next = start + STRING_HEADER + out.getInt(start + 1);
        int depth = 0;
        do {
            switch (out.get(next++)) {
                case '"' -> next += Integer.BYTES + out.getInt(next);
                case '#' -> next += HASH_BYTES;
                case '{', '[' -> depth++;
                case '}', ']' -> depth--;
                case '+', '-' -> {
                    while (out.get(next - 1) != ';') {
                        next++;
                    }
                }
                default -> {}
            }
        } while (depth > 0);
        return next - start;
    }

    private int compareNames(int a, int b) {
        return Arrays.compare(
                bytes(), a, a + STRING_HEADER + out.getInt(a + 1), bytes(), b, b + STRING_HEADER + out.getInt(b + 1));
    }

    private boolean string() {
        at++;
        int start = length();
        room(STRING_HEADER).put((byte) '"').putInt(0);
        while (has(1)) {
            int run = at;
            while (at < end && in[at] != '"' && in[at] != '\\') {
                at++;
            }
            room(at - run).put(in, run, at - run);
            if (take('"')) {
                out.putInt(start + 1, length() - start - STRING_HEADER);
                return true;
            }
            if (take('\\') && !escape()) {
                return false;
            }
        }
        return false;
    }

    private boolean escape() {
        // The whole escape must be in the window, since unit() reads it by its position there.
        has(LONGEST_ESCAPE);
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

    /** Writes the digits without leading or trailing zeros, then the power of ten. No arithmetic touches them. */
    private boolean number() {
        boolean negative = take('-');
        put('+');
        int start = length();
        int point = copyDigits();
        if (point == start || (take('.') && copyDigits() == point)) {
            return false;
        }
        long exponent = 0;
        if (take('e') || take('E')) {
            int sign = !take('+') && take('-') ? -1 : 1;
            int digits = 0;
            while (isAtDigit() && ++digits <= MAX_EXPONENT_DIGITS) {
                exponent = exponent * 10 + sign * (long) (in[at++] - '0');
            }
            if (digits == 0 || digits > MAX_EXPONENT_DIGITS) {
                return false;
            }
        }
        int from = start;
        int to = length();
        while (from < to && out.get(from) == '0') {
            from++;
        }
        while (to > from && out.get(to - 1) == '0') {
            to--;
        }
        out.position(start).put(bytes(), from, to - from);
        if (negative && from < to) {
            out.put(start - 1, (byte) '-');
        }
        exponent += point - to;
        if (from < to && exponent != 0) {
            room(21).put((byte) 'e').put(Long.toString(exponent).getBytes(US_ASCII));
        }
        put(';');
        return true;
    }

    /** Returns where the digits end in the output. */
    private int copyDigits() {
        while (isAtDigit()) {
            room(1).put(in[at++]);
        }
        return length();
    }

    private boolean isAtDigit() {
        return peek() >= '0' && peek() <= '9';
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

    /** Returns whether this many bytes are left. It moves the window on if they are not all in it. */
    private boolean has(int bytes) {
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

    private int peek() {
        return at < end || has(1) ? in[at] & 0xFF : -1;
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
