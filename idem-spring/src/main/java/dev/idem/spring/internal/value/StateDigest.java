package dev.idem.spring.internal.value;

import dev.idem.IdemException;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spring.internal.value.Shape.Declared;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.IdentityHashMap;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Digests one argument by its state. Equal arguments give the same bytes on every JVM, and any other state gives other bytes.
 *
 * <p>Design note. An object is written in the place that refers to it. One that is long, or that refers back to an object
 * around it, is replaced by its own digest. A long one is remembered, so the time grows in step with the number of objects,
 * however often they are shared. If there are two ways into a cycle, the bytes would depend on which is taken first, and
 * {@link StateGraph} digests the argument instead.
 */
final class StateDigest extends StateWriter {
    static final int MAX_DEPTH = 1000;

    /** An object that has been written, as a container of the declared elements. */
    @SuppressWarnings("ArrayRecordComponent")
    private record Written(byte[] digest, Declared elements, boolean inCycle) {}

    /** Ends the walk of an argument that is no tree, even with references back. */
    private static final class NoTree extends RuntimeException {
        private static final long serialVersionUID = 1L;

        NoTree() {
            super(null, null, false, false);
        }
    }

    /** The objects that are being walked, from the outermost in. */
    private final List<Object> path = new ArrayList<>();

    private @Nullable IdentityHashMap<Object, Written> written;

    /** The outermost place in the path to which a value that was written inside it refers. */
    private int outermostReferred = Integer.MAX_VALUE;

    private boolean sawCycle;

    private StateDigest(Edges edges) {
        super(edges);
    }

    static void add(Digester content, Object argument, Declared declared, IgnoredFields ignored, Edges edges)
            throws IOException {
        StateDigest tree = new StateDigest(edges);
        try {
            tree.write(argument, declared, ignored);
            content.state(tree.out.getBuffer(), tree.out.position());
        } catch (NoTree e) {
            new StateGraph(edges).addTo(content, argument, declared, ignored);
        } catch (StackOverflowError e) {
            throw new IdemException.TooLarge("An argument is nested too deeply for the stack of this thread");
        }
    }

    @Override
    void writeObject(Object value, Shape shape, Declared declared, IgnoredFields ignored) throws IOException {
        if (writeReferenceBack(value)) {
            return;
        }
        writeClass(shape, declared);
        Written before = written == null ? null : written.get(value);
        if (before != null && before.inCycle) {
            throw new NoTree();
        }
        if (before != null && ignored.isEmpty() && before.elements.equals(declared.ofElements())) {
            writeDigest(before.digest);
        } else {
            walk(value, shape, declared, ignored);
        }
    }

    @Override
    <T> void writeUnordered(Collection<T> items, ItemWriter<T> writer) throws IOException {
        List<byte[]> sorted = new ArrayList<>(items.size());
        int start = out.position();
        for (T item : items) {
            writer.write(item);
            sorted.add(takeBack(start));
        }
        sorted.sort(Arrays::compare);
        sorted.forEach(out::writeBytes);
    }

    /** Ends a cycle by saying how far out the object is being written. */
    @SuppressWarnings("ReferenceEquality")
    private boolean writeReferenceBack(Object value) {
        for (int i = path.size() - 1; i >= 0; i--) {
            if (path.get(i) == value) {
                outermostReferred = Math.min(outermostReferred, i);
                sawCycle = true;
                out.writeByte('^');
                out.writeVarInt(path.size() - i, true);
                return true;
            }
        }
        return false;
    }

    private void walk(Object value, Shape shape, Declared declared, IgnoredFields ignored) throws IOException {
        if (path.size() == MAX_DEPTH) {
            throw sawCycle
                    ? new NoTree()
                    : new IdemException.TooLarge("An argument is nested more than " + MAX_DEPTH + " deep");
        }
        int start = out.position();
        int referredBefore = outermostReferred;
        outermostReferred = Integer.MAX_VALUE;
        path.add(value);
        writeContent(value, shape, declared, ignored);
        path.remove(path.size() - 1);
        boolean inCycle = outermostReferred < path.size();
        outermostReferred = Math.min(outermostReferred, referredBefore);
        if (path.isEmpty() || (!inCycle && out.position() - start <= MAX_INLINE_BYTES)) {
            return;
        }
        byte[] digest = new Digester().bytes(takeBack(start)).finish().bytes();
        if (inCycle || ignored.isEmpty()) {
            written = written != null ? written : new IdentityHashMap<>();
            written.put(value, new Written(digest, declared.ofElements(), inCycle));
        }
        writeDigest(digest);
    }

    private void writeDigest(byte[] digest) {
        out.writeByte('#');
        out.writeBytes(digest);
    }
}
