package dev.idem.engine;

import dev.idem.Caller;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Label;
import java.time.Duration;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * All that an adapter knows of one call.
 *
 * @param transaction begins the method's own transaction, if it has one
 */
public record Call(
        String operation,
        Kind kind,
        String key,
        Caller caller,
        Digest content,
        Policy policy,
        @Nullable Supplier<OwnTransaction> transaction) {

    static final long LEAST_DOUBT_MILLIS = Duration.ofDays(30).toMillis();

    /** Where the key came from. The tags are part of every stored id. */
    public enum Kind {
        TOKEN("token"),
        CLIENT_KEY("client"),
        BUSINESS_KEY("business"),
        /** The broker's identity of a message. */
        MESSAGE("message"),
        /** The key is empty, and the content stands for it. */
        ARGUMENTS("arguments");

        private final String tag;

        Kind(String tag) {
            this.tag = tag;
        }

        /** Returns whether the client can pick a new key after a failure. */
        boolean chosenByClient() {
            return this == TOKEN || this == CLIENT_KEY;
        }
    }

    public Call waitingAtMost(Duration limit) {
        return new Call(operation, kind, key, caller, content, policy.waitingAtMost(limit), transaction);
    }

    Digest id(String namespace) {
        return new Digester()
                .text(namespace)
                .text(kind.tag)
                .text(kind == Kind.TOKEN ? null : operation)
                .text(caller.tenant())
                .text(kind == Kind.BUSINESS_KEY ? null : caller.id())
                .text(kind == Kind.ARGUMENTS ? content.toString() : key)
                .finish();
    }

    /** Returns the content to store. A token's id omits the operation, so it is bound here. */
    Digest boundContent() {
        return kind == Kind.TOKEN
                ? new Digester().text(operation).bytes(content.bytes()).finish()
                : content;
    }

    /** Returns who may read the result. Only a business key's id does not already say so. */
    Digest reader() {
        return kind == Kind.BUSINESS_KEY && caller.id() != null
                ? new Digester().text(caller.id()).finish()
                : Digest.NONE;
    }

    Claim claim(Settings settings, long owner) {
        long ttl = Settings.millis(policy.ttl());
        long doubt = kind == Kind.ARGUMENTS ? ttl : Math.max(ttl, LEAST_DOUBT_MILLIS);
        String who = (caller.tenant() == null ? "" : caller.tenant() + "/") + (caller.id() == null ? "" : caller.id());
        return new Claim(
                id(settings.namespace()),
                owner,
                boundContent(),
                reader(),
                kind == Kind.TOKEN,
                false,
                new Claim.Times(Settings.millis(settings.lease()), doubt, ttl),
                // A released token is good again, so it is a secret for as long as it lives.
                new Label(settings.namespace(), operation, who, kind == Kind.TOKEN ? "" : key));
    }
}
