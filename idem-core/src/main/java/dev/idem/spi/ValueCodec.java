package dev.idem.spi;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.Codec;
import dev.idem.IdemException;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spi.content.UnloadedParts;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.nio.ByteBuffer;
import java.security.Principal;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Digests arguments and stores results that are Java values, through the application's {@link Codec}. */
public final class ValueCodec {
    private static final Logger LOG = System.getLogger(ValueCodec.class.getName());

    // The first byte of a stored result says what follows. HTTP responses have tags of their own.
    private static final byte NULL = 'N';
    private static final byte VALUE = 'V';
    private static final byte STATE = 'S';
    private static final byte LASTING = 'L';

    /** Handles all values if there is no state codec, and otherwise those of storage format 1. */
    private final Codec codec;

    private final @Nullable StateCodec states;

    private final int maxResultSize;

    /** With null, only strings are handled. */
    public ValueCodec(@Nullable Codec given, int maxResultSize) {
        this.maxResultSize = maxResultSize;
        this.states = given instanceof StateCodec stateCodec ? stateCodec : null;
        this.codec = Objects.requireNonNullElseGet(states != null ? states.format1() : given, TextCodec::new);
    }

    /** Returns the size in bytes above which a result is not stored. */
    public int maxResultSize() {
        return maxResultSize;
    }

    public boolean handlesTextOnly() {
        return states == null && codec instanceof TextCodec;
    }

    /** Returns whether arguments are digested by their state, and so not always as in storage format 1. */
    public boolean digestsState() {
        return states != null;
    }

    /** Returns why no result of this type can be replayed, or null if that is not known. */
    public @Nullable String whyNeverReplayed(Type result) {
        return states == null || result.equals(void.class) ? null : states.whyNeverReplayed(result);
    }

    /**
     * Adds an argument to a digest of content.
     *
     * @return the parts that were not loaded, which {@link #digestAsFormat1} would have to load
     */
    public UnloadedParts digestInto(@Nullable Object argument, Type declared, IgnoredFields ignored, Digester content) {
        if (states == null || argument == null || argument instanceof String || argument instanceof byte[]) {
            digestAsFormat1(argument, ignored, content);
            return UnloadedParts.NONE;
        }
        if (argument instanceof Long || argument instanceof Integer || argument instanceof Boolean) {
            // JSON loses nothing of these, and a call whose digest stays that of format 1 has only one id to hold.
            content.json(argument.toString().getBytes(UTF_8), IgnoredFields.NONE);
            return UnloadedParts.NONE;
        }
        try {
            return states.digestInto(argument, declared, ignored, content);
        } catch (IOException e) {
            throw cannotCompare(argument, e);
        }
    }

    /** Adds an argument as the {@link Codec} describes it. */
    public void digestAsFormat1(@Nullable Object argument, IgnoredFields ignored, Digester content) {
        if (argument == null) {
            content.text(null);
        } else if (argument instanceof byte[] bytes) {
            content.bytes(bytes);
        } else if (argument instanceof String text) {
            content.text(text);
        } else {
            try {
                content.json(codec.describe(argument), ignored);
            } catch (IOException e) {
                throw cannotCompare(argument, e);
            }
        }
    }

    private static IllegalArgumentException cannotCompare(Object argument, IOException cause) {
        return new IllegalArgumentException(
                "An argument of " + argument.getClass() + " cannot be compared with that of an earlier call: "
                        + cause.getMessage() + ". Name that part in 'ignore', or say in 'content' what is compared.",
                cause);
    }

    /** Returns the reply that stores a result. The work is already done, so not even an error here may fail its call. */
    public Reply encode(String operation, @Nullable Object result, Type type) {
        if (result == null || type.equals(void.class)) {
            return new Reply(Reply.Kind.RESULT, new byte[] {NULL});
        }
        try {
            return new Reply(Reply.Kind.RESULT, tagged(states != null ? STATE : VALUE, untagged(result, type)));
        } catch (IOException | RuntimeException | Error e) {
            LOG.log(
                    Level.WARNING,
                    "A result of " + operation + " cannot be stored; repeats will be rejected as duplicates",
                    e);
            return Reply.NO_RESULT;
        }
    }

    /** Tries to store a result and to read it back. Returns why a repeat could not be given it, or null if it could. */
    public @Nullable String whyNotReplayed(Object result, Type type) {
        try {
            byte[] encoded = untagged(result, type);
            if (1 + encoded.length > maxResultSize) {
                return "The result is over the max result size";
            }
            (states != null ? states : codec).decode(encoded, type);
            return null;
        } catch (IOException | RuntimeException | StackOverflowError e) {
            return Objects.requireNonNullElse(e.getMessage(), e.toString());
        }
    }

