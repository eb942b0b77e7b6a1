package dev.idem.internal.claim;

import dev.idem.internal.runtime.Settings;
import dev.idem.spi.Call;
import dev.idem.spi.content.Digester;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Lets the calls of one attempt meet the records that storage format 1 has for them. One thread at a time uses it.
 *
 * <p>Design note. Where a call's id is the same in both formats, only its content may have to be compared in the old way.
 * Where the id differs, the call first claims the old id with one of its {@link Placeholders}. If the old id already has a
 * real record, that record is the call's, and the call goes on under the old id.
 */
public final class Format1Records {

    static final Format1Records NONE = new Format1Records(List.of(), null);

    private static final Logger LOG = System.getLogger(Format1Records.class.getName());

    private final List<Call> calls;
    private final @Nullable Settings settings;
    private final Map<Integer, Optional<Digest>> contents = new HashMap<>();

    private Format1Records(List<Call> calls, @Nullable Settings settings) {
        this.calls = calls;
        this.settings = settings;
    }

    public static Format1Records of(List<Call> calls, Settings settings) {
        for (Call call : calls) {
            if (call.format1() != null) {
                return new Format1Records(calls, settings);
            }
        }
        return NONE;
    }

    /** Returns whether a record of format 1 with this content was made for the first call. */
    boolean hadContent(Digest stored) {
        if (calls.isEmpty() || Digester.isMarkedAsFormat2(stored)) {
            return false;
        }
        Digest content = contentOf(0);
        return content != null && claimOf(0, content).content().equals(stored);
    }

    /** Writes the placeholders, and returns the claims with those of format 1 in place wherever a real record has their id. */
    List<Claim> choose(List<Claim> claims, Placeholders placeholders) {
        if (calls.isEmpty()) {
            return claims;
        }
        Map<Integer, Digest> oldIds = new HashMap<>();
        SortedMap<Digest, Claim> byOldId = new TreeMap<>();
        for (int i = 0; i < calls.size(); i++) {
            Digest oldId = idOf(i);
            if (oldId != null && !oldId.equals(claims.get(i).id())) {
                oldIds.put(i, oldId);
                byOldId.putIfAbsent(oldId, claims.get(i));
            }
        }
        Set<Digest> taken = byOldId.isEmpty() ? Set.of() : placeholders.claim(byOldId);
        if (taken.isEmpty()) {
            return claims;
        }
        List<Claim> chosen = new ArrayList<>(claims);
        oldIds.forEach((index, oldId) -> {
            if (taken.contains(oldId)) {
                Digest content = Objects.requireNonNullElse(
                        contentOf(index), calls.get(index).content());
                chosen.set(index, claimOf(index, content));
            }
        });
        return chosen;
    }

    /** Returns null if the id is sure to be the same, or if format 1 had none for the call. */
    private @Nullable Digest idOf(int index) {
        Call call = calls.get(index);
        Call.Format1 old = call.format1();
        if (old == null) {
            return null;
        }
        if (call.kind() == Call.Kind.ARGUMENTS) {
            Digest content = contentOf(index);
            return content == null ? null : claimOf(index, content).id();
        }
        return old.operation().equals(call.operation()) && old.key().equals(call.key())
                ? null
                : claimOf(index, Digest.NONE).id();
    }

    private Claim claimOf(int index, Digest content) {
        Call call = calls.get(index);
        Call.Format1 old = Objects.requireNonNull(call.format1());
        return StoredIds.claimOf(
                new Call(old.operation(), call.kind(), old.key(), call.caller(), content, call.policy(), call.global()),
                Objects.requireNonNull(settings));
    }

    /** Remembers the answer, since the work may change the arguments before a retry asks again. */
    private @Nullable Digest contentOf(int index) {
        return contents.computeIfAbsent(index, unused -> digest(calls.get(index)))
                .orElse(null);
    }

    private static Optional<Digest> digest(Call call) {
        try {
            return Optional.ofNullable(call.format1()).map(old -> old.content().get());
        } catch (RuntimeException | StackOverflowError e) {
            LOG.log(Level.DEBUG, "Format 1 could not digest this call, so it has no record of it", e);
            return Optional.empty();
        }
    }
}
