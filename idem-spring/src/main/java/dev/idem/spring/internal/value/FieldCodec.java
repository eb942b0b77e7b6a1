package dev.idem.spring.internal.value;

import dev.idem.Codec;
import dev.idem.spi.StateCodec;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spi.content.UnloadedParts;
import dev.idem.spring.internal.value.stored.LastingValues;
import dev.idem.spring.internal.value.stored.Results;
import java.io.IOException;
import java.lang.reflect.Type;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.ResolvableType;

/** The starter's codec. It compares arguments and stores results by their fields, whatever the web's JSON mapper shows. */
public final class FieldCodec implements StateCodec {

    private final LoadedByCalls loadedByCalls;
    private final @Nullable Codec format1;
    private final Results results;
    private final LastingValues lastingValues;
    private final Map<Type, Shape.Declared> parameters = new ConcurrentHashMap<>();

    /** The registered subtypes of a class are those that the application has told its JSON mapper of. */
    public FieldCodec(
            ConfigurableListableBeanFactory beans,
            @Nullable Codec format1,
            Function<Class<?>, Collection<Class<?>>> registeredSubtypes) {
        this.loadedByCalls = new LoadedByCalls(new Singletons(beans));
        this.format1 = format1;
        this.results = new Results(registeredSubtypes);
        this.lastingValues = new LastingValues(registeredSubtypes);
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
        return results.encode(value, type, maxBytes);
    }

    @Override
    public Object decode(byte[] bytes, Type type) throws IOException {
        return results.decode(bytes, type);
    }

    @Override
    public byte[] encodeLasting(Object value, Type type, int maxBytes) throws IOException {
        return lastingValues.encode(value, type, maxBytes);
    }

    @Override
    public Object decodeLasting(byte[] bytes, Type type) throws IOException {
        return lastingValues.decode(bytes, type);
    }

    @Override
    public @Nullable String whyNeverReplayed(Type result) {
        return results.whyNeverReplayed(result);
    }

    @Override
    public @Nullable Codec format1() {
        return format1;
    }
}
