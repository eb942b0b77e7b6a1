package dev.idem.internal.support;

import java.util.Locale;

/** Spells enum constants as the manual, the meters and the actuator show them. */
public final class EnumNames {

    private EnumNames() {}

    /** Returns {@code final-method} for {@code FINAL_METHOD}. */
    public static String kebabCase(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
}
