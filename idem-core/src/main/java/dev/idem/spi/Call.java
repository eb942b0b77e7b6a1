package dev.idem.spi;

import dev.idem.Caller;
import dev.idem.store.Digest;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * All that an adapter knows of one call.
 *
 * @param content the digest of what the call asks for. The same key with other content is refused.
 * @param global whether all tenants share the key, so that the call needs no tenant
 * @param format1 null if storage format 1 made the same of this call
 */
public record Call(
        String operation,
        Kind kind,
        String key,
        Caller caller,
        Digest content,
        Policy policy,
        boolean global,
        @Nullable Format1 format1) {

    /** Makes a call that is the same in both storage formats. */
    public Call(String operation, Kind kind, String key, Caller caller, Digest content, Policy policy, boolean global) {
        this(operation, kind, key, caller, content, policy, global, null);
    }

    /**
     * What storage format 1 made of a call, so that a record which was stored in that format is still found and compared.
     *
     * @param content is asked only if it is needed. It gives null if format 1 had no digest for the call.
     */
    public record Format1(String operation, String key, Supplier<@Nullable Digest> content) {

        /** Leaves out the supplier, so that a retry of a call equals its first try. */
        @Override
        public boolean equals(@Nullable Object other) {
            return other instanceof Format1 that && operation.equals(that.operation) && key.equals(that.key);
        }

        @Override
        public int hashCode() {
            return Objects.hash(operation, key);
        }
    }

    public Call withFormat1(Format1 earlier) {
        return new Call(operation, kind, key, caller, content, policy, global, earlier);
    }

    public Call withPolicy(Policy other) {
        return new Call(operation, kind, key, caller, content, other, global, format1);
    }
    /** Where the key came from. Keys of different kinds never meet. */
    public enum Kind {
        TOKEN,
        /** A key that the client made up, such as an {@code Idempotency-Key}. */
        CLIENT_KEY,
        BUSINESS_KEY,
        /** The broker's identity of a message. */
        MESSAGE,
        /** A time at which a scheduled job is due. It has no caller, and its record is at the home of its store. */
        TICK,
        /** The key is empty, and the content stands for it. */
        ARGUMENTS;

        /** Returns whether the client can pick a new key after a failure. */
        public boolean chosenByClient() {
            return this == TOKEN || this == CLIENT_KEY;
        }
    }
}
