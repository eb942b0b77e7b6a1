package dev.idem.spring.internal.value.stored;

import com.esotericsoftware.kryo.kryo5.KryoException;
import com.esotericsoftware.kryo.kryo5.io.KryoBufferOverflowException;
import java.io.IOException;
import java.lang.reflect.Type;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Stores results, which are replayed only while their classes are unchanged. */
public final class Results {

    private record Declared(ResultTypes types, KryoPool<ResultKryo> kryos) {}

    private final Function<Class<?>, Collection<Class<?>>> registeredSubtypes;
    private final Map<Type, Declared> declared = new ConcurrentHashMap<>();

    public Results(Function<Class<?>, Collection<Class<?>>> registeredSubtypes) {
        this.registeredSubtypes = registeredSubtypes;
    }

    public byte[] encode(Object value, Type type, int maxBytes) throws IOException {
        return use(type, kryo -> kryo.encode(value, maxBytes));
    }

    public Object decode(byte[] bytes, Type type) throws IOException {
        return use(type, kryo -> kryo.decode(bytes));
    }

    public @Nullable String whyNeverReplayed(Type type) {
        return declaredAs(type).types.whyNeverReplayed();
    }

    private <T> T use(Type type, Function<ResultKryo, T> work) throws IOException {
        try {
            return declaredAs(type).kryos.use(work);
        } catch (KryoBufferOverflowException e) {
            throw new IOException("The result is over the max result size", e);
        } catch (KryoException e) {
            throw new IOException("A replay would not equal the result: " + e.getMessage(), e);
        }
    }

    private Declared declaredAs(Type type) {
        Declared known = declared.get(type);
        return known != null
                ? known
                : declared.computeIfAbsent(type, unused -> {
                    ResultTypes types = new ResultTypes(type, registeredSubtypes, ObjectForm::handles);
                    return new Declared(types, new KryoPool<>(() -> new ResultKryo(types)));
                });
    }
}
