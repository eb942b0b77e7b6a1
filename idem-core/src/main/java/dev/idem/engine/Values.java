package dev.idem.engine;

import dev.idem.Codec;
import dev.idem.IdemException;
import dev.idem.internal.attempt.Execution;
import dev.idem.internal.attempt.Task;
import dev.idem.internal.attempt.ValueAttempt;
import dev.idem.internal.claim.ClaimHandle;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.lang.reflect.Type;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The adapter for calls whose arguments and results are Java values. */
public final class Values {

    public static final Codec TEXT_ONLY = new TextCodec();

    private static final Logger LOG = System.getLogger(Values.class.getName());

    // The first byte of a stored result says what follows. HTTP responses have tags of their own.
    private static final byte NULL = 'N';
    private static final byte VALUE = 'V';

    private final Engine engine;
    private final Codec codec;

    Values(Engine engine, Codec codec) {
        this.engine = engine;
        this.codec = codec;
    }

    /**
     * Opens the attempt at a call whose result has the given type.
     *
     * @param clientError tells the failures that are known to be answered with a 4xx
     */
    public ValueAttempt open(Call call, Execution.Mode mode, Type type, Predicate<Throwable> clientError) {
        return new ValueAttempt(
                engine.open(List.of(call), mode),
                result -> encode(call, result, type),
                stored -> decode(call, stored, type),
                clientError);
    }

    /** Runs the work once for those of the calls whose keys are new. Returns null if there is none. */
    public <E extends Throwable> @Nullable Object callBatch(List<Call> calls, Task<E> task) throws E {
        return calls.isEmpty() ? null : openBatch(calls).runAndEnd(task);
    }

    public ValueAttempt openBatch(List<Call> calls) {
        return new ValueAttempt(
                engine.open(calls, Execution.Mode.BATCH),
                result -> ClaimHandle.NO_RESULT,
                stored -> null,
                failure -> false);
    }

    public boolean handlesTextOnly() {
        return codec instanceof TextCodec;
    }

    /** Adds an argument to a digest of content. */
    public void describe(@Nullable Object argument, IgnoredFields ignored, Digester content) {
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
                throw new IllegalArgumentException(
                        "An argument of " + argument.getClass() + " cannot be compared with that of an earlier call."
                                + " Make it serialisable, or name its parameter in 'ignore'.",
                        e);
            }
        }
    }

    /** Returns no bytes if the result cannot be stored. The work is done, so not even an error may fail its call. */
    private byte[] encode(Call call, @Nullable Object result, Type type) {
        if (result == null || type.equals(void.class)) {
            return new byte[] {NULL};
        }
        try {
            if (type.equals(Object.class) && !(result instanceof String || result instanceof Boolean)) {
                throw new IOException("A result that is declared as Object would come back as another type");
            }
            byte[] encoded = codec.encode(result, type);
            return ByteBuffer.allocate(1 + encoded.length)
                    .put(VALUE)
                    .put(encoded)
                    .array();
        } catch (IOException | RuntimeException | Error e) {
            LOG.log(Level.WARNING, "A result of " + call.operation() + " cannot be stored; repeats will be refused", e);
            return ClaimHandle.NO_RESULT;
        }
    }

    private @Nullable Object decode(Call call, byte[] stored, Type type) {
        try {
            if (type.equals(void.class)) {
                return null;
            }
            if (stored[0] == VALUE) {
                return codec.decode(Arrays.copyOfRange(stored, 1, stored.length), type);
            }
            if (stored[0] == NULL && !(type instanceof Class<?> raw && raw.isPrimitive())) {
                return null;
            }
            throw new IOException("The stored result is not a " + type.getTypeName());
        } catch (IOException | RuntimeException e) {
            LOG.log(Level.WARNING, "A stored result of " + call.operation() + " no longer decodes", e);
            throw new IdemException.Duplicate(call.operation(), e);
        }
    }
}
