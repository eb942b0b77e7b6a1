package dev.idem.spring.internal.value;

import dev.idem.spi.content.IgnoredFields;
import dev.idem.spring.internal.type.Sources;
import dev.idem.spring.internal.type.Types;
import java.lang.reflect.Field;
import java.util.Collection;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ResolvableType;

/** The types whose data cannot be looked at without using it up, or waiting for it. */
public final class Uncomparable {

    private Uncomparable() {}

    /** Returns whether a parameter of this type is refused. A function is too, since only running it shows what it asks for. */
    public static boolean isParameter(Class<?> type) {
        return Sources.includes(type)
                || type.getPackageName().equals("java.util.function")
                || type == Runnable.class
                || type.getPackageName().equals("kotlin.jvm.functions");
    }

    /** Returns the dotted path of a field of such a type that is not ignored, or null if the declared types show none. */
    public static @Nullable String pathIn(ResolvableType type, String name, IgnoredFields ignored) {
        return pathIn(type, name, ignored, new HashSet<>());
    }

    private static @Nullable String pathIn(ResolvableType type, String path, IgnoredFields ignored, Set<String> seen) {
        Class<?> raw = type.toClass();
        if (Sources.includes(raw)) {
            return path;
        }
        if (raw.isArray()) {
            return pathIn(type.getComponentType(), path, ignored, seen);
        }
        // Deep in a type that refers to itself, the type arguments could grow without end.
        if (path.length() > 200 || (ignored.isEmpty() && !seen.add(type.toString()))) {
            return null;
        }
        if (Collection.class.isAssignableFrom(raw) || raw == Optional.class) {
            return pathIn((raw == Optional.class ? type : type.asCollection()).getGeneric(0), path, ignored, seen);
        }
        if (Map.class.isAssignableFrom(raw) || !LibraryViews.goesByFields(raw)) {
            return null;
        }
        for (Field field : Types.stateOf(raw)) {
            IgnoredFields below = FieldNames.of(field).ignoredIn(ignored);
            String found = below.isWhole()
                    ? null
                    : pathIn(ResolvableType.forField(field, type), path + "." + field.getName(), below, seen);
            if (found != null) {
                return found;
            }
        }
        return null;
    }
}
