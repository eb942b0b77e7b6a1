package dev.idem.engine;

import dev.idem.Codec;
import dev.idem.IdemException;
import dev.idem.Work;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.lang.reflect.Type;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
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
     * Runs a task once, or returns its stored result as the given type.
     *
     * @param clientError tells the failures that are known to be answered with a 4xx
     */
    public <E extends Throwable> @Nullable Object call(
            Call call, Type type, Task<E> task, Predicate<Throwable> clientError) throws E {
        Admission admission = engine.begin(call);
        if (admission instanceof Admission.Replay replay) {
            return decode(call, replay.result(), type);
        }
        Execution execution = (Execution) admission;
        return end(call, type, execution, () -> execution.run(task), clientError);
    }

    /**
     * The same for a task that returns a {@link Pending}. The claim is made on this thread, and the key is held until the
     * work ends, whatever becomes of the returned future. A refusal comes through that future.
     */
    public <E extends Throwable> CompletableFuture<@Nullable Object> callLater(
            Call call, Type type, Task<E> task, Predicate<Throwable> clientError) throws E {
        Execution execution;
        try {
            Admission admission = engine.beginLeased(call);
            if (admission instanceof Admission.Replay replay) {
                return CompletableFuture.completedFuture(decode(call, replay.result(), type));
            }
            execution = (Execution) admission;
        } catch (IdemException refusal) {
            return CompletableFuture.failedFuture(refusal);
        }
        Object first = end(call, type, execution, () -> execution.run(task), clientError);
        return first instanceof Pending pending
                ? pending.then(
                        () -> end(call, type, execution, () -> execution.resume(task, pending), clientError),
                        engine.workers())
                : CompletableFuture.completedFuture(first);
    }

    private <E extends Throwable> @Nullable Object end(
            Call call, Type type, Execution execution, Work<?, E> outcome, Predicate<Throwable> clientError) throws E {
        try {
            Object result = outcome.call();
            if (!(result instanceof Pending)) {
                execution.succeed(encode(call, result, type));
            }
            return result;
        } catch (Throwable thrown) {
            execution.abort();
            execution.fail(
                    null, thrown instanceof IdemException refusal ? refusal.status() < 500 : clientError.test(thrown));
            throw thrown;
        }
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

    private byte @Nullable [] encode(Call call, @Nullable Object result, Type type) {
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
        } catch (IOException | RuntimeException | StackOverflowError e) {
            LOG.log(Level.WARNING, "A result of " + call.operation() + " cannot be stored; repeats will be refused", e);
            return null;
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
