package dev.idem.spring.internal.value;

import static java.util.Objects.requireNonNull;

import com.esotericsoftware.kryo.kryo5.io.Output;
import dev.idem.IdemException;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spring.internal.value.Shape.Declared;
import java.io.IOException;
import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.util.CollectionUtils;

/**
 * Digests one argument by its state. Equal arguments give the same bytes on every JVM, and any other state gives other bytes.
 * The class of a number or a collection, the order of a set or a map, and whether equal parts are shared, are not state.
 *
 * <p>Design note. Each value is a tag and its content. One that is long, or that refers back to an object around it, is
 * replaced by its own digest and remembered. An object is thus walked again only if it is short, and the time grows in step
 * with the number of objects, however often they are shared. If objects in cycles are shared, the result depends on which way
 * leads to them first. Such an argument is walked again, with its sets and maps in the order of their elements' plain fields.
 */
final class StateDigest {

    static final int MAX_DEPTH = 1000;
    static final int MAX_VALUES = 5_000_000;

    /** The number of bytes above which a value is replaced by its digest. */
    private static final int MAX_INLINE_BYTES = 1024;

    /** A double up to this size that has no fraction is exactly one whole number. */
    private static final double EXACT_DOUBLES = 0x1p53;

    private static final int LONG_DIGITS = 18;

    private final Singletons singletons;
    private final Output out = new Output(128, -1);

    /** The objects that are being walked, from the outermost in. */
    private final List<Object> path = new ArrayList<>();

    private @Nullable IdentityHashMap<Object, byte[]> digests;

    /** The outermost place in the path to which a value that was written inside it refers. */
    private int outermostReferred = Integer.MAX_VALUE;

    private int values;
    private boolean allLoaded = true;
    private boolean sawCycle;
    private boolean sawShared;
    private final boolean inFixedOrder;

    StateDigest(Singletons singletons) {
        this(singletons, false);
    }

    private StateDigest(Singletons singletons, boolean inFixedOrder) {
        this.singletons = singletons;
        this.inFixedOrder = inFixedOrder;
    }

    /** Returns false if a part of the argument was not loaded. */
    boolean addTo(Digester content, Object argument, Declared declared, IgnoredFields ignored) throws IOException {
        try {
            write(argument, declared, ignored);
        } catch (StackOverflowError e) {
            throw new IdemException.TooLarge("An argument is nested too deeply for the stack of this thread");
        }
        if (sawCycle && sawShared && !inFixedOrder) {
            return new StateDigest(singletons, true).addTo(content, argument, declared, ignored);
        }
        content.state(out.getBuffer(), out.position());
        return allLoaded;
    }

    private void write(@Nullable Object value, Declared declared, IgnoredFields ignored) throws IOException {
        requireRoomFor(0);
        values++;
        if (value == null) {
            out.writeByte('0');
            return;
        }
        if (value instanceof String text && text.length() <= MAX_INLINE_BYTES) {
            writeText('T', text);
            return;
        }
        Shape shape = Shape.of(value.getClass());
        Object loaded = shape.isLazy() ? LazyLoading.loaded(value) : value;
        if (loaded == null) {
            allLoaded = false;
            out.writeByte('U');
            write(LazyLoading.identityOf(value), Declared.ANY, IgnoredFields.NONE);
        } else {
            write(loaded, shape.isLazy() ? Shape.of(loaded.getClass()) : shape, declared, ignored);
        }
    }

