package dev.idem.spring.internal.value;

import com.esotericsoftware.kryo.kryo5.KryoException;
import com.esotericsoftware.kryo.kryo5.io.KryoBufferOverflowException;
import dev.idem.Codec;
import dev.idem.spi.StateCodec;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spi.content.UnloadedParts;
import java.io.IOException;
import java.lang.reflect.Type;
import java.util.Collection;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.ResolvableType;

/** The starter's codec. It compares arguments and stores results by their fields, whatever the web's JSON mapper shows. */
public final class FieldCodec implements StateCodec {

    private final LoadedByCalls loadedByCalls;
    private final @Nullable Codec format1;
    private final Function<Class<?>, Collection<Class<?>>> registeredSubtypes;
    private final Map<Type, Shape.Declared> parameters = new ConcurrentHashMap<>();
    private final Map<Type, KryoPool> results = new ConcurrentHashMap<>();

    /** The registered subtypes of a class are those that the application has told its JSON mapper of. */
    public FieldCodec(
            ConfigurableListableBeanFactory beans,
            @Nullable Codec format1,
            Function<Class<?>, Collection<Class<?>>> registeredSubtypes) {
        this.loadedByCalls = new LoadedByCalls(new Singletons(beans));
        this.format1 = format1;
        this.registeredSubtypes = registeredSubtypes;
    }

    @Override
    public UnloadedParts digestInto(Object argument, Type declared, IgnoredFields ignored, Digester content)
            throws IOException {
        Shape.Declared parameter =
                parameters.computeIfAbsent(declared, type -> Shape.Declared.of(ResolvableType.forType(type)));
        LoadedByCalls.Argument edges = loadedByCalls.new Argument();
        StateDigest.add(content, argument, parameter, ignored, edges);
        return edges.unloadedParts();
    }

    @Override
    public byte[] encode(Object value, Type type, int maxBytes) throws IOException {
        return poolOf(type).use(kryo -> kryo.encode(value, maxBytes));
    }

    @Override
    public Object decode(byte[] bytes, Type type) throws IOException {
        return poolOf(type).use(kryo -> kryo.decode(bytes));
    }

    @Override
    public @Nullable String whyNeverReplayed(Type result) {
        return poolOf(result).types.whyNeverReplayed();
    }

    @Override
    public @Nullable Codec format1() {
        return format1;
    }

    private KryoPool poolOf(Type type) {
        KryoPool known = results.get(type);
        return known != null
                ? known
                : results.computeIfAbsent(type, unused -> new KryoPool(new ResultTypes(type, registeredSubtypes)));
    }

    private static final class KryoPool {

        private final ResultTypes types;

        private final Queue<ResultKryo> idle = new ConcurrentLinkedQueue<>();

        KryoPool(ResultTypes types) {
            this.types = types;
        }

        /** An instance that has thrown is left half way through a result, so it is not given back. */
        <T> T use(Function<ResultKryo, T> work) throws IOException {
            try {
                ResultKryo pooled = idle.poll();
                ResultKryo kryo = pooled != null ? pooled : new ResultKryo(types);
                T result = work.apply(kryo);
                idle.add(kryo);
                return result;
            } catch (KryoBufferOverflowException e) {
                throw new IOException("The result is over the max result size", e);
            } catch (KryoException e) {
                throw new IOException("A replay would not equal the result: " + e.getMessage(), e);
            }
        }
    }
}
