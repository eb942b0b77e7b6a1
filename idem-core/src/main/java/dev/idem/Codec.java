package dev.idem;

import java.io.IOException;
import java.lang.reflect.Type;
import org.jspecify.annotations.Nullable;

/** Turns results and arguments into bytes, and results back. It must be thread safe. The starter's goes by their fields. */
public interface Codec {

    /** Encodes a result of the declared type. If this throws, the result is not stored. */
    byte[] encode(Object value, Type type) throws IOException;

    /** Decodes a stored result. If this throws, the repeat is refused as a duplicate. */
    @Nullable
    Object decode(byte[] bytes, Type type) throws IOException;

    /** Describes an argument so that equal ones look the same on every JVM. JSON is compared by its meaning. */
    default byte[] describe(Object argument) throws IOException {
        return encode(argument, argument.getClass());
    }
}
