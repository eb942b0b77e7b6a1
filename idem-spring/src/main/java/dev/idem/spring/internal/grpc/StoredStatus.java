package dev.idem.spring.internal.grpc;

import dev.idem.internal.support.Fields;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** An error status with its trailers, as it is stored. {@code docs/storage.md} gives the bytes. */
final class StoredStatus {

    private static final char TAG = 'G';

    private StoredStatus() {}

    static byte[] encode(StatusRuntimeException error) {
        Status status = error.getStatus();
        Fields fields = new Fields(TAG).number(status.getCode().value()).text(status.getDescription());
        Metadata trailers = Objects.requireNonNullElseGet(error.getTrailers(), Metadata::new);
        for (String name : trailers.keys()) {
            if (name.endsWith(Metadata.BINARY_HEADER_SUFFIX)) {
                trailers.getAll(binaryKey(name))
                        .forEach(value -> fields.text(name).bytes(value));
            } else if (!name.startsWith(":")) {
                trailers.getAll(Statuses.textKey(name))
                        .forEach(value -> fields.text(name).text(value));
            }
        }
        return fields.text(null).finish();
    }

    /** Returns null if the bytes are not a status. */
    static @Nullable StatusRuntimeException decode(byte[] stored) {
        if (stored[0] != TAG) {
            return null;
        }
        Fields.Reader fields = new Fields.Reader(TAG, stored);
        Status status = Status.fromCodeValue((int) fields.number()).withDescription(fields.textOrNull());
        Metadata trailers = new Metadata();
        for (String name = fields.textOrNull(); name != null; name = fields.textOrNull()) {
            if (name.endsWith(Metadata.BINARY_HEADER_SUFFIX)) {
                trailers.put(binaryKey(name), fields.bytes());
            } else {
                trailers.put(Statuses.textKey(name), fields.text());
            }
        }
        return status.asRuntimeException(trailers);
    }

    private static Metadata.Key<byte[]> binaryKey(String name) {
        return Metadata.Key.of(name, Metadata.BINARY_BYTE_MARSHALLER);
    }
}
