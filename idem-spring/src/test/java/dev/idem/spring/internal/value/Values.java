package dev.idem.spring.internal.value;

import dev.idem.IdemException;
import dev.idem.spi.Reply;
import dev.idem.spi.ValueCodec;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spring.internal.json.Codecs;
import dev.idem.store.Digest;
import java.io.IOException;
import java.lang.reflect.Type;
import java.util.List;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;

/** The starter's codec, as the engine uses it. */
final class Values {

    static final ValueCodec CODEC = new ValueCodec(Codecs.of(new DefaultListableBeanFactory()), 1 << 20);

    private Values() {}

    static Digest digest(Object argument, String... ignored) {
        Digester content = new Digester();
        CODEC.digestInto(argument, Object.class, IgnoredFields.of(List.of(ignored)), content);
        return content.finish();
    }

    /** Returns null if the result is not stored. */
    static byte[] store(Object result, Type declared) {
        Reply reply = CODEC.encode("test", result, declared);
        return reply.equals(Reply.NO_RESULT) ? null : reply.bytes();
    }

    /** Stores a lasting value as its own class, and reads it as the given type. */
    static Object lasting(Object value, Type readAs) throws IOException {
        return CODEC.decodeLasting(CODEC.encodeLasting("The value", value, value.getClass()), readAs);
    }

    /** Throws what a repeat gets if there is no replay. */
    static Object replay(Object result, Type declared) {
        byte[] stored = store(result, declared);
        if (stored == null) {
            throw new IdemException.Duplicate("test");
        }
        return CODEC.decode("test", stored, declared);
    }
}
