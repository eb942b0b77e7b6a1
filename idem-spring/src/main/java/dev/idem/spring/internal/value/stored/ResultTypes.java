package dev.idem.spring.internal.value.stored;

import com.esotericsoftware.kryo.kryo5.KryoException;
import dev.idem.spring.internal.type.Getters;
import dev.idem.spring.internal.type.LazyLoading;
import dev.idem.spring.internal.type.Types;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Field;
import java.lang.reflect.GenericArrayType;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.lang.reflect.WildcardType;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.util.ClassUtils;

/**
 * The classes that a result of one declared type may hold: the JDK's values and collections, and all that the source code
 * names from that type on, through type arguments, fields, sealed types and the subtypes that are declared to Jackson.
 */
final class ResultTypes {

    /** The libraries' own classes for some abstract types that results often have. */
    private static final Map<String, List<String>> IMPLEMENTATIONS = Map.of(
            "com.fasterxml.jackson.databind.JsonNode",
            jsonNodes("com.fasterxml.jackson.databind.node.", "Text"),
            "tools.jackson.databind.JsonNode",
            jsonNodes("tools.jackson.databind.node.", "String"),
            "org.springframework.messaging.Message",
            List.of("org.springframework.messaging.support.GenericMessage"),
            "org.springframework.jms.listener.adapter.JmsResponse",
            List.of("org.springframework.jms.listener.adapter.JmsResponse$DestinationNameHolder"),
            "java.lang.CharSequence",
            List.of("org.apache.avro.util.Utf8"),
            "com.baomidou.mybatisplus.core.metadata.IPage",
            List.of("com.baomidou.mybatisplus.extension.plugins.pagination.Page"),
            "org.springframework.data.domain.Page",
            List.of("org.springframework.data.domain.PageImpl"),
            "org.springframework.data.domain.Slice",
            List.of("org.springframework.data.domain.SliceImpl", "org.springframework.data.domain.PageImpl"),
            "org.springframework.data.domain.Pageable",
            List.of("org.springframework.data.domain.PageRequest", "org.springframework.data.domain.Unpaged"),
            "org.springframework.http.HttpStatusCode",
            List.of("org.springframework.http.HttpStatus"));

    private static final List<String> DESERIALIZE_AS = List.of(
            "com.fasterxml.jackson.databind.annotation.JsonDeserialize",
            "tools.jackson.databind.annotation.JsonDeserialize");

    private static final ClassValue<Long> TAGS = Types.cache(type -> Types.tagOf(describe(type)));
    private static final ClassValue<Boolean> LAZY = Types.cache(LazyLoading::appliesTo);

    private final long tag;
    private final Function<Class<?>, Collection<Class<?>>> registeredSubtypes;
    private final Predicate<Class<?>> byFields;
    private final Set<Type> named = new LinkedHashSet<>();
    private final Set<Class<?>> storable = new HashSet<>();
    private final Map<Long, Class<?>> byTag = new HashMap<>();

    /** The predicate says which classes are stored by their fields. */
    ResultTypes(
            Type declared, Function<Class<?>, Collection<Class<?>>> registeredSubtypes, Predicate<Class<?>> byFields) {
        this.byFields = byFields;
        this.tag =
                Types.tagOf((declared instanceof Class<?> raw ? ClassUtils.resolvePrimitiveIfNecessary(raw) : declared)
                        .getTypeName());
        this.registeredSubtypes = registeredSubtypes;
        storable.addAll(Leaves.types());
        storable.addAll(Containers.types());
        add(declared);
        storable.forEach(type -> byTag.put(tagOf(type), type));
    }

    /** Stands for the name of a class, and the names and types of its fields. */
    static long tagOf(Class<?> type) {
        return TAGS.get(type);
    }

    /** An enum constant with a body of its own has a class of its own. */
    static Class<?> withoutEnumBody(Class<?> type) {
        return type.getSuperclass() != null && type.getSuperclass().isEnum() ? type.getSuperclass() : type;
    }

    /** Stands for the declared type, with its type arguments. */
    long tag() {
        return tag;
    }

    boolean contains(Class<?> type) {
        return storable.contains(type);
    }

    Stream<Class<?>> classes() {
        return storable.stream();
    }

    Class<?> withTag(long stored) {
        Class<?> type = byTag.get(stored);
        if (type == null) {
            throw new KryoException("a class of the result has been changed, renamed or removed since it was stored");
        }
        return type;
    }

    /** Returns the entity in place of its proxy, and a plain collection in place of one whose class is no one's business. */
    Object storedFormOf(Object value) {
        if (storable.contains(value.getClass()) && !Containers.isEmptyEnumMap(value)) {
            return value;
        }
        Object loaded = LAZY.get(value.getClass()) ? requireLoaded(value) : value;
        if (!Containers.isEmptyEnumMap(loaded) && !Containers.isAnonymous(loaded.getClass())) {
            return loaded;
        }
        Object plain = Containers.plainCopyOf(loaded);
        if (namedClasses().anyMatch(type -> type.isInstance(loaded) && !type.isInstance(plain))) {
            throw new KryoException("a " + loaded.getClass().getName() + " cannot be made again");
        }
        return plain;
    }

    static Object requireLoaded(Object lazy) {
        Object loaded = LazyLoading.loaded(lazy);
        if (loaded == null) {
            throw new KryoException("it refers to a lazy association that is not loaded");
        }
        return loaded;
    }

