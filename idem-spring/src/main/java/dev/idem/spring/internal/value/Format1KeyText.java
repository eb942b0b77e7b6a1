package dev.idem.spring.internal.value;

import static java.util.Objects.requireNonNull;

import dev.idem.spring.internal.type.Types;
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

/** The text that storage format 1 made of a key. It trusted {@code toString()}, so it can be the same for different values. */
public final class Format1KeyText {

    /** The text of protobuf's bytes holds their identity, as that of a plain object does, so no repeat could have had it. */
    private static final ClassValue<Boolean> HAS_TEXT =
            Types.cache(type -> !Types.is(type, "com.google.protobuf.ByteString")
                    && !requireNonNull(ReflectionUtils.findMethod(type, "toString"))
                            .getDeclaringClass()
                            .equals(Object.class));

    private Format1KeyText() {}

    /** Returns null if the value, or any element of it, is null or blank, or had no lasting text. */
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
        return HAS_TEXT.get(value.getClass()) ? of(value.toString()) : null;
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
