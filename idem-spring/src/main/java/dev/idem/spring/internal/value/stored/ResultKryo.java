package dev.idem.spring.internal.value.stored;

import com.esotericsoftware.kryo.kryo5.Kryo;
import com.esotericsoftware.kryo.kryo5.KryoException;
import com.esotericsoftware.kryo.kryo5.Registration;
import com.esotericsoftware.kryo.kryo5.Serializer;
import com.esotericsoftware.kryo.kryo5.io.Input;
import com.esotericsoftware.kryo.kryo5.io.Output;
import com.esotericsoftware.kryo.kryo5.serializers.EnumNameSerializer;
import com.esotericsoftware.kryo.kryo5.util.DefaultClassResolver;
import com.esotericsoftware.kryo.kryo5.util.MapReferenceResolver;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Kryo, set up for the results of one declared type. It throws wherever a replay would not equal the result. A class is
 * stored as a tag of its name and fields, and is looked up among the {@link ResultTypes} alone, so no name from a store is
 * ever loaded, and a class that has changed is not found. One thread at a time uses it, and none after it has thrown.
 */
@SuppressWarnings({"rawtypes", "unchecked"})
final class ResultKryo extends Kryo {

    static final int MAX_DEPTH = 1000;

    private static final int MAX_KEPT_BUFFER = 32 << 10;

    private final ResultTypes types;
    private final CommonValues common;
    private final List<Runnable> afterRead = new ArrayList<>();
    private byte[] buffer = new byte[256];

    ResultKryo(ResultTypes types) {
        super(new Tags(types), new References());
        this.types = types;
        // Kryo writes a registered class as its id, after the two numbers that it keeps for null and for a name.
        this.common = new CommonValues(
                register(String.class, new TextSerializer()).getId() + 2,
                getRegistration(int.class).getId() + 2,
                getRegistration(long.class).getId() + 2);
        setRegistrationRequired(false);
        setMaxDepth(MAX_DEPTH);
    }

    byte[] encode(Object result, int maxBytes) {
        Output out = new Output(buffer.length <= maxBytes ? buffer : new byte[maxBytes], maxBytes);
        out.writeLong(types.tag());
        writeClassAndObject(out, result);
        buffer = out.getBuffer().length <= MAX_KEPT_BUFFER ? out.getBuffer() : buffer;
        return out.toBytes();
    }

    Object decode(byte[] stored) {
        Input in = new Input(stored);
        if (in.readLong() != types.tag()) {
            throw new KryoException("the result was stored for another declared type");
        }
        Object result = readClassAndObject(in);
        afterRead.forEach(Runnable::run);
        afterRead.clear();
        return result;
    }

    /** Has a step run when the whole result has been read. */
    void afterRead(Runnable step) {
        afterRead.add(step);
    }

    /** Returns a count that grows whenever an object is read that had been met before. */
    int referencesRead() {
        return ((References) getReferenceResolver()).read;
    }

    /** The {@link CommonValues} pass by Kryo's bookkeeping. */
    @Override
    public void writeClassAndObject(Output out, @Nullable Object value) {
        if (!common.write(out, value)) {
            super.writeClassAndObject(out, value == null ? null : types.storedFormOf(value));
        }
    }

    @Override
    public Object readClassAndObject(Input in) {
        Object value = common.read(in.readByte(), in);
        if (value != null) {
            return value;
        }
        in.setPosition(in.position() - 1);
        return super.readClassAndObject(in);
    }

    @Override
    public Serializer getDefaultSerializer(Class runtimeType) {
        Class<?> type = ResultTypes.withoutEnumBody(runtimeType);
        if (!types.contains(type)) {
            throw new KryoException(types.whyAbsent(type));
        }
        if (type.isEnum()) {
            return new EnumNameSerializer((Class) type);
        }
        if (Object[].class.isAssignableFrom(type)) {
            return new ArraySerializer();
        }
        if (Containers.types().contains(type)) {
            return Containers.serializerOf(type);
        }
        return Leaves.handles(type)
                ? Leaves.serializerOf(type, super::getDefaultSerializer)
                : new ObjectSerializer(type);
    }

    /** Kryo's own serializer leaves out the class of the elements if that is final, and so would miss that it has changed. */
    private static final class ArraySerializer extends Serializer<Object[]> {

        @Override
        public void write(Kryo kryo, Output out, Object[] array) {
            out.writeVarInt(array.length, true);
            for (Object element : array) {
                kryo.writeClassAndObject(out, element);
            }
        }

        @Override
        public Object[] read(Kryo kryo, Input in, Class<? extends Object[]> type) {
            Object[] array = (Object[]) Array.newInstance(type.getComponentType(), in.readVarInt(true));
            kryo.reference(array);
            Arrays.setAll(array, index -> kryo.readClassAndObject(in));
            return array;
        }
    }

    /** Writes each class once in a result, and after that its number. */
    private static final class Tags extends DefaultClassResolver {

        private final ResultTypes types;
        private final List<Class<?>> met = new ArrayList<>();

        Tags(ResultTypes types) {
            this.types = types;
        }

        @Override
        protected void writeName(Output out, Class runtimeType, Registration registration) {
            Class<?> type = ResultTypes.withoutEnumBody(runtimeType);
            int number = met.indexOf(type);
            out.writeVarInt(NAME + 2, true);
            out.writeVarInt(number + 1, true);
            if (number < 0) {
                met.add(type);
                out.writeLong(ResultTypes.tagOf(type));
            }
        }

        @Override
        protected Registration readName(Input in) {
            int number = in.readVarInt(true) - 1;
            if (number < 0) {
                number = met.size();
                met.add(types.withTag(in.readLong()));
            }
            return kryo.getRegistration(met.get(number));
        }

        @Override
        public void reset() {
            met.clear();
        }
    }

    /** Keeps shared objects shared, and so lets a result have cycles. */
    private static final class References extends MapReferenceResolver {

        /** A table that has grown past this is dropped after use, since clearing it would slow each small result. */
        private static final int KEPT_CAPACITY = 32;

        private int read;

        References() {
            super(KEPT_CAPACITY);
        }

        @Override
        public boolean useReferences(Class type) {
            return type != String.class && super.useReferences(type) && !Leaves.isImmutable(type);
        }

        @Override
        public Object getReadObject(Class type, int id) {
            read++;
            Object object = super.getReadObject(type, id);
            if (object == null) {
                throw new KryoException(
                        "a cycle leads back to a " + type.getName() + ", which is made after its parts");
            }
            return object;
        }
    }
}
