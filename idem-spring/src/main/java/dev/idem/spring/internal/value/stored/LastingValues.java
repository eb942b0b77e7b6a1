package dev.idem.spring.internal.value.stored;

import com.esotericsoftware.kryo.kryo5.Kryo;
import com.esotericsoftware.kryo.kryo5.KryoException;
import com.esotericsoftware.kryo.kryo5.Serializer;
import com.esotericsoftware.kryo.kryo5.io.Input;
import com.esotericsoftware.kryo.kryo5.io.KryoBufferOverflowException;
import com.esotericsoftware.kryo.kryo5.io.Output;
import dev.idem.spring.internal.value.stored.StoredClass.Kind;
import java.io.IOException;
import java.lang.reflect.Type;
import java.util.Collection;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.zip.CRC32C;

/**
 * Stores the values that unfinished work depends on, so that a later deployment can read them. A value is read back as soon as it
 * is written, so what could not be decoded is refused while its transaction can still roll back.
 */
public final class LastingValues {

    private static final int FIRST_BUFFER = 256;

    private final Function<Class<?>, Collection<Class<?>>> registeredSubtypes;
    private final KryoPool<Kryo> leaves = new KryoPool<>(LeafKryo::new);
    private final Map<Type, Position> positions = new ConcurrentHashMap<>();
    private final Map<Class<?>, Position> ownPositions = new ConcurrentHashMap<>();

    public LastingValues(Function<Class<?>, Collection<Class<?>>> registeredSubtypes) {
        this.registeredSubtypes = registeredSubtypes;
    }

    public byte[] encode(Object value, Type type, int maxBytes) throws IOException {
        Position position = type == value.getClass() ? Position.UNKNOWN : positionOf(type);
        try {
            return leaves.use(kryo -> {
                Output out = new Output(Math.min(FIRST_BUFFER, maxBytes), maxBytes);
                LastingWriter writer = new LastingWriter(kryo, out);
                writer.write(value);
                int length = out.position();
                out.writeInt(checksumOf(out.getBuffer(), length));
                LastingReader.Check check = new LastingReader.Check(writer.classes(), this::ownPositionOf);
                Object copy = new LastingReader(kryo, new Input(out.getBuffer(), 0, length), check).readWhole(position);
                if (value instanceof Throwable thrown
                        && !Objects.equals(thrown.getMessage(), ((Throwable) copy).getMessage())) {
                    throw new KryoException(
                            "the message of a " + value.getClass().getName() + " depends on more than its fields");
                }
                return out.toBytes();
            });
        } catch (KryoBufferOverflowException e) {
            throw new IOException("it is over the max result size", e);
        } catch (KryoException e) {
            throw new IOException(e.getMessage(), e);
        }
    }

    /** Nothing is read before the checksum has matched, so a damaged length never allocates. */
    public Object decode(byte[] bytes, Type type) throws IOException {
        int length = bytes.length - Integer.BYTES;
        if (length <= 0 || new Input(bytes, length, Integer.BYTES).readInt() != checksumOf(bytes, length)) {
            throw new IOException("its bytes are damaged");
        }
        try {
            return leaves.use(
                    kryo -> new LastingReader(kryo, new Input(bytes, 0, length), null).readWhole(positionOf(type)));
        } catch (KryoException e) {
            throw new IOException(e.getMessage(), e);
        }
    }

    private Position positionOf(Type type) {
        Position known = positions.get(type);
        return known != null ? known : positions.computeIfAbsent(type, unused -> Position.of(type, registeredSubtypes));
    }

    /** Returns the position of an object that is declared by its own class. */
    private Position ownPositionOf(Class<?> type) {
        Position known = ownPositions.get(type);
        return known != null
                ? known
                : ownPositions.computeIfAbsent(
                        type, unused -> positionOf(asDeclared(type)).withUnknownArguments());
    }

    /** The JDK's collections are declared by an interface, since an empty set or map of an enum may come back as a plain one. */
    private static Class<?> asDeclared(Class<?> type) {
        Kind kind = LastingClass.of(type).requireKind();
        return kind == Kind.MAP ? Map.class : kind.isContainer() ? Collection.class : type;
    }

    private static int checksumOf(byte[] bytes, int length) {
        CRC32C checksum = new CRC32C();
        checksum.update(bytes, 0, length);
        return (int) checksum.getValue();
    }

    /** Is asked only for the {@link Leaves} that hold no other objects, and so never reads or writes a class. */
    private static final class LeafKryo extends Kryo {

        LeafKryo() {
            setRegistrationRequired(false);
        }

        @Override
        @SuppressWarnings("rawtypes")
        public Serializer getDefaultSerializer(Class type) {
            return Leaves.serializerOf(type, super::getDefaultSerializer);
        }
    }
}
