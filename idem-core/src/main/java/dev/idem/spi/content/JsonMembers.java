package dev.idem.spi.content;

import static dev.idem.spi.content.CanonicalJson.STRING_HEADER;

import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.Arrays;

/** The members of the objects that are open in the output of {@link CanonicalJson}. It sorts them as each object ends. */
@SuppressWarnings("ByteBufferBackingArray") // The output is a buffer that CanonicalJson has allocated.
final class JsonMembers {
    /** A longer object is replaced by its hash, or its bytes would be moved again by each object around it. */
    private static final int MAX_INLINE_OBJECT = 256;

    private static final int HASH_BYTES = 32;

    /** Where each member begins in the output. */
    private int[] starts;

    private int count;

    JsonMembers(int expected) {
        this.starts = new int[expected];
    }

    int count() {
        return count;
    }

    void add(int start) {
        if (count == starts.length) {
            starts = Arrays.copyOf(starts, count * 2);
        }
        starts[count++] = start;
    }

    /**
     * Rewrites the innermost object in the order of its members' names, and forgets them.
     *
     * @param start where its members begin in the output
     * @param first what {@link #count()} was when it was opened
     */
    void closeObject(ByteBuffer out, int start, int first) {
        sort(out, first, count, new int[(count - first) / 2]);
        if (out.position() - start > MAX_INLINE_OBJECT) {
            MessageDigest hash = Digester.sha256();
            for (int i = first; i < count; i++) {
                hash.update(out.array(), starts[i], sizeOfMember(out, starts[i]));
            }
            out.position(start).put((byte) '#').put(hash.digest());
        } else {
            ByteBuffer sorted = ByteBuffer.allocate(out.position() - start);
            for (int i = first; i < count; i++) {
                sorted.put(out.array(), starts[i], sizeOfMember(out, starts[i]));
            }
            out.put(start, sorted.array());
        }
        count = first;
    }

    /**
     * A merge sort, since the JDK sorts by a comparator only boxed numbers, which take several times the memory. It is
     * stable, so members with one name keep their order, on which a reader's choice depends.
     */
    private void sort(ByteBuffer out, int from, int to, int[] spare) {
        int half = (to - from) / 2;
        if (half == 0) {
            return;
        }
        int right = from + half;
        sort(out, from, right, spare);
        sort(out, right, to, spare);
        if (compareNames(out, starts[right - 1], starts[right]) <= 0) {
            return;
        }
        System.arraycopy(starts, from, spare, 0, half);
        for (int left = 0, into = from; left < half; into++) {
            starts[into] =
                    right == to || compareNames(out, spare[left], starts[right]) <= 0 ? spare[left++] : starts[right++];
        }
    }

    /** Walks over a member's name and value in the output. */
    private static int sizeOfMember(ByteBuffer out, int start) {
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

    private static int compareNames(ByteBuffer out, int a, int b) {
        return Arrays.compare(
                out.array(),
                a,
                a + STRING_HEADER + out.getInt(a + 1),
                out.array(),
                b,
                b + STRING_HEADER + out.getInt(b + 1));
    }
}
