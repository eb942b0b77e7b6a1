package dev.idem.internal.claim;

import dev.idem.Caller;
import dev.idem.internal.runtime.Settings;
import dev.idem.spi.Call;
import dev.idem.spi.LockRequest;
import dev.idem.spi.content.Digester;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Label;
import java.time.Duration;

/** Makes the ids and claims of keys and locks. Stored records depend on every byte of them; see {@code docs/storage.md}. */
public final class StoredIds {
    /** The random bytes in a token, which is their Base64. */
    public static final int TOKEN_BYTES = 18;

    private static final long LEAST_DOUBT_MILLIS = Duration.ofDays(30).toMillis();

    private StoredIds() {}

    /** Returns false for text that cannot have been issued, so that the store need not be asked. */
    public static boolean canBeToken(String text) {
        return text.length() == TOKEN_BYTES / 3 * 4;
    }

    public static Digest idOf(Call call, Settings settings) {
        Call.Kind kind = call.kind();
        return new Digester()
                .text(settings.namespace())
                .text(tagOf(kind))
                .text(kind == Call.Kind.TOKEN ? null : call.operation())
                .text(isSharedByTenants(call) ? null : call.caller().tenant())
                .text(kind == Call.Kind.BUSINESS_KEY ? null : call.caller().id())
                .text(kind == Call.Kind.ARGUMENTS ? call.content().toString() : call.key())
                .finish();
    }

    /** Returns the claim on a call's key, with no owner yet. */
    public static Claim claimOf(Call call, Settings settings) {
        boolean token = call.kind() == Call.Kind.TOKEN;
        long ttl = Settings.millis(call.policy().ttl());
        Caller caller = call.caller();
        String who = (caller.tenant() == null ? "" : caller.tenant() + "/") + (caller.id() == null ? "" : caller.id());
        // A released token can be spent again, so it stays a secret and is kept out of the label.
        Label label = new Label(settings.namespace(), call.operation(), who, token ? "" : call.key());
        // Equal arguments, or a job's next turn, are a new operation once the ttl is over, even after a doubt.
        Claim.Times times = call.kind() == Call.Kind.ARGUMENTS || call.kind() == Call.Kind.TICK
                ? new Claim.Times(Settings.millis(settings.lease()), ttl, ttl)
                : timesOf(ttl, settings);
        byte[] sent = token ? call.content().bytes() : null;
        // The id of a token leaves out the operation, so the content has to hold it.
        Digest content =
                sent != null ? new Digester().text(call.operation()).bytes(sent).finish() : call.content();
        return new Claim(idOf(call, settings), 0, content, readerOf(call), token, false, times, label);
    }

    /** Returns the claim on one lock, with no owner yet. It expires with its lease, and is never in doubt. */
    public static Claim claimOf(LockRequest request, String key, Settings settings) {
        Digest id = new Digester()
                .text(settings.namespace())
                .text("lock")
                .text(request.name())
                .text(request.global() ? null : request.tenant())
                .text(key)
                .finish();
        Claim.Times times = new Claim.Times(Settings.millis(settings.lease()), 0, 0);
        Label label = new Label(settings.namespace(), request.name(), "", key);
        return new Claim(id, 0, Digest.NONE, Digest.NONE, false, false, times, label);
    }

    /** Returns the times of a key that is kept for {@code ttl} when done, and for at least 30 days when in doubt. */
    public static Claim.Times timesOf(long ttl, Settings settings) {
        return new Claim.Times(Settings.millis(settings.lease()), Math.max(ttl, LEAST_DOUBT_MILLIS), ttl);
    }

    private static String tagOf(Call.Kind kind) {
        return switch (kind) {
            case TOKEN -> "token";
            case CLIENT_KEY -> "client";
            case BUSINESS_KEY -> "business";
            case MESSAGE -> "message";
            case TICK -> "tick";
            case ARGUMENTS -> "arguments";
        };
    }

    /** Returns who may read the result, where the id does not already say so. */
    private static Digest readerOf(Call call) {
        Caller caller = call.caller();
        if (caller.id() == null) {
            return Digest.NONE;
        }
        if (isSharedByTenants(call) && caller.tenant() != null) {
            // Two tenants may each have a user of this name.
            return new Digester().text(caller.tenant()).text(caller.id()).finish();
        }
        return call.kind() == Call.Kind.BUSINESS_KEY
                ? new Digester().text(caller.id()).finish()
                : Digest.NONE;
    }

    /** A token always belongs to the caller who was given it, in that caller's tenant. */
    private static boolean isSharedByTenants(Call call) {
        return call.global() && call.kind() != Call.Kind.TOKEN;
    }
}
