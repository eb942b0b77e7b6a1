package dev.idem.internal.support;

import java.io.ByteArrayOutputStream;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Writes and reads a sequence of stored fields. Each is a 4-byte length and its bytes, or the length -1 for null. */
public final class Fields {

    private final ByteArrayOutputStream out = new ByteArrayOutputStream(256);

    /** Begins with a tag, which tells these bytes from encrypted ones and from those of another format. */
    public Fields(char tag) {
        out.write(tag);
    }

    public Fields bytes(byte @Nullable [] value) {
        out.writeBytes(ByteBuffer.allocate(Integer.BYTES)
                .putInt(value == null ? -1 : value.length)
                .array());
        if (value != null) {
            out.writeBytes(value);
        }
        return this;
    }

    /** Writes UTF-16 code units as they are, since a charset would replace half a surrogate pair. */
    public Fields text(@Nullable String value) {
        if (value == null) {
            return bytes(null);
        }
        ByteBuffer units = ByteBuffer.allocate(Character.BYTES * value.length());
        units.asCharBuffer().put(value);
        return bytes(units.array());
    }

    /** A number has 8 bytes and no length. */
    public Fields number(long value) {
        out.writeBytes(ByteBuffer.allocate(Long.BYTES).putLong(value).array());
        return this;
    }

    public byte[] finish() {
        return out.toByteArray();
    }

    /** Reads the fields in the order of their writing. Damaged bytes give a {@link RuntimeException}. */
    public static final class Reader {

        private final ByteBuffer in;

        public Reader(char tag, byte[] stored) {
            this.in = ByteBuffer.wrap(stored);
            if (in.get() != tag) {
                throw new IllegalArgumentException("The bytes have an unknown format");
            }
        }

        public byte @Nullable [] bytesOrNull() {
            int length = in.getInt();
            if (length == -1) {
                return null;
            }
            if (length > in.remaining()) {
                throw new BufferUnderflowException();
            }
            byte[] value = new byte[length];
            in.get(value);
            return value;
        }

        public byte[] bytes() {
            return Objects.requireNonNull(bytesOrNull());
        }

        public @Nullable String textOrNull() {
            byte[] units = bytesOrNull();
            return units == null ? null : ByteBuffer.wrap(units).asCharBuffer().toString();
        }

        public String text() {
            return Objects.requireNonNull(textOrNull());
        }

        public long number() {
            return in.getLong();
        }
    }
}
