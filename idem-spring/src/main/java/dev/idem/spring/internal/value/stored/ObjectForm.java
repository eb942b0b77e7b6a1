package dev.idem.spring.internal.value.stored;

import static java.util.Objects.requireNonNull;

import com.esotericsoftware.kryo.kryo5.KryoException;
import com.esotericsoftware.kryo.kryo5.objenesis.instantiator.ObjectInstantiator;
import com.esotericsoftware.kryo.kryo5.objenesis.strategy.StdInstantiatorStrategy;
import dev.idem.spring.internal.type.KotlinTypes;
import dev.idem.spring.internal.type.Sources;
import dev.idem.spring.internal.type.Types;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** The fields that hold the state of one class, and how an object of it is made again from them. */
final class ObjectForm {

    final Class<?> type;
    final Field[] fields;
    final boolean isRecord;
    final boolean extendsContainer;

    /** The references that are not state, and that only a constructor can fill again. */
    private final List<Field> helpers;

    /** The canonical one of a record, and otherwise the one without parameters. */
    private final @Nullable Constructor<?> constructor;

    private final ObjectInstantiator<?> withoutConstructor;

    /**
     * An object that equals only itself can be replayed as that very object if it is a constant, and cannot be changed. A
     * Kotlin {@code object} always is, since its class has no other.
     */
    private final Map<String, Object> constants;

    ObjectForm(Class<?> type) {
        this.type = type;
        this.fields = fieldsInOrder(type).toArray(Field[]::new);
        this.isRecord = type.isRecord();
        this.extendsContainer = Containers.types().contains(Types.jdkBase(type));
        this.helpers = Types.fieldsOf(type).stream()
                .filter(field -> !Types.stateOf(type).contains(field))
                .filter(field -> !field.getType().isPrimitive() && !Types.isBookkeeping(field))
                .toList();
        this.constructor = constructorOf(type);
        this.withoutConstructor = new StdInstantiatorStrategy().newInstantiatorOf(type);
        boolean byIdentity = ClassUtils.getMethod(type, "equals", Object.class).getDeclaringClass() == Object.class;
        boolean fixed = Stream.of(fields).allMatch(field -> Modifier.isFinal(field.getModifiers()));
        this.constants = (byIdentity && fixed) || KotlinTypes.isObject(type) ? Types.constantsOf(type) : Map.of();
    }

    /** Returns whether all the state of a class is in fields that can be read, or in the elements of a JDK collection. */
    static boolean handles(Class<?> type) {
        Class<?> base = Types.jdkBase(type);
        if (Types.isJdk(type) || Types.isAbstract(type) || type.isHidden() || Sources.includes(type)) {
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

    @SuppressWarnings("ReferenceEquality")
    @Nullable
    String nameOfConstant(Object object) {
        if (constants.isEmpty()) {
            return null;
        }
        for (Map.Entry<String, Object> constant : constants.entrySet()) {
            if (constant.getValue() == object) {
                return constant.getKey();
            }
        }
        return null;
    }

    Object constant(String name) {
        return requireNonNull(constants.get(name), name);
    }

    void requireHelpersCanBeFilled(Object object) {
        for (Field helper : constructor == null ? helpers : List.<Field>of()) {
            if (ReflectionUtils.getField(helper, object) != null) {
                throw new KryoException(
                        type.getName() + " has no constructor without parameters that could fill " + helper.getName());
            }
        }
    }

    /**
     * Makes an object that is not a record, for its fields to be set.
     *
     * @param needsDefaults whether some field will not be set, and so should have the value that the class gives it
     */
    Object newObject(boolean needsDefaults) {
        if (constructor == null || !(needsDefaults || extendsContainer || !helpers.isEmpty())) {
            return withoutConstructor.newInstance();
        }
        Object object = BeanUtils.instantiateClass(constructor);
        if (extendsContainer) {
            // The constructor may have put in defaults.
            Containers.clear(object);
        }
        return object;
    }

    /** A component that is null gets the default of its type, or the one that the constructor gives it. */
    Object newRecord(@Nullable Object[] components) {
        Object record = BeanUtils.instantiateClass(requireNonNull(constructor), components);
        for (int i = 0; i < fields.length; i++) {
            if (components[i] != null
                    && !Objects.deepEquals(components[i], ReflectionUtils.getField(fields[i], record))) {
                throw new KryoException("the constructor of " + type.getName() + " changes " + fields[i].getName());
            }
        }
        return record;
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
