package dev.idem.spring.internal.value;

import com.esotericsoftware.kryo.kryo5.Kryo;
import com.esotericsoftware.kryo.kryo5.KryoException;
import com.esotericsoftware.kryo.kryo5.Serializer;
import com.esotericsoftware.kryo.kryo5.io.Input;
import com.esotericsoftware.kryo.kryo5.io.Output;
import com.esotericsoftware.kryo.kryo5.objenesis.instantiator.ObjectInstantiator;
import com.esotericsoftware.kryo.kryo5.objenesis.strategy.StdInstantiatorStrategy;
import dev.idem.spring.internal.type.Types;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * Stores an object or a record by its fields. Kryo's own serializer for this writes into memory without checking types, and
 * goes on where a replay would differ: it leaves transient fields null, and trusts a record's constructor to change nothing.
 */
final class ObjectSerializer extends Serializer<Object> {

    private final Class<?> type;
    private final Field[] fields;

    /** The references that are not state, and that only a constructor can fill again. */
    private final List<Field> helpers;

    private final boolean extendsContainer;
    private final @Nullable Constructor<?> constructor;
    private final ObjectInstantiator<?> withoutConstructor;

    /** An object that equals only itself can be replayed as that very object if it is a constant, and cannot be changed. */
    private final Map<String, Object> constants;

    ObjectSerializer(Class<?> type) {
        this.type = type;
        this.fields = fieldsInOrder(type).toArray(Field[]::new);
        this.helpers = Types.fieldsOf(type).stream()
                .filter(field -> !Types.stateOf(type).contains(field))
                .filter(field -> !field.getType().isPrimitive() && !Types.isBookkeeping(field))
                .toList();
        this.extendsContainer = Containers.types().contains(Types.jdkBase(type));
        this.constructor = type.isRecord() || extendsContainer || !helpers.isEmpty() ? constructorOf(type) : null;
        this.withoutConstructor = new StdInstantiatorStrategy().newInstantiatorOf(type);
        boolean byIdentity = ClassUtils.getMethod(type, "equals", Object.class).getDeclaringClass() == Object.class;
        boolean fixed = Stream.of(fields).allMatch(field -> Modifier.isFinal(field.getModifiers()));
        this.constants = byIdentity && fixed ? Types.constantsOf(type) : Map.of();
    }

    /** Returns whether all the state of a class is in fields that can be read, or in the elements of a JDK collection. */
    static boolean handles(Class<?> type) {
        Class<?> base = Types.jdkBase(type);
        if (Types.isJdk(type) || Types.isAbstract(type) || type.isHidden() || Uncomparable.is(type)) {
            return false;
        }
        return Containers.types().contains(base)
                ? constructorOf(type) != null
                : base == Object.class
                        || base == Record.class
                        || base == Number.class
                        || (Containers.isContainer(base) && base.getSimpleName().startsWith("Abstract"));
    }

    /** Plain values come first, so that an object in a cycle has its id before a set asks for its hash code. */
    static List<Field> fieldsInOrder(Class<?> type) {
        Comparator<Field> plainFirst = Comparator.comparing(field ->
                !field.getType().isPrimitive() && (!Types.isJdk(field.getType()) || Types.isAbstract(field.getType())));
        return type.isRecord()
                ? Types.stateOf(type)
                : Types.stateOf(type).stream().sorted(plainFirst).toList();
    }

    @Override
    public void write(Kryo kryo, Output out, Object object) {
        String constant = constants.isEmpty() ? null : nameOfConstant(object);
        out.writeString(constant);
        if (constant != null) {
            return;
        }
        for (Field helper : constructor == null ? helpers : List.<Field>of()) {
            if (ReflectionUtils.getField(helper, object) != null) {
                throw new KryoException(
                        type.getName() + " has no constructor without parameters that could fill " + helper.getName());
            }
        }
        for (Field field : fields) {
            kryo.writeClassAndObject(out, ReflectionUtils.getField(field, object));
        }
        if (extendsContainer) {
            Containers.writeElements(kryo, out, object);
        }
    }

    @Override
    public Object read(Kryo kryo, Input in, Class<?> unused) {
        String constant = in.readString();
        if (constant != null) {
            return Objects.requireNonNull(constants.get(constant), constant);
        }
        if (type.isRecord()) {
            return readRecord(kryo, in);
        }
        Object object =
                constructor != null ? BeanUtils.instantiateClass(constructor) : withoutConstructor.newInstance();
        kryo.reference(object);
        for (Field field : fields) {
            ReflectionUtils.setField(field, object, kryo.readClassAndObject(in));
        }
        if (extendsContainer) {
            // The constructor may have put in defaults.
            (object instanceof Map<?, ?> map ? map.keySet() : (Collection<?>) object).clear();
            Containers.readElements((ResultKryo) kryo, in, in.readVarInt(true), object, null);
        }
        return object;
    }

    private Object readRecord(Kryo kryo, Input in) {
        Object[] components = new Object[fields.length];
        for (int i = 0; i < fields.length; i++) {
            components[i] = kryo.readClassAndObject(in);
        }
        Object record = BeanUtils.instantiateClass(Objects.requireNonNull(constructor), components);
        for (int i = 0; i < fields.length; i++) {
            if (!Objects.deepEquals(components[i], ReflectionUtils.getField(fields[i], record))) {
                throw new KryoException("the constructor of " + type.getName() + " changes " + fields[i].getName());
            }
        }
        return record;
    }

    @SuppressWarnings("ReferenceEquality")
    private @Nullable String nameOfConstant(Object object) {
        for (Map.Entry<String, Object> constant : constants.entrySet()) {
            if (constant.getValue() == object) {
                return constant.getKey();
            }
        }
        return null;
    }

    private static @Nullable Constructor<?> constructorOf(Class<?> type) {
        try {
            return type.isRecord()
                    ? type.getDeclaredConstructor(
                            Types.stateOf(type).stream().map(Field::getType).toArray(Class<?>[]::new))
                    : type.getDeclaredConstructor();
        } catch (NoSuchMethodException e) {
            return null;
        }
    }
}