    String whyAbsent(Class<?> type) {
        return byFields.test(type) || type.isEnum()
                ? "the declared type does not lead to " + type.getName()
                        + ". Declare that class, or seal its supertype, or name it in @JsonSubTypes"
                : type.getName() + " is not plain data";
    }

    /** Returns what is wrong with the first type in the declaration of which no value can be stored, or null if there is none. */
    @Nullable
    String whyNeverReplayed() {
        return namedClasses()
                .filter(type -> !type.isPrimitive() && type != Void.class)
                .filter(type -> storable.stream().noneMatch(type::isAssignableFrom))
                .map(type -> Types.isAbstract(type) && !Types.isJdk(type)
                        ? type.getName() + " is neither sealed nor has subtypes that are declared to Jackson"
                        : whyAbsent(type))
                .findFirst()
                .orElse(null);
    }

    private Stream<Class<?>> namedClasses() {
        return named.stream().filter(Class.class::isInstance).map(type -> (Class<?>) type);
    }

    private void add(Type type) {
        if (!named.add(type)) {
            return;
        }
        if (type instanceof Class<?> raw) {
            addClass(raw);
        } else if (type instanceof ParameterizedType generic) {
            add(generic.getRawType());
            Stream.of(generic.getActualTypeArguments()).forEach(this::add);
        } else if (type instanceof GenericArrayType array) {
            add(ResolvableType.forType(array).toClass());
            add(array.getGenericComponentType());
        } else if (type instanceof WildcardType wildcard) {
            Stream.of(wildcard.getUpperBounds()).forEach(this::add);
        } else if (type instanceof TypeVariable<?> variable) {
            Stream.of(variable.getBounds()).forEach(this::add);
        }
    }

    private void addClass(Class<?> type) {
        if (type.isArray()) {
            storable.add(type);
            add(type.getComponentType());
        } else if (type.isEnum() || Leaves.handles(type)) {
            storable.add(type);
        } else {
            subtypesOf(type).forEach(this::add);
        }
        if (!Leaves.handles(type) && !type.isEnum() && byFields.test(type)) {
            storable.add(type);
            for (Class<?> each = type; !Types.isJdk(each); each = each.getSuperclass()) {
                if (each.getGenericSuperclass() instanceof ParameterizedType parent) {
                    Stream.of(parent.getActualTypeArguments()).forEach(this::add);
                }
            }
            for (Field field : Types.stateOf(type)) {
                add(field.getGenericType());
                namedToJacksonOn(field).forEach(this::add);
            }
        }
    }

    private Stream<Class<?>> subtypesOf(Class<?> type) {
        ClassLoader loader = type.getClassLoader() != null ? type.getClassLoader() : ResultTypes.class.getClassLoader();
        Stream<Class<?>> implementations = IMPLEMENTATIONS.getOrDefault(type.getName(), List.of()).stream()
                .filter(name -> ClassUtils.isPresent(name, loader))
                .map(name -> ClassUtils.resolveClassName(name, loader));
        if (Types.isJdk(type)) {
            return implementations;
        }
        return Stream.of(implementations, subtypesInSourceOf(type), registeredSubtypes.apply(type).stream())
                .flatMap(Function.identity());
    }

    static Stream<Class<?>> subtypesInSourceOf(Class<?> type) {
        Stream<Class<?>> permitted = type.isSealed() ? Stream.of(type.getPermittedSubclasses()) : Stream.empty();
        return Stream.concat(permitted, namedToJacksonOn(type));
    }

    private static Stream<Class<?>> namedToJacksonOn(AnnotatedElement element) {
        MergedAnnotations annotations = MergedAnnotations.from(element);
        Stream<Class<?>> subtypes = annotations.stream("com.fasterxml.jackson.annotation.JsonSubTypes")
                .flatMap(list -> Stream.of(list.synthesize()))
                .flatMap(list -> Stream.of(Getters.require(list, "value", Object[].class)))
                .map(subtype -> Getters.require(subtype, "value", Class.class));
        Stream<Class<?>> targets = DESERIALIZE_AS.stream()
                .flatMap(annotations::stream)
                .flatMap(target -> Stream.of(target.getClass("as"), target.getClass("contentAs")));
        return Stream.concat(subtypes, targets);
    }

    /** An enum is stored by its constant's name, and protobuf provides for changes itself, so only their names count. */
    private static String describe(Class<?> type) {
        if (type.isEnum() || Leaves.handles(type)) {
            return type.getName();
        }
        return ObjectForm.fieldsInOrder(type).stream()
                .map(field -> field.getGenericType().getTypeName() + " " + field.getName())
                .collect(Collectors.joining(";", type.getName() + parentsOf(type) + "{", "}"));
    }

    private static String parentsOf(Class<?> type) {
        return Types.isJdk(type) || type.isArray()
                ? ""
                : ":" + type.getGenericSuperclass().getTypeName() + parentsOf(type.getSuperclass());
    }

    private static List<String> jsonNodes(String prefix, String text) {
        return Stream.of(
                        "Object",
                        "Array",
                        text,
                        "Int",
                        "Long",
                        "Short",
                        "Float",
                        "Double",
                        "Decimal",
                        "BigInteger",
                        "Boolean",
                        "Null",
                        "Binary")
                .map(kind -> prefix + kind + "Node")
                .toList();
    }
}
