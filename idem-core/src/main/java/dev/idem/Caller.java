package dev.idem;

import org.jspecify.annotations.Nullable;

/**
 * Who is calling. A result is replayed only to the caller who made it, and the keys of different tenants never meet.
 *
 * @param id the user, or null where there is none
 * @param tenant the tenant, or null where there is none
 */
public record Caller(@Nullable String id, @Nullable String tenant) {

    /** Code that runs for no one. It counts as one caller of its own. */
    public static final Caller NONE = new Caller(null, null);

    /** A blank id or tenant counts as none, so that an empty header never names a caller. */
    public Caller {
        id = id == null || id.isBlank() ? null : id;
        tenant = tenant == null || tenant.isBlank() ? null : tenant;
    }

    public static Caller of(@Nullable String id) {
        return new Caller(id, null);
    }
}
