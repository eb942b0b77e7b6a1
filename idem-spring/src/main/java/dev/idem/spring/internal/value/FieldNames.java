package dev.idem.spring.internal.value;

import dev.idem.spi.content.IgnoredFields;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Field;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.StringUtils;

/** The names by which {@code ignore} may call a field: its own, and those that it usually has in JSON. */
record FieldNames(List<String> names) {

    static FieldNames of(String name) {
        String snake = name.replaceAll("(?<=[a-z0-9])(?=[A-Z])", "_").toLowerCase(Locale.ROOT);
        return new FieldNames(Stream.of(name, snake, snake.replace('_', '-'), StringUtils.capitalize(name))
                .distinct()
                .toList());
    }

    static FieldNames of(Field field) {
        Class<?> owner = field.getDeclaringClass();
        String getter = "get" + StringUtils.capitalize(field.getName());
        Stream<String> renamed = Stream.<AnnotatedElement>concat(
                        Stream.of(field), Stream.ofNullable(ReflectionUtils.findMethod(owner, getter)))
                .flatMap(element ->
                        MergedAnnotations.from(element).stream("com.fasterxml.jackson.annotation.JsonProperty"))
                .map(property -> property.getString("value"));
        return new FieldNames(Stream.concat(of(field.getName()).names.stream(), renamed)
                .distinct()
                .toList());
    }

    /** Returns what is ignored of this field, given what is ignored of its owner. */
    IgnoredFields ignoredIn(IgnoredFields owner) {
        if (owner.isEmpty()) {
            return IgnoredFields.NONE;
        }
        for (String name : names) {
            IgnoredFields below = owner.below(name);
            if (below.isWhole() || !below.isEmpty()) {
                return below;
            }
        }
        return IgnoredFields.NONE;
    }
}
