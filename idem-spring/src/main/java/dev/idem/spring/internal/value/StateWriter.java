package dev.idem.spring.internal.value;

import static java.util.Objects.requireNonNull;

import com.esotericsoftware.kryo.kryo5.io.Output;
import dev.idem.IdemException;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spring.internal.type.LazyLoading;
import dev.idem.spring.internal.value.Shape.Declared;
import dev.idem.spring.internal.value.stored.TextSerializer;
import java.io.IOException;
import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.util.CollectionUtils;

/**
 * Writes the state of values, each as a tag and its content. The class of a whole number or a collection, the order of a set or a
 * map, and whether equal parts are shared, are not state. A subclass says how one object refers to another.
 */
abstract class StateWriter {

    /** Says where an argument ends. */
    interface Edges {
        /** Returns the name by which an object is compared, such as that of a bean, or null if its state is compared. */
        @Nullable
        String nameOf(Object value);

        /** Returns what a lazy association holds, or null if it counts as not loaded. */
        @Nullable
        Object behind(Object lazy);

        /** Returns what is compared of an association that counts as not loaded. */
        default List<@Nullable Object> identityOf(Object lazy) {
            return LazyLoading.identityOf(lazy);
        }
    }

    /** Writes one element of a set or one entry of a map. It may write nothing. */
    interface ItemWriter<T> {
        void write(T item) throws IOException;
    }

    static final int MAX_VALUES = 5_000_000;

    /** The number of bytes above which a value is replaced by its digest. */
    static final int MAX_INLINE_BYTES = 1024;

    /** A double up to this size that has no fraction is exactly one whole number. */
    private static final double EXACT_DOUBLES = 0x1p53;

    private static final int LONG_DIGITS = 19;

    final Output out = new Output(128, -1);
    final Edges edges;
    private int values;

    StateWriter(Edges edges) {
        this.edges = edges;
    }

    /** Writes a value that has parts or is long. Its content comes from {@link #writeContent}. */
    abstract void writeObject(Object value, Shape shape, Declared declared, IgnoredFields ignored) throws IOException;

    /** Writes items so that their order makes no difference. */
    abstract <T> void writeUnordered(Collection<T> items, ItemWriter<T> writer) throws IOException;

    final void write(@Nullable Object value, Declared declared, IgnoredFields ignored) throws IOException {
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
        Object loaded = shape.isLazy() ? edges.behind(value) : value;
        if (loaded == null) {
            out.writeByte('U');
            write(edges.identityOf(value), Declared.ANY, IgnoredFields.NONE);
        } else {
            write(loaded, shape.isLazy() ? Shape.of(loaded.getClass()) : shape, declared, ignored);
        }
    }

    private void write(Object value, Shape shape, Declared declared, IgnoredFields ignored) throws IOException {
        switch (shape.kind()) {
            case NUMBER -> writeNumber((Number) value);
            case TEXT -> {
                if (value instanceof String) {
                    writeObject(value, shape, Declared.ANY, IgnoredFields.NONE);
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
                String name = shape.kind() == Shape.Kind.OBJECT || shape.kind() == Shape.Kind.VIEW
                        ? edges.nameOf(value)
                        : null;
                if (name != null) {
                    writeText('@', name);
                } else {
                    writeObject(value, shape, declared, ignored);
                }
            }
        }
    }

    /** Names the class of an object or an enum, unless it is the declared one. */
    final void writeClass(Shape shape, Declared declared) {
        boolean named = shape.kind() == Shape.Kind.OBJECT || shape.kind() == Shape.Kind.ENUM;
        if (named && shape.type() != declared.type()) {
            out.writeByte('C');
            out.writeLong(shape.tag());
        }
    }

    /** Removes and returns what has been written from a position on. */
    final byte[] takeBack(int start) {
        byte[] bytes = Arrays.copyOfRange(out.getBuffer(), start, out.position());
        out.setPosition(start);
        return bytes;
    }

    final void writeContent(Object value, Shape shape, Declared declared, IgnoredFields ignored) throws IOException {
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
        writeUnordered(elements, element -> write(element, declared.ofElements(), ignored));
    }

    private void writeMap(Map<?, ?> map, Declared declared, IgnoredFields ignored) throws IOException {
        requireRoomFor(map.size());
        out.writeByte('M');
        writeUnordered(map.entrySet(), entry -> {
            IgnoredFields below = !ignored.isEmpty() && entry.getKey() instanceof CharSequence name
                    ? ignored.below(name.toString())
                    : IgnoredFields.NONE;
            if (!below.isWhole()) {
                write(entry.getKey(), Declared.ANY, IgnoredFields.NONE);
                write(entry.getValue(), declared.ofElements(), below);
            }
        });
    }

    /** Goes by value, since a parser makes an Integer of one text and a Long or a BigDecimal of an equal one. */
    private void writeNumber(Number number) {
        if (number instanceof BigDecimal || number instanceof BigInteger) {
            BigDecimal exact = (number instanceof BigInteger whole ? new BigDecimal(whole) : (BigDecimal) number)
                    .stripTrailingZeros();
            if (exact.scale() <= 0
                    && exact.precision() - (long) exact.scale() <= LONG_DIGITS
                    && exact.toBigInteger().bitLength() < Long.SIZE) {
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
