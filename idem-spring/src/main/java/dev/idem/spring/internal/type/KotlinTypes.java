package dev.idem.spring.internal.type;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.stream.Stream;
import org.springframework.core.KotlinDetector;
import org.springframework.util.ClassUtils;

/** Recognises Kotlin's kinds of class by what its compiler makes of them. This class loads without Kotlin. */
public final class KotlinTypes {

    /** Whether the application has the libraries with which Spring calls a suspend function. */
    public static final boolean COROUTINES = Stream.of(
                    "kotlinx.coroutines.reactor.MonoKt", "kotlin.reflect.full.KClasses")
            .allMatch(name -> ClassUtils.isPresent(name, KotlinTypes.class.getClassLoader()));

    private static final ClassValue<Boolean> LIKE_RECORD = Types.cache(KotlinTypes::findLikeRecord);

    private KotlinTypes() {}

    /** Returns whether this is the class of an {@code object}, a {@code data object} or a {@code companion object}. */
    public static boolean isObject(Class<?> type) {
        return KotlinDetector.isKotlinType(type)
                && Stream.of(type.getDeclaredConstructors())
                        .allMatch(each -> each.isSynthetic() || Modifier.isPrivate(each.getModifiers()))
                && Types.constantsOf(type).keySet().stream()
                        .anyMatch(name -> name.equals("INSTANCE") || name.equals(type.getSimpleName()));
    }

    /** Returns whether two objects of a class are equal exactly when their fields are, as those of a record are. */
    public static boolean isLikeRecord(Class<?> type) {
        return LIKE_RECORD.get(type);
    }

    /** A data class has one numbered component for each property that its equals compares, and none for those in its body. */
    private static boolean findLikeRecord(Class<?> type) {
        if (!KotlinDetector.isKotlinType(type)) {
            return false;
        }
        int fields = Types.stateOf(type).size();
        return fields == 0
                ? isObject(type)
                : Stream.of(type.getDeclaredMethods()).anyMatch(method -> isNamed(method, "component" + fields));
    }

    /** Kotlin adds a suffix to the name of a function that is internal, or has a value class in its signature. */
    public static boolean isNamed(Method method, String name) {
        String compiled = method.getName();
        return compiled.equals(name)
                || (KotlinDetector.isKotlinType(method.getDeclaringClass())
                        && (compiled.startsWith(name + "-") || compiled.startsWith(name + "$")));
    }
}