    private void write(Object value, Shape shape, Declared declared, IgnoredFields ignored) throws IOException {
        switch (shape.kind()) {
            case NUMBER -> writeNumber((Number) value);
            case TEXT -> {
                if (value instanceof String) {
                    writeOnce(value, shape, declared, IgnoredFields.NONE);
                } else {
                    write(value.toString(), declared, ignored);
                }
            }
            case SCALAR -> writeText('X', (String) requireNonNull(shape.view().of(value)));
            case ENUM -> {
                writeClass(shape, declared);
                writeText('E', ((Enum<?>) value).name());
            }
            default -> {
                String bean = shape.kind() == Shape.Kind.OBJECT || shape.kind() == Shape.Kind.VIEW
                        ? singletons.nameOf(value)
                        : null;
                if (bean != null) {
                    writeText('@', bean);
                } else if (!writeReferenceBack(value)) {
                    if (shape.kind() == Shape.Kind.OBJECT) {
                        writeClass(shape, declared);
                    }
                    writeOnce(value, shape, declared, ignored);
                }
            }
        }
    }

    private void writeClass(Shape shape, Declared declared) {
        if (shape.type() != declared.type()) {
            out.writeByte('C');
            out.writeLong(shape.tag());
        }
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

    private void writeOnce(Object value, Shape shape, Declared declared, IgnoredFields ignored) throws IOException {
        byte[] digest = digests != null && ignored.isEmpty() ? digests.get(value) : null;
        sawShared |= digest != null;
        if (digest == null) {
            if (path.size() == MAX_DEPTH) {
                throw new IdemException.TooLarge("An argument is nested more than " + MAX_DEPTH + " deep");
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
            digest = new Digester()
                    .bytes(Arrays.copyOfRange(out.getBuffer(), start, out.position()))
                    .finish()
                    .bytes();
            out.setPosition(start);
            if (ignored.isEmpty()) {
                digests = digests != null ? digests : new IdentityHashMap<>();
                digests.put(value, digest);
            }
        }
        out.writeByte('#');
        out.writeBytes(digest);
    }

    private void writeContent(Object value, Shape shape, Declared declared, IgnoredFields ignored) throws IOException {
        switch (shape.kind()) {
            case TEXT -> writeText('T', value.toString());
            case BYTES -> writeBytes((byte[]) requireNonNull(shape.view().of(value)));
            case VIEW -> {
                out.writeByte('V');
                write(shape.view().of(value), declared.ofElements(), ignored);
            }
            case ARRAY -> writeList(arrayAsList(value), declared, ignored);
            case LIST -> writeList((Collection<?>) value, declared, ignored);
            case SET -> writeSet((Collection<?>) value, declared, ignored);
            case MAP -> writeMap((Map<?, ?>) value, declared, ignored);
            default -> out.writeByte('O');
        }
        for (Shape.Part part : shape.parts()) {
            IgnoredFields below = part.names().ignoredIn(ignored);
            Object held = below.isWhole() ? null : part.read().apply(value);
            // Leaving out nulls lets a class gain a field while repeats of its earlier calls still come.
            if (held != null) {
                out.writeByte('F');
                out.writeLong(part.tag());
                write(held, part.declared(), below);
            }
        }
        out.writeByte(';');
    }

    private List<?> arrayAsList(Object array) {
        requireRoomFor(Array.getLength(array));
        return CollectionUtils.arrayToList(array);
    }

    private void writeList(Collection<?> elements, Declared declared, IgnoredFields ignored) throws IOException {
        requireRoomFor(elements.size());
        out.writeByte('[');
        for (Object element : elements) {
            write(element, declared.ofElements(), ignored);
        }
    }

    private void writeSet(Collection<?> elements, Declared declared, IgnoredFields ignored) throws IOException {
        requireRoomFor(elements.size());
        out.writeByte('S');
        List<byte[]> written = new ArrayList<>(elements.size());
        int start = out.position();
        for (Object element : inWalkingOrder(elements, each -> each, ignored)) {
            write(element, declared.ofElements(), ignored);
            written.add(takeBack(start));
        }
        writeSorted(written);
    }

    private void writeMap(Map<?, ?> map, Declared declared, IgnoredFields ignored) throws IOException {
        requireRoomFor(map.size());
        out.writeByte('M');
        List<byte[]> written = new ArrayList<>(map.size());
        int start = out.position();
        for (Map.Entry<?, ?> entry : inWalkingOrder(map.entrySet(), Map.Entry::getKey, IgnoredFields.NONE)) {
            IgnoredFields below = !ignored.isEmpty() && entry.getKey() instanceof CharSequence name
                    ? ignored.below(name.toString())
                    : IgnoredFields.NONE;
            if (!below.isWhole()) {
                write(entry.getKey(), Declared.ANY, IgnoredFields.NONE);
                write(entry.getValue(), declared.ofElements(), below);
                written.add(takeBack(start));
            }
        }
        writeSorted(written);
    }

    private <T> Collection<T> inWalkingOrder(
            Collection<T> elements, Function<T, @Nullable Object> keyOf, IgnoredFields ignored) throws IOException {
        if (!inFixedOrder) {
            return elements;
        }
        List<T> sorted = new ArrayList<>(elements);
        IdentityHashMap<T, byte[]> plainFields = new IdentityHashMap<>();
        int start = out.position();
        for (T element : sorted) {
            Object key = keyOf.apply(element);
            writeIfPlain(key);
            for (Shape.Part part : key == null
                    ? List.<Shape.Part>of()
                    : Shape.of(key.getClass()).parts()) {
                writeIfPlain(
                        part.names().ignoredIn(ignored).isWhole()
                                ? null
                                : part.read().apply(requireNonNull(key)));
            }
            plainFields.put(element, takeBack(start));
        }
        sorted.sort(Comparator.comparing(plainFields::get, Arrays::compare));
        return sorted;
    }

    private void writeIfPlain(@Nullable Object value) throws IOException {
        write(value != null && Scalars.text(value.getClass()) != null ? value : null, Declared.ANY, IgnoredFields.NONE);
    }

    private byte[] takeBack(int start) {
        byte[] bytes = Arrays.copyOfRange(out.getBuffer(), start, out.position());
        out.setPosition(start);
        return bytes;
    }

    private void writeSorted(List<byte[]> written) {
        written.sort(Arrays::compare);
        written.forEach(out::writeBytes);
    }

    /** Goes by value, since a parser makes an Integer of one text and a Long or a BigDecimal of an equal one. */
    private void writeNumber(Number number) {
        if (number instanceof BigDecimal || number instanceof BigInteger) {
            BigDecimal exact = (number instanceof BigInteger whole ? new BigDecimal(whole) : (BigDecimal) number)
                    .stripTrailingZeros();
            if (exact.scale() <= 0 && exact.precision() - (long) exact.scale() <= LONG_DIGITS) {
                writeWhole(exact.longValue());
            } else {
                out.writeByte('N');
                out.writeVarInt(exact.scale(), false);
                writeBytes(exact.unscaledValue().toByteArray());
            }
        } else if ((number instanceof Double || number instanceof Float) && !isWhole(number.doubleValue())) {
            out.writeByte('D');
            out.writeLong(Double.doubleToLongBits(number.doubleValue()));
        } else {
            writeWhole(number.longValue());
        }
    }

    private static boolean isWhole(double number) {
        return Math.abs(number) <= EXACT_DOUBLES && number == Math.rint(number);
    }

    private void writeWhole(long number) {
        out.writeByte('I');
        out.writeVarLong(number, false);
    }

    private void writeText(char tag, String text) {
        out.writeByte(tag);
        TextSerializer.write(out, text);
    }

    private void writeBytes(byte[] bytes) {
        out.writeByte('B');
        out.writeVarInt(bytes.length, true);
        out.writeBytes(
                bytes.length <= MAX_INLINE_BYTES
                        ? bytes
                        : new Digester().bytes(bytes).finish().bytes());
    }

    private void requireRoomFor(int more) {
        if (more >= MAX_VALUES - values) {
            throw new IdemException.TooLarge("An argument holds " + MAX_VALUES + " values or more");
        }
    }
}
