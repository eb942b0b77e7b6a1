package dev.idem.spring.internal.json;

import dev.idem.Codec;
import java.util.Collection;

/** The application's JSON mapper, with which storage format 1 described arguments and stored results. */
interface JsonCodec extends Codec {

    /** Returns the subtypes of a class that the mapper has been told of. */
    Collection<Class<?>> subtypesOf(Class<?> type);
}
