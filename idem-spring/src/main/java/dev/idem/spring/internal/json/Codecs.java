package dev.idem.spring.internal.json;

import dev.idem.Codec;
import dev.idem.spring.internal.value.FieldCodec;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.util.ClassUtils;

/** Picks the Jackson that the application uses. Both may be on the class path, so its mapper bean decides. */
public final class Codecs {

    private static final ClassLoader LOADER = Codecs.class.getClassLoader();
    private static final boolean JACKSON_3 = ClassUtils.isPresent("tools.jackson.databind.ObjectMapper", LOADER);
    private static final boolean JACKSON_2 =
            ClassUtils.isPresent("com.fasterxml.jackson.databind.ObjectMapper", LOADER);

    private Codecs() {}

    /** Returns Idem's own codec, which leaves the records of storage format 1 to Jackson. */
    public static Codec of(ConfigurableListableBeanFactory beans) {
        JsonCodec json = findJson(beans);
        return new FieldCodec(beans, json, json == null ? type -> List.of() : json::subtypesOf);
    }

    private static @Nullable JsonCodec findJson(BeanFactory beans) {
        JsonCodec codec = JACKSON_3 ? Jackson3Codec.ofBean(beans) : null;
        if (codec == null && JACKSON_2) {
            codec = Jackson2Codec.ofBean(beans);
        }
        if (codec == null && JACKSON_3) {
            return Jackson3Codec.plain();
        }
        return codec == null && JACKSON_2 ? Jackson2Codec.plain() : codec;
    }
}
