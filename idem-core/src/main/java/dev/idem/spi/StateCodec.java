package dev.idem.spi;

import dev.idem.Codec;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spi.content.UnloadedParts;
import java.io.IOException;
import java.lang.reflect.Type;
import org.jspecify.annotations.Nullable;

/**
 * A codec that goes by the state of objects, and not by how they are shown to others. What it decodes equals what it has
 * encoded, or else one of the two throws.
 */
public interface StateCodec extends Codec {

    /**
     * Adds an argument to a digest of content, without using it up or loading any part of it.
     *
     * @return the parts that were not loaded, which {@link #format1()} would have to load
     */
    UnloadedParts digestInto(Object argument, Type declared, IgnoredFields ignored, Digester content)
            throws IOException;

    /** Throws as soon as the result turns out to take more than {@code maxBytes}. */
    byte[] encode(Object value, Type type, int maxBytes) throws IOException;

    @Override
    default byte[] encode(Object value, Type type) throws IOException {
        return encode(value, type, Integer.MAX_VALUE);
    }

    /**
     * Encodes a value so that it still decodes after its classes have been renamed or have gained fields. Throws if it would not
     * decode as the type, holds a credential, or takes more than {@code maxBytes}.
     *
     * @param type the declared one, or the value's own class if the type arguments, or all of the type, are not known
     */
    byte[] encodeLasting(Object value, Type type, int maxBytes) throws IOException;

    /** Decodes what {@link #encodeLasting} has made. Throws, and names the field, where a stored value would be lost. */
    Object decodeLasting(byte[] bytes, Type type) throws IOException;

    /** Returns why no result of this type can be replayed, or null if some can. */
    @Nullable
    String whyNeverReplayed(Type result);

    /** Returns the codec with which storage format 1 described arguments and stored results, or null if there was none. */
    @Nullable
    Codec format1();
}
