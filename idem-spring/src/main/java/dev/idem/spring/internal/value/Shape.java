package dev.idem.spring.internal.value;

import dev.idem.spring.internal.type.Getters;
import dev.idem.spring.internal.type.LazyLoading;
import dev.idem.spring.internal.type.Scalars;
import dev.idem.spring.internal.type.Sources;
import dev.idem.spring.internal.type.Types;
import dev.idem.spring.internal.value.stored.Containers;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Collection;
import java.util.EventObject;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.SpringProxy;
import org.springframework.aop.framework.Advised;
import org.springframework.beans.BeanUtils;
import org.springframework.context.ApplicationEvent;
import org.springframework.core.ResolvableType;
import org.springframework.util.ReflectionUtils;

/**
 * How {@link StateDigest} reads the objects of one class.
 *
 * @param tag stands for the name of the class
 * @param view gives the text, the bytes or the value that is compared, for the kinds that have one
 * @param parts the named parts of an object. A collection or a map has them too if the application has added some.
 */
record Shape(Kind kind, Class<?> type, long tag, LibraryViews.View view, List<Part> parts, boolean isLazy) {

    enum Kind {
        NUMBER,
        TEXT,
        ENUM,
        SCALAR,
        BYTES,
        VIEW,
        ARRAY,
        LIST,
        SET,
        MAP,
        OBJECT
    }

    record Part(long tag, FieldNames names, Declared declared, Function<Object, @Nullable Object> read) {}

    /** The class that the source code gives a value, and its elements. An object of just that class needs no name. */
    record Declared(Class<?> type, @Nullable Declared elements) {

        static final Declared ANY = new Declared(Object.class, null);

        static Declared of(ResolvableType type) {
            Class<?> raw = type.toClass();
            if (raw.isArray()) {
                return new Declared(raw, of(type.getComponentType()));
            }
            boolean holdsLastGeneric = Types.isJdk(raw)
                    && (raw == Optional.class
                            || Collection.class.isAssignableFrom(raw)
                            || Map.class.isAssignableFrom(raw));
            return new Declared(
                    raw, holdsLastGeneric ? of(type.getGeneric(Map.class.isAssignableFrom(raw) ? 1 : 0)) : null);
        }

        Declared ofElements() {
            return elements != null ? elements : ANY;
        }
    }

    private static final ClassValue<Shape> SHAPES = Types.cache(Shape::find);

    private static final Set<Class<?>> NUMBERS = Set.of(
            Byte.class,
            Short.class,
            Integer.class,
            Long.class,
            Float.class,
            Double.class,
            BigInteger.class,
            BigDecimal.class);

    static Shape of(Class<?> type) {
        return SHAPES.get(type);
    }

    private static Shape find(Class<?> runtimeType) {
        Class<?> type = asWritten(runtimeType);
        Function<Object, String> text = Scalars.text(type);
        Function<Object, byte[]> bytes = Scalars.bytes(type);
        LibraryViews.View view = SpringProxy.class.isAssignableFrom(runtimeType) && !Proxy.isProxyClass(runtimeType)
                ? Shape::targetOf
                : LibraryViews.of(type);
        Kind kind = Kind.VIEW;
        List<Part> parts = List.of();
        if (text != null) {
            kind = scalarKindOf(type);
            view = text::apply;
        } else if (bytes != null) {
            kind = Kind.BYTES;
            view = bytes::apply;
        } else if (view == null && Sources.includes(type)) {
            view = value -> {
                throw new IOException("it holds a " + type.getName() + ", which looking at would use up");
            };
        } else if (view == null && hasClosedState(type)) {
            view = Shape::serialized;
        } else if (view == null) {
            kind = compositeKindOf(type);
            view = value -> value;
            parts = kind == Kind.OBJECT || !Containers.isFromLibrary(type) ? partsOf(type) : parts;
        }
        // The name of a lambda or a proxy has a number that differs from JVM to JVM.
        String name = Proxy.isProxyClass(type) ? "proxy" : type.getName().replaceFirst("\\$\\$Lambda.*", "");
        return new Shape(kind, type, Types.tagOf(name), view, parts, LazyLoading.appliesTo(runtimeType));
    }