    private byte[] untagged(Object result, Type type) throws IOException {
        if (states == null && type.equals(Object.class) && !(result instanceof String || result instanceof Boolean)) {
            throw new IOException("A result that is declared as Object would come back as another type");
        }
        return states != null ? states.encode(result, type, maxResultSize) : codec.encode(result, type);
    }

    /** Returns a stored result, or throws {@link IdemException.Duplicate} if it no longer decodes as the type. */
    public @Nullable Object decode(String operation, byte[] stored, Type type) {
        try {
            return read(stored, type);
        } catch (IOException | RuntimeException | StackOverflowError e) {
            LOG.log(Level.WARNING, "A stored result of " + operation + " no longer decodes", e);
            throw new IdemException.Duplicate(operation, e);
        }
    }

    /**
     * Encodes a value that work is going to depend on, perhaps after a deployment: an argument, a step's result or a payload.
     *
     * @param what names the value in an error
     * @param type the declared one, or the value's own class if the reader's type is not known
     * @throws IllegalArgumentException if it is too large, holds a credential, or would not come back as it is
     */
    public byte[] encodeLasting(String what, @Nullable Object value, Type type) {
        if (type.equals(void.class) || (value == null && !isPrimitive(type))) {
            return new byte[] {NULL};
        }
        try {
            if (value == null) {
                throw new IOException("null does not fit the declared " + type.getTypeName());
            }
            return states != null
                    ? tagged(LASTING, states.encodeLasting(value, type, maxResultSize - 1))
                    : tagged(VALUE, lastingByCodec(value, type));
        } catch (IOException | RuntimeException | StackOverflowError e) {
            throw new IllegalArgumentException(
                    what + " cannot be stored: " + Objects.requireNonNullElse(e.getMessage(), e.toString()), e);
        }
    }

    /** Only the application's codec knows what it stores of the parts of a value, so only the whole is checked. */
    private byte[] lastingByCodec(Object value, Type type) throws IOException {
        String name = value.getClass().getName();
        if (value instanceof Principal) {
            throw new IOException(name + " is a credential, and those are never stored");
        }
        Type raw = type instanceof ParameterizedType generic ? generic.getRawType() : type;
        if (raw instanceof Class<?> declared && !declared.isPrimitive() && !declared.isInstance(value)) {
            throw new IOException("a " + name + " does not fit the declared " + type.getTypeName());
        }
        byte[] encoded = untagged(value, type);
        if (1 + encoded.length > maxResultSize) {
            throw new IOException("it is over the max result size");
        }
        // The value's own class may only stand in for a type that is not known here.
        if (!type.equals(value.getClass())) {
            codec.decode(encoded, type);
        }
        return encoded;
    }

    /** Decodes what {@link #encodeLasting} or {@link #fromOperator} has made. */
    public @Nullable Object decodeLasting(byte[] stored, Type type) throws IOException {
        try {
            return states != null && stored[0] == LASTING && !type.equals(void.class)
                    ? states.decodeLasting(Arrays.copyOfRange(stored, 1, stored.length), type)
                    : read(stored, type);
        } catch (RuntimeException | StackOverflowError e) {
            throw new IOException(e.toString(), e);
        }
    }

    /** Returns the stored form of a value that an operator has written as the application's codec does, which is JSON in Spring Boot. */
    public static byte[] fromOperator(String text) {
        return tagged(VALUE, text.getBytes(UTF_8));
    }

    private static byte[] tagged(byte tag, byte[] encoded) {
        return ByteBuffer.allocate(1 + encoded.length).put(tag).put(encoded).array();
    }

    private static boolean isPrimitive(Type type) {
        return type instanceof Class<?> raw && raw.isPrimitive();
    }

    private @Nullable Object read(byte[] stored, Type type) throws IOException {
        if (type.equals(void.class)) {
            return null;
        }
        Codec reader = stored[0] == STATE ? states : stored[0] == VALUE ? codec : null;
        if (reader != null) {
            return reader.decode(Arrays.copyOfRange(stored, 1, stored.length), type);
        }
        if (stored[0] == NULL && stored.length == 1 && !isPrimitive(type)) {
            return null;
        }
        throw new IOException("The stored result is not a " + type.getTypeName());
    }

    /** The codec of an engine that was given none. It handles strings only. */
    private static final class TextCodec implements Codec {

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
}
