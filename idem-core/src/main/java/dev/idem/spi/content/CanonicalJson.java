package dev.idem.spi.content;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.IdemException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Rewrites UTF-8 JSON so that texts with the same meaning give the same bytes.
 *
 * <p>It reads the text itself because stored digests must not depend on which JSON library, version or limits an
 * application has, and because numbers must keep every digit.
 */
final class CanonicalJson {

    static final int MAX_DEPTH = 1000;

    /** The tag of a string, and its length. */
    static final int STRING_HEADER = 5;

    private static final int MAX_EXPONENT_DIGITS = 18;

    /** A surrogate pair, after its first backslash. */
    private static final int LONGEST_ESCAPE = 11;

    private final JsonInput in;
    private final JsonMembers members;
    private ByteBuffer out;

    private CanonicalJson(JsonInput in, int outputBytes, int members) {
        this.in = in;
        this.out = ByteBuffer.allocate(outputBytes);
        this.members = new JsonMembers(members);
    }

    /** Returns null if the bytes are not one JSON value. */
    static @Nullable CanonicalJson of(byte[] json, IgnoredFields ignored) {
        return new CanonicalJson(new JsonInput(null, json), Math.min(json.length, 1 << 15) * 2 + 64, 16).read(ignored);
    }

    /** The same for a stream, which is read through the window. Room for the output and the members is made once. */
    static @Nullable CanonicalJson of(
            InputStream json, byte[] window, int outputBytes, int members, IgnoredFields ignored) {
        return new CanonicalJson(new JsonInput(json, window), outputBytes, members).read(ignored);
    }

    byte[] bytes() {
        return out.array();
    }

    int length() {
        return out.position();
    }

    private @Nullable CanonicalJson read(IgnoredFields ignored) {
        in.skipByteOrderMark();
        return value(ignored, 0) && in.peekToken() == -1 ? this : null;
    }

    private boolean value(IgnoredFields ignored, int depth) {
        int first = in.peekToken();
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
        in.skip(1);
        put('[');
        if (in.peekToken() != ']') {
            do {
                if (!value(ignored, depth)) {
                    return false;
                }
            } while (in.takeToken(','));
        }
        put(']');
        return in.takeToken(']');
    }

    private boolean object(IgnoredFields ignored, int depth) {
        in.skip(1);
        put('{');
        int start = length();
        int first = members.count();
        if (in.peekToken() != '}') {
            do {
                if (!member(ignored, depth)) {
                    return false;
                }
            } while (in.takeToken(','));
        }
        members.closeObject(out, start, first);
        put('}');
        return in.takeToken('}');
    }

    private boolean member(IgnoredFields ignored, int depth) {
        int start = length();
        if (in.peekToken() != '"' || !string() || !in.takeToken(':')) {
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
            members.add(start);
        }
        return true;
    }

    private boolean string() {
        in.skip(1);
        int start = length();
        room(STRING_HEADER).put((byte) '"').putInt(0);
        while (in.has(1)) {
            int run = in.plainRun();
            in.copyTo(room(run), run);
            if (in.take('"')) {
                out.putInt(start + 1, length() - start - STRING_HEADER);
                return true;
            }
            if (in.take('\\') && !escape()) {
                return false;
            }
        }
        return false;
    }

    private boolean escape() {
        // The whole escape must be in the window, since unit() reads it by its position there.
        in.has(LONGEST_ESCAPE);
        int simple = "\"\\/bfnrt".indexOf(in.peek());
        if (simple >= 0) {
            in.skip(1);
            put("\"\\/\b\f\n\r\t".charAt(simple));
            return true;
        }
        int code = in.unit(0);
        if (code < 0) {
            return false;
        }
        in.skip(5);
        int low = Character.isHighSurrogate((char) code) && in.peek() == '\\' ? in.unit(1) : -1;
        if (low >= 0 && Character.isLowSurrogate((char) low)) {
            code = Character.toCodePoint((char) code, (char) low);
            in.skip(6);
        }
        if (code <= Character.MAX_VALUE && Character.isSurrogate((char) code)) {
            // An unpaired surrogate has no UTF-8 form, and no UTF-8 text has this first byte.
            room(3).put((byte) 0xFF).putChar((char) code);
        } else {
            room(4).put(Character.toString(code).getBytes(UTF_8));
        }
        return true;
    }

    /** Writes the digits without leading or trailing zeros, then the power of ten. No arithmetic touches them. */
    private boolean number() {
        boolean negative = in.take('-');
        put('+');
        int start = length();
        int point = copyDigits();
        if (point == start || (in.take('.') && copyDigits() == point)) {
            return false;
        }
        long exponent = 0;
        if (in.take('e') || in.take('E')) {
            int sign = !in.take('+') && in.take('-') ? -1 : 1;
            int digits = 0;
            while (in.isAtDigit() && ++digits <= MAX_EXPONENT_DIGITS) {
                exponent = exponent * 10 + sign * (long) (in.next() - '0');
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
        while (in.isAtDigit()) {
            room(1).put(in.next());
        }
        return length();
    }

    private boolean word(String word) {
        put(word.charAt(0));
        for (int i = 0; i < word.length(); i++) {
            if (!in.take(word.charAt(i))) {
                return false;
            }
        }
        return true;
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