    /** Returns the class in the source code, for a subclass that a library or the compiler has generated. */
    private static Class<?> asWritten(Class<?> type) {
        Class<?> parent = type.getSuperclass();
        boolean generated =
                parent != null && (parent.isEnum() || (type.getName().contains("$$") && !Types.isJdk(parent)));
        return generated ? asWritten(type.getSuperclass()) : type;
    }

    private static Kind scalarKindOf(Class<?> type) {
        if (NUMBERS.contains(type)) {
            return Kind.NUMBER;
        }
        if (type.isEnum()) {
            return Kind.ENUM;
        }
        return CharSequence.class.isAssignableFrom(type) ? Kind.TEXT : Kind.SCALAR;
    }

    private static Kind compositeKindOf(Class<?> type) {
        if (type.isArray()) {
            return Kind.ARRAY;
        }
        if (Collection.class.isAssignableFrom(type)) {
            return Set.class.isAssignableFrom(type) ? Kind.SET : Kind.LIST;
        }
        return Map.class.isAssignableFrom(type) ? Kind.MAP : Kind.OBJECT;
    }

    /** Returns whether the JDK holds some of the state in fields that neither reflection nor a known getter reaches. */
    private static boolean hasClosedState(Class<?> type) {
        Class<?> base = Types.jdkBase(type);
        if (compositeKindOf(type) != Kind.OBJECT
                || Proxy.isProxyClass(type)
                || base == EventObject.class
                || Throwable.class.isAssignableFrom(base)) {
            return false;
        }
        return Stream.<Class<?>>iterate(base, each -> each != null, Class::getSuperclass)
                .flatMap(each -> Stream.of(each.getDeclaredFields()))
                .anyMatch(field -> !Modifier.isStatic(field.getModifiers()));
    }

    /** Returns the object behind a proxy. That of a scoped bean, such as a session's cart, is the current one. */
    private static @Nullable Object targetOf(Object proxy) throws IOException {
        try {
            return ((Advised) proxy).getTargetSource().getTarget();
        } catch (Exception e) {
            throw new IOException("the object behind a " + proxy.getClass().getName() + " cannot be reached", e);
        }
    }

    /** These bytes are only digested, and never read back. */
    private static byte[] serialized(Object value) throws IOException {
        if (!(value instanceof Serializable)) {
            throw new IOException("it holds a " + value.getClass().getName() + ", whose state cannot be read");
        }
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(value);
        }
        return bytes.toByteArray();
    }

    private static List<Part> partsOf(Class<?> type) {
        List<Part> parts = new ArrayList<>();
        Set<String> names = new HashSet<>();
        for (Field field : Types.stateOf(type)) {
            // The only field of Spring's event is the time at which it was made.
            if (field.getDeclaringClass() != ApplicationEvent.class) {
                String name = names.add(field.getName()) ? field.getName() : field.toString();
                parts.add(new Part(
                        Types.tagOf(name),
                        FieldNames.of(field),
                        Declared.of(ResolvableType.forField(field, type)),
                        owner -> ReflectionUtils.getField(field, owner)));
            }
        }
        gettersOf(type)
                .forEach((name, read) ->
                        parts.add(new Part(Types.tagOf(name + "()"), FieldNames.of(name), Declared.ANY, read)));
        return List.copyOf(parts);
    }

    /** Returns the parts that no readable field holds, sorted by name. */
    private static Map<String, Function<Object, @Nullable Object>> gettersOf(Class<?> type) {
        Map<String, Function<Object, @Nullable Object>> getters = new TreeMap<>();
        if (EventObject.class.isAssignableFrom(type)) {
            getters.put("source", event -> ((EventObject) event).getSource());
        } else if (Throwable.class.isAssignableFrom(type)) {
            getters.put("message", thrown -> ((Throwable) thrown).getMessage());
            getters.put("cause", thrown -> ((Throwable) thrown).getCause());
        } else if (Proxy.isProxyClass(type)) {
            // Such as a projection of Spring Data, which also implements interfaces of the framework.
            Stream.of(type.getInterfaces())
                    .filter(each -> !each.getName().startsWith("org.springframework."))
                    .flatMap(each -> Stream.of(BeanUtils.getPropertyDescriptors(each)))
                    .filter(property -> property.getReadMethod() != null)
                    .forEach(property -> getters.put(
                            property.getName(),
                            proxy -> Getters.get(proxy, property.getReadMethod().getName())));
        }
        return getters;
    }
}
