package dev.idem.spi;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.Codec;
import java.io.IOException;
import java.lang.reflect.Type;

/** The codec of an engine that was given none. It handles strings only. */
final class TextCodec implements Codec {

    @Override
    public byte[] encode(Object value, Type type) throws IOException {
        if (value instanceof String text) {
            return text.getBytes(UTF_8);
        }
        throw notText(type);
    }

    @Override
    public Object decode(byte[] bytes, Type type) throws IOException {
        if (type.equals(String.class)) {
            return new String(bytes, UTF_8);
        }
        throw notText(type);
    }

    private static IOException notText(Type type) {
        return new IOException("Only strings are handled without a Codec, not " + type.getTypeName()
                + ". Give Idem a Codec; in Spring Boot, add Jackson.");
    }
}
