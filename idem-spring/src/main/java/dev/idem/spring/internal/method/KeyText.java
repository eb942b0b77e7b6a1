package dev.idem.spring.internal.method;

import static java.util.Objects.requireNonNull;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.util.CollectionUtils;
import org.springframework.util.ReflectionUtils;

/** Turns the value of a key expression into text that is the same on every JVM. It is part of stored ids. */
public final class KeyText {

    private static final ClassValue<Boolean> HAS_TEXT = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
            return !requireNonNull(ReflectionUtils.findMethod(type, "toString"))
                    .getDeclaringClass()
                    .equals(Object.class);
        }
    };

    private KeyText() {}

    /** Returns null if the value, or any element of it, is null or blank. */
    public static @Nullable String of(@Nullable Object value) {
        if (value == null) {
            return null;
        }
        if (value instanceof String text) {
            return text.isBlank() ? null : text;
        }
        if (value instanceof Optional<?> optional) {
            return of(optional.orElse(null));
        }
        if (value instanceof byte[] bytes) {
            return of(HexFormat.of().formatHex(bytes));
        }
        if (value instanceof BigDecimal number) {
            return number.stripTrailingZeros().toString();
        }
        if (value instanceof Enum<?> constant) {
            return constant.name();
        }
        if (value instanceof Collection<?> || value.getClass().isArray()) {
            return join(value instanceof Collection<?> parts ? parts : CollectionUtils.arrayToList(value));
        }
        if (!HAS_TEXT.get(value.getClass())) {
            throw new IllegalArgumentException("A key of " + value.getClass() + " has no toString(), so it would differ"
                    + " on every call. Point the key at a field, such as an order number.");
        }
        return of(value.toString());
    }

    private static @Nullable String join(Collection<?> parts) {
        List<String> texts = new ArrayList<>();
        for (Object part : parts) {
            String text = of(part);
            if (text == null) {
                return null;
            }
            texts.add(text.replace("\\", "\\\\").replace(",", "\\,"));
        }
        if (parts instanceof Set<?>) {
            Collections.sort(texts);
        }
        return of(String.join(",", texts));
    }
}
