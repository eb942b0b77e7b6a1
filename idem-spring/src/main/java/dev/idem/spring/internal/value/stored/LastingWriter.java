package dev.idem.spring.internal.value.stored;

import com.esotericsoftware.kryo.kryo5.Kryo;
import com.esotericsoftware.kryo.kryo5.KryoException;
import com.esotericsoftware.kryo.kryo5.io.KryoBufferOverflowException;
import com.esotericsoftware.kryo.kryo5.io.Output;
import dev.idem.spring.internal.value.stored.StoredClass.Kind;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ReflectionUtils;

/**
 * Writes one value so that it can be read after its classes have changed: with the names of its classes and fields, and without
 * regard to any declared type. Each value begins with a mark. A class is spelt out once, and is a number after that.
 */
final class LastingWriter {

    static final int NULL = 0;
    static final CommonValues COMMON = new CommonValues(1, 2, 3);

    /** Is followed by the number of an earlier object or exception. */
    static final int SAME = 4;

    /** Is followed by the text of a {@link StoredClass}, and then by what its kind says. */
    static final int NEW_CLASS = 5;

    /** This mark and the higher ones stand for the classes that have been spelt out. */
    static final int FIRST_CLASS = 6;

    private final Kryo leaves;
    private final Output out;
    private final List<String> texts = new ArrayList<>();
    private final List<Class<?>> classes = new ArrayList<>();

    /** Records and collections are left out. They have no identity worth keeping, and are made only after their parts. */
    private @Nullable IdentityHashMap<Object, Integer> numbers;

    private int objects;
    private int depth;

    LastingWriter(Kryo leaves, Output out) {
        this.leaves = leaves;
        this.out = out;
    }

    /** Returns the classes that have been spelt out, in that order. */
    List<Class<?>> classes() {
        return classes;
    }

    void write(@Nullable Object value) {
        if (value instanceof String text && text.length() > out.getMaxCapacity()) {
            throw new KryoBufferOverflowException("A text has " + text.length() + " characters");
        }
        if (value == null) {
            out.writeByte(NULL);
        } else if (!COMMON.write(out, value)) {
            if (++depth > ResultKryo.MAX_DEPTH) {
                throw new KryoException("it is nested more than " + ResultKryo.MAX_DEPTH + " deep");
            }
            writeWithClass(value, LastingClass.of(value.getClass()));
            depth--;
        }
    }

    private void writeWithClass(Object value, LastingClass stored) {
        if (stored.isLazy) {
            Object loaded = ResultTypes.requireLoaded(value);
            write(LastingClass.of(loaded.getClass()).isLazy ? Containers.plainCopyOf(loaded) : loaded);
            return;
        }
        Kind kind = stored.requireKind();
        if (kind == Kind.OBJECT || kind == Kind.EXCEPTION) {
            writeObject(value, stored);
            return;
        }
        writeClass(stored.text, stored.type);
        switch (kind) {
            case LEAF -> leaves.writeObject(out, value);
            case CONSTANT -> TextSerializer.write(out, ((Enum<?>) value).name());
            case HOLDER -> writeAll(stored.holder().parts().apply(value));
            case ARRAY -> writeAll((Object[]) value);
            default -> {
                out.writeByte(Containers.orderOf(value));
                writeAll(Containers.partsOf(value, out.getMaxCapacity()));
            }
        }
    }

    private void writeObject(Object object, LastingClass stored) {
        ObjectForm form = stored.form();
        String constant = form.nameOfConstant(object);
        if (constant != null) {
            writeClass(stored.textOfConstant, stored.type);
            TextSerializer.write(out, constant);
            return;
        }
        Integer earlier = form.isRecord ? null : remember(object);
        if (earlier != null) {
            out.writeByte(SAME);
            out.writeVarInt(earlier, true);
            return;
        }
        objects++;
        writeClass(stored.text, stored.type);
        if (stored.kind == Kind.EXCEPTION) {
            write(stored.exception().messageOf(object));
        } else {
            form.requireHelpersCanBeFilled(object);
        }
        for (Field field : form.fields) {
            try {
                write(ReflectionUtils.getField(field, object));
            } catch (RuntimeException e) {
                throw FieldException.at(field.getName(), e);
            }
        }
        if (form.extendsContainer) {
            write(Containers.plainCopyOf(object));
        }
    }

    /** Returns the number of an object that has been written before, or else null. */
    private @Nullable Integer remember(Object object) {
        if (numbers == null) {
            numbers = new IdentityHashMap<>(4);
        }
        return numbers.putIfAbsent(object, objects);
    }

    private void writeAll(Object[] parts) {
        out.writeVarInt(parts.length, true);
        for (Object part : parts) {
            write(part);
        }
    }

    private void writeClass(String text, Class<?> type) {
        int number = texts.indexOf(text);
        out.writeVarInt(number < 0 ? NEW_CLASS : FIRST_CLASS + number, true);
        if (number < 0) {
            texts.add(text);
            classes.add(type);
            TextSerializer.write(out, text);
        }
    }
}
