package dev.idem.spring.internal.value.stored;

import com.esotericsoftware.kryo.kryo5.Kryo;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Function;
import java.util.function.Supplier;

/** Lends instances of Kryo, which are costly to make and not thread safe. */
final class KryoPool<K extends Kryo> {

    private final Supplier<K> make;
    private final Queue<K> idle = new ConcurrentLinkedQueue<>();

    KryoPool(Supplier<K> make) {
        this.make = make;
    }

    /** An instance that has thrown is left half way through a value, so it is not given back. */
    <T> T use(Function<K, T> work) {
        K pooled = idle.poll();
        K kryo = pooled != null ? pooled : make.get();
        T result = work.apply(kryo);
        idle.add(kryo);
        return result;
    }
}
