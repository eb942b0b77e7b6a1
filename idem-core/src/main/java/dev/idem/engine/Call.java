package dev.idem.engine;

import dev.idem.Caller;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Label;
import java.time.Duration;

/**
 * All that an adapter knows of one call.
 *
 * @param global whether all tenants share the key, so that the call needs no tenant
 */
public record Call(
        String operation, Kind kind, String key, Caller caller, Digest content, Policy policy, boolean global) {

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
        public boolean chosenByClient() {
            return this == TOKEN || this == CLIENT_KEY;
        }
    }

    public Call waitingAtMost(Duration limit) {
        return new Call(operation, kind, key, caller, content, policy.waitingAtMost(limit), global);
    }

    public Digest id(String namespace) {
        return new Digester()
                .text(namespace)
                .text(kind.tag)
                .text(kind == Kind.TOKEN ? null : operation)
                .text(sharesKeyAcrossTenants() ? null : caller.tenant())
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

    /** Returns who may read the result, where the id does not already say so. */
    Digest reader() {
        if (caller.id() == null) {
            return Digest.NONE;
        }
        if (sharesKeyAcrossTenants() && caller.tenant() != null) {
            // Two tenants may each have a user of this name.
            return new Digester().text(caller.tenant()).text(caller.id()).finish();
        }
        return kind == Kind.BUSINESS_KEY ? new Digester().text(caller.id()).finish() : Digest.NONE;
    }

    /** A token is always that of the caller who was given it, in that caller's tenant. */
    private boolean sharesKeyAcrossTenants() {
        return global && kind != Kind.TOKEN;
    }

    /** Returns the claim on this call's key, with no owner yet. */
    public Claim claim(Settings settings) {
        long ttl = Settings.millis(policy.ttl());
        long doubt = kind == Kind.ARGUMENTS ? ttl : Math.max(ttl, LEAST_DOUBT_MILLIS);
        String who = (caller.tenant() == null ? "" : caller.tenant() + "/") + (caller.id() == null ? "" : caller.id());
        return new Claim(
                id(settings.namespace()),
                0,
                boundContent(),
                reader(),
                kind == Kind.TOKEN,
                false,
                new Claim.Times(Settings.millis(settings.lease()), doubt, ttl),
                // A released token is good again, so it is a secret for as long as it lives.
                new Label(settings.namespace(), operation, who, kind == Kind.TOKEN ? "" : key));
    }
}
