package dev.idem.spring.internal.value.stored;

import static java.util.Objects.requireNonNull;

import com.esotericsoftware.kryo.kryo5.Kryo;
import com.esotericsoftware.kryo.kryo5.KryoException;
import com.esotericsoftware.kryo.kryo5.io.Input;
import dev.idem.spring.internal.value.stored.StoredClass.Kind;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ReflectionUtils;

/** Reads one value of {@link LastingWriter} into today's classes. It throws wherever a stored value would be lost or changed. */
@SuppressWarnings({"rawtypes", "unchecked"})
final class LastingReader {

    /**
     * Makes a reading the check of a value that has just been written: each object must then come back as its own class.
     *
     * @param classes the {@link LastingWriter#classes}
     * @param positionOf gives the position in which a class stands if its declared type is {@link Position#UNKNOWN}
     */
    record Check(List<Class<?>> classes, Function<Class<?>, Position> positionOf) {}

    private final Kryo leaves;
    private final Input in;
    private final @Nullable Check check;
    private final List<String> texts = new ArrayList<>();

    /** A record is null here until its components have been read. */
    private final List<@Nullable Object> objects = new ArrayList<>();

    private final List<Runnable> afterRead = new ArrayList<>();
    private int referencesRead;

    LastingReader(Kryo leaves, Input in, @Nullable Check check) {
        this.leaves = leaves;
        this.in = in;
        this.check = check;
    }

    Object readWhole(Position position) {
        Object value = requireNonNull(read(position));
        afterRead.forEach(Runnable::run);
        return value;
    }

    private @Nullable Object read(Position position) {
        int mark = in.readVarInt(true);
        Object value = switch (mark) {
            case LastingWriter.NULL -> null;
            case LastingWriter.SAME -> readReference();
            default -> readValue(mark, position);
        };
        if (value == null ? position.declared.isPrimitive() : !position.type.isInstance(value)) {
            throw position.doesNotFit(value == null ? "null" : value.getClass().getTypeName());
        }
        return value;
    }

    /** A number that was stored as an int may since have become a long. */
    private Object readValue(int mark, Position position) {
        Object common = LastingWriter.COMMON.read(mark, in);
        if (common == null) {
            return readAs(readClass(mark, position));
        }
        return common instanceof Integer number && position.type == Long.class ? Long.valueOf(number) : common;
    }

    private Object readReference() {
        referencesRead++;
        Object object = objects.get(in.readVarInt(true));
        if (object == null) {
            throw new KryoException("a cycle leads back to a record, which is made after its parts");
        }
        return object;
    }

    @SuppressWarnings("ReferenceEquality")
    private Position.Reading readClass(int mark, Position declared) {
        int number = mark == LastingWriter.NEW_CLASS ? texts.size() : mark - LastingWriter.FIRST_CLASS;
        if (mark == LastingWriter.NEW_CLASS) {
            texts.add(TextSerializer.read(in));
        }
        if (check == null) {
            return declared.readingOf(texts.get(number));
        }
        Class<?> written = check.classes.get(number);
        Position position = declared == Position.UNKNOWN ? check.positionOf.apply(written) : declared;
        Position.Reading reading;
        try {
            reading = position.readingOf(texts.get(number));
        } catch (KryoException e) {
            throw position.refuse(written);
        }
        Kind kind = reading.stored().kind();
        if (reading.today().type != written && !kind.isContainer() && kind != Kind.ARRAY) {
            throw position.refuse(written);
        }
        return reading;
    }

    private Object readAs(Position.Reading reading) {
        LastingClass today = reading.today();
        return switch (reading.stored().kind()) {
            case LEAF -> leaves.readObject(in, today.type);
            case CONSTANT -> readConstant(reading);
            case HOLDER -> today.holder().make().apply(readAll(reading.parts(), Object.class));
            case ARRAY -> readAll(reading.parts(), today.type.getComponentType());
            case LIST, SET, MAP -> readContainer(today.type, reading.parts());
            case OBJECT, EXCEPTION -> readObject(reading);
        };
    }

    private Object readConstant(Position.Reading reading) {
        String name = TextSerializer.read(in);
        Object constant = reading.constants().get(name);
        if (constant == null) {
            throw new KryoException(reading.today().type.getName() + " has no constant " + name);
        }
        return constant;
    }

    private Object[] readAll(List<Position> positions, Class<?> component) {
        int count = in.readVarInt(true);
        if (count > in.limit() - in.position()) {
            throw new KryoException("it is cut short");
        }
        Object[] parts = (Object[]) Array.newInstance(component, count);
        for (int i = 0; i < count; i++) {
            parts[i] = read(positions.get(i % positions.size()));
        }
        return parts;
    }

    private Object readContainer(Class<?> type, List<Position> positions) {
        int order = in.readByte();
        int referencesBefore = referencesRead;
        Object[] parts = readAll(positions, Object.class);
        if (type != EnumSet.class && type != EnumMap.class) {
            return Containers.make(type, order, parts, referencesRead != referencesBefore, afterRead::add);
        }
        // These two need the class of their enum. Where neither an element nor the declaration gives it, a plain one is
        // equal.
        Class keys = parts.length > 0 ? ((Enum<?>) parts[0]).getDeclaringClass() : positions.get(0).type;
        Object empty = !keys.isEnum()
                ? (type == EnumSet.class ? new LinkedHashSet<>() : new LinkedHashMap<>())
                : (type == EnumSet.class ? EnumSet.noneOf(keys) : new EnumMap(keys));
        return Containers.filled(empty, null, parts, false, afterRead::add);
    }

    private Object readObject(Position.Reading reading) {
        ObjectForm form = reading.today().form();
        int number = objects.size();
        if (form.isRecord) {
            objects.add(null);
            @Nullable Object[] components = new Object[form.fields.length];
            readFields(reading, components);
            Object record = form.newRecord(components);
            objects.set(number, record);
            return record;
        }
        Object object = reading.stored().kind() == Kind.EXCEPTION
                ? reading.today().exception().newException((String) read(Position.UNKNOWN))
                : form.newObject(reading.lacksFields());
        objects.add(object);
        readFields(reading, object);
        return object;
    }

    /** The target is an object, or the components of a record. */
    private void readFields(Position.Reading reading, Object target) {
        ObjectForm form = reading.today().form();
        for (int i = 0; i < reading.slots().size(); i++) {
            int slot = reading.slots().get(i);
            try {
                if (slot < 0) {
                    if (in.readVarInt(true) != LastingWriter.NULL) {
                        throw new KryoException("a value is stored, and " + form.type.getName() + " has no such field");
                    }
                } else if (form.isRecord) {
                    ((Object[]) target)[slot] = read(reading.parts().get(i));
                } else if (slot < form.fields.length) {
                    ReflectionUtils.setField(
                            form.fields[slot], target, read(reading.parts().get(i)));
                } else {
                    readElementsInto(target, reading.parts().get(i));
                }
            } catch (RuntimeException e) {
                throw FieldException.at(reading.stored().fields().get(i), e);
            }
        }
    }

    private void readElementsInto(Object container, Position plain) {
        int referencesBefore = referencesRead;
        Position.Reading elements = readClass(in.readVarInt(true), plain);
        // The order is the one that the constructor of the container has given it.
        in.readByte();
        Object[] parts = readAll(elements.parts(), Object.class);
        Containers.filled(container, null, parts, referencesRead != referencesBefore, afterRead::add);
    }
}
