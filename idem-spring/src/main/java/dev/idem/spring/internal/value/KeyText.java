package dev.idem.spring.internal.value;

import dev.idem.IdemException;
import dev.idem.spring.internal.type.KotlinTypes;
import dev.idem.spring.internal.type.Scalars;
import dev.idem.spring.internal.type.Types;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ResolvableType;
import org.springframework.util.ClassUtils;
import org.springframework.util.CollectionUtils;
import org.springframework.util.ReflectionUtils;

/**
 * Turns the value of a key expression into text. Two values of one type have the same text exactly when they are equal, on
 * every JVM, so no {@code toString()} is trusted that Idem does not know. The text is part of stored ids.
 */
public final class KeyText {

    public static final String ADVICE =
            "Point the key at a field, such as #order.orderNo, or at several, as in {#order.shop, #order.orderNo}.";

    /** Each list escapes the text of a list inside it, which can double its length. */
    private static final int MAX_DEPTH = 8;

    /** Stands for a component that is null or blank. No escaped text has a backslash before a digit. */
    private static final String ABSENT = "\\0";

    private KeyText() {}

    /**
     * Returns null if the value, or any element of it, is null or blank.
     *
     * @throws IllegalArgumentException if no key can be made of its class
     */
    public static @Nullable String of(@Nullable Object value) {
        return of(value, 0, false);
    }

    /** Returns a class in this type of which no key can be made, or null if none is known before there is a value. */
    public static @Nullable Class<?> unusablePartOf(ResolvableType type) {
        return unusablePartOf(type, new HashSet<>());
    }

    /** In a record, a null or blank value is a value like any other. */
    private static @Nullable String of(@Nullable Object value, int depth, boolean inRecord) {
        if (value == null) {
            return inRecord ? ABSENT : null;
        }
        Function<Object, String> scalar = value instanceof String ? Object::toString : Scalars.text(value.getClass());
        Function<Object, byte[]> bytes = scalar != null ? null : Scalars.bytes(value.getClass());
        if (scalar == null && bytes == null) {
            return ofParts(value, depth + 1, inRecord);
        }
        String text = scalar != null
                ? scalar.apply(value)
                : HexFormat.of().formatHex(Objects.requireNonNull(bytes).apply(value));
        if (inRecord) {
            return escape(text);
        }
        return text.isBlank() ? null : text;
    }

    private static @Nullable String ofParts(Object value, int depth, boolean inRecord) {
        if (depth > MAX_DEPTH) {
            throw new IdemException.TooLarge("The key is nested more than " + MAX_DEPTH + " deep");
        }
        Class<?> type = value.getClass();
        if (value instanceof Optional<?> optional) {
            return of(optional.orElse(null), depth, inRecord);
        }
        if (value instanceof Collection<?> parts) {
            return join(parts, depth, inRecord);
        }
        if (type.isArray()) {
            return join(CollectionUtils.arrayToList(value), depth, inRecord);
        }
        if (value instanceof Map<?, ?> map) {
            return join(map.entrySet(), depth, inRecord);
        }
        if (value instanceof Map.Entry<?, ?> entry) {
            String key = of(entry.getKey(), depth, true);
            return "[" + key + ", " + of(entry.getValue(), depth, true) + "]";
        }
        if (isRecord(type)) {
            return ofRecord(value, depth);
        }
        List<Field> fields = Types.stateOf(type);
        if (fields.size() != 1 || !isPlainObject(type)) {
            throw new IllegalArgumentException("No key can be made of " + type + ". " + ADVICE);
        }
        String text = of(ReflectionUtils.getField(fields.get(0), value), depth, inRecord);
        // Two classes can stand in one place only if they have a supertype in common.
        return text != null && hasOwnSupertype(type) ? type.getSimpleName() + "[" + text + "]" : text;
    }

    /** For plain components this is the record's usual text, so its id is also that of storage format 1. */
    private static String ofRecord(Object record, int depth) {
        Class<?> type = record.getClass();
        StringJoiner text = new StringJoiner(", ", type.getSimpleName() + "[", "]");
        for (Field field : Types.stateOf(type)) {
            text.add(field.getName() + "=" + of(ReflectionUtils.getField(field, record), depth, true));
        }
        return text.toString();
    }

    private static @Nullable String join(Collection<?> parts, int depth, boolean inRecord) {
        List<String> texts = new ArrayList<>();
        for (Object part : parts) {
            String text = of(part, depth, inRecord);
            if (text == null) {
                return null;
            }
            texts.add(inRecord ? text : text.replace("\\", "\\\\").replace(",", "\\,"));
        }
        if (parts instanceof Set<?>) {
            Collections.sort(texts);
        }
        if (inRecord) {
            // Without the mark, a list of one empty text would look like an empty list.
            return texts.equals(List.of("")) ? "[\\1]" : texts.toString();
        }
        return texts.isEmpty() ? null : String.join(",", texts);
    }

    private static String escape(String text) {
        return text.replace("\\", "\\\\")
                .replace(",", "\\,")
                .replace("[", "\\[")
                .replace("]", "\\]");
    }

    /** A data class with one property goes by the rule for any class with one field. */
    private static boolean isRecord(Class<?> type) {
        return type.isRecord()
                || (KotlinTypes.isLikeRecord(type) && Types.stateOf(type).size() != 1);
    }

    private static boolean isPlainObject(Class<?> type) {
        Class<?> base = Types.jdkBase(type);
        return base == Object.class || base == Number.class;
    }

    private static boolean hasOwnSupertype(Class<?> type) {
        return Types.supertypes(type).stream()
                        .filter(name -> !name.startsWith("java."))
                        .count()
                > 1;
    }

    private static @Nullable Class<?> unusablePartOf(ResolvableType type, Set<Class<?>> seen) {
        Class<?> raw = ClassUtils.resolvePrimitiveIfNecessary(type.toClass());
        if (raw == Object.class || Scalars.text(raw) != null || Scalars.bytes(raw) != null) {
            return null;
        }
        List<ResolvableType> parts;
        if (raw.isArray()) {
            parts = List.of(type.getComponentType());
        } else if (Collection.class.isAssignableFrom(raw)) {
            parts = List.of(type.asCollection().getGeneric(0));
        } else if (Map.class.isAssignableFrom(raw)) {
            parts = List.of(type.asMap().getGenerics());
        } else if (raw == Optional.class) {
            parts = List.of(type.getGeneric(0));
        } else if (Types.isAbstract(raw) || !seen.add(raw)) {
            return null;
        } else if (isRecord(raw) || (Types.stateOf(raw).size() == 1 && isPlainObject(raw))) {
            parts = Types.stateOf(raw).stream()
                    .map(field -> ResolvableType.forField(field, type))
                    .toList();
        } else {
            return raw;
        }
        return parts.stream()
                .map(part -> unusablePartOf(part, seen))
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }
}
