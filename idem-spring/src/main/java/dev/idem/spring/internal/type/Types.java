package dev.idem.spring.internal.type;

import dev.idem.spi.content.Digester;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.lang.reflect.RecordComponent;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Stream;
import org.springframework.core.KotlinDetector;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.StringUtils;

/** What reflection says of a class. Supertypes go by name, since their libraries may be absent. */
public final class Types {

    private static final ClassValue<Set<String>> SUPERTYPES = cache(Types::findSupertypes);
    private static final ClassValue<List<Field>> STATE = cache(Types::findState);

    /** A class with one of these methods stores itself, and its transient fields are then state like any other. */
    private static final Set<String> OWN_SERIALIZATION = Set.of("writeObject", "writeReplace", "writeExternal");

    private Types() {}

    public static <T> ClassValue<T> cache(Function<Class<?>, T> compute) {
        return new ClassValue<>() {
            @Override
            protected T computeValue(Class<?> type) {
                return compute.apply(type);
            }
        };
    }

    public static boolean isAnyOf(Class<?> type, Set<String> names) {
        return SUPERTYPES.get(type).stream().anyMatch(names::contains);
    }

    public static boolean is(Class<?> type, String name) {
        return SUPERTYPES.get(type).contains(name);
    }

    public static Set<String> supertypes(Class<?> type) {
        return SUPERTYPES.get(type);
    }

    /** Returns whether the class belongs to the JDK, whose fields cannot be read. */
    public static boolean isJdk(Class<?> type) {
        ClassLoader loader = type.getClassLoader();
        return loader == null || loader.equals(ClassLoader.getPlatformClassLoader());
    }

    /** Returns the nearest of a class and its superclasses that belongs to the JDK. */
    public static Class<?> jdkBase(Class<?> type) {
        return isJdk(type) || type.getSuperclass() == null ? type : jdkBase(type.getSuperclass());
    }

    /** Returns whether only subtypes of this type have instances. */
    public static boolean isAbstract(Class<?> type) {
        return !type.isArray() && !type.isPrimitive() && !type.isEnum() && Modifier.isAbstract(type.getModifiers());
    }

    /** Returns the fields that hold an object's state, outside its JDK superclasses. They are sorted by name, or stand as a record declares them. */
    public static List<Field> stateOf(Class<?> type) {
        return STATE.get(type);
    }

    /** Returns the objects that a class holds of its own type in constants, by the names of those. */
    public static Map<String, Object> constantsOf(Class<?> type) {
        Map<String, Object> constants = new TreeMap<>();
        List<Field> fields = new ArrayList<>(List.of(type.getDeclaredFields()));
        if (KotlinDetector.isKotlinType(type) && type.getDeclaringClass() != null) {
            // A companion object is held by the class around it.
            Stream.of(type.getDeclaringClass().getDeclaredFields())
                    .filter(field -> field.getName().equals(type.getSimpleName()))
                    .forEach(fields::add);
        }
        for (Field field : fields) {
            int modifiers = field.getModifiers();
            if (Modifier.isStatic(modifiers)
                    && Modifier.isFinal(modifiers)
                    && field.getType().isAssignableFrom(type)) {
                ReflectionUtils.makeAccessible(field);
                Object constant = ReflectionUtils.getField(field, null);
                if (constant != null && constant.getClass() == type) {
                    constants.put(field.getName(), constant);
                }
            }
        }
        return constants;
    }

    /** Returns 64 bits that stand for a name in stored bytes. */
    public static long tagOf(String name) {
        return new Digester().text(name).finish().high();
    }

    /** Returns all instance fields outside the JDK superclasses, those of subclasses first. */
    public static List<Field> fieldsOf(Class<?> type) {
        List<Field> fields = new ArrayList<>();
        for (Class<?> each = type; each != null && !isJdk(each); each = each.getSuperclass()) {
            for (Field field : each.getDeclaredFields()) {
                if (!Modifier.isStatic(field.getModifiers())) {
                    // An object's state includes what its class does not show.
                    ReflectionUtils.makeAccessible(field);
                    fields.add(field);
                }
            }
        }
        return fields;
    }

    private static List<Field> findState(Class<?> type) {
        List<String> components = type.isRecord()
                ? Stream.of(type.getRecordComponents())
                        .map(RecordComponent::getName)
                        .toList()
                : List.of();
        return fieldsOf(type).stream()
                .filter(field -> isState(field, type))
                .sorted(Comparator.comparing((Field field) -> components.indexOf(field.getName()))
                        .thenComparing(Field::getName))
                .toList();
    }

    /** Returns whether a persistence library has added the field to keep its own books. */
    public static boolean isBookkeeping(Field field) {
        return field.getName().startsWith("$$_hibernate_") || field.getName().startsWith("_persistence_");
    }

    /** A transient field is a cache or a helper, unless the class shows it. The instance around an inner one is not part of it. */
    private static boolean isState(Field field, Class<?> type) {
        String name = field.getName();
        if (isBookkeeping(field) || (field.isSynthetic() && name.startsWith("this$"))) {
            return false;
        }
        if (!Modifier.isTransient(field.getModifiers()) || Modifier.isPublic(field.getModifiers())) {
            return true;
        }
        Set<String> getters = Set.of(name, "get" + StringUtils.capitalize(name), "is" + StringUtils.capitalize(name));
        return Stream.of(ReflectionUtils.getAllDeclaredMethods(type))
                .filter(method -> !isJdk(method.getDeclaringClass()))
                .anyMatch(method -> OWN_SERIALIZATION.contains(method.getName())
                        || (getters.contains(method.getName())
                                && method.getParameterCount() == 0
                                && !Modifier.isPrivate(method.getModifiers())));
    }

    private static Set<String> findSupertypes(Class<?> type) {
        Set<String> names = new HashSet<>(Set.of(type.getName()));
        Stream.concat(Stream.ofNullable(type.getSuperclass()), Stream.of(type.getInterfaces()))
                .forEach(parent -> names.addAll(SUPERTYPES.get(parent)));
        return Set.copyOf(names);
    }
}
