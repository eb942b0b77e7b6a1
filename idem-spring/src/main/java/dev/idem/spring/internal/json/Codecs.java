package dev.idem.spring.internal.json;

import dev.idem.Codec;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.util.ClassUtils;

/** Picks the Jackson that the application uses. Both may be on the class path, so its mapper bean decides. */
public final class Codecs {

    private static final ClassLoader LOADER = Codecs.class.getClassLoader();
    private static final boolean JACKSON_3 = ClassUtils.isPresent("tools.jackson.databind.ObjectMapper", LOADER);
    private static final boolean JACKSON_2 =
            ClassUtils.isPresent("com.fasterxml.jackson.databind.ObjectMapper", LOADER);

    private Codecs() {}

    /** Returns null if there is no Jackson. */
    public static @Nullable Codec find(BeanFactory beans) {
        Codec codec = JACKSON_3 ? Jackson3Codec.ofBean(beans) : null;
        if (codec == null && JACKSON_2) {
            codec = Jackson2Codec.ofBean(beans);
        }
        if (codec == null && JACKSON_3) {
            return Jackson3Codec.plain();
        }
        return codec == null && JACKSON_2 ? Jackson2Codec.plain() : codec;
    }
}
