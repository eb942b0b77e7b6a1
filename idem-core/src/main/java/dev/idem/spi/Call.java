package dev.idem.spi;

import dev.idem.Caller;
import dev.idem.store.Digest;

/**
 * All that an adapter knows of one call.
 *
 * @param content the digest of what the call asks for. The same key with other content is refused.
 * @param global whether all tenants share the key, so that the call needs no tenant
 */
public record Call(
        String operation, Kind kind, String key, Caller caller, Digest content, Policy policy, boolean global) {
    /** Where the key came from. Keys of different kinds never meet. */
    public enum Kind {
        TOKEN,
        /** A key that the client made up, such as an {@code Idempotency-Key}. */
        CLIENT_KEY,
        BUSINESS_KEY,
        /** The broker's identity of a message. */
        MESSAGE,
        /** The key is empty, and the content stands for it. */
        ARGUMENTS;

        /** Returns whether the client can pick a new key after a failure. */
        public boolean chosenByClient() {
            return this == TOKEN || this == CLIENT_KEY;
        }
    }
}
