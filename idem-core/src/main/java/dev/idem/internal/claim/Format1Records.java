package dev.idem.internal.claim;

import dev.idem.internal.runtime.Settings;
import dev.idem.spi.Call;
import dev.idem.spi.content.Digester;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Lets the calls of one attempt meet the records that storage format 1 has for them. One thread at a time uses it.
 *
 * <p>Design note. Where a call's id is the same in both formats, only its content may have to be compared in the old way.
 * Where the id differs, the call first claims the old id with a <i>placeholder</i>: a running record that belongs to no
 * attempt, and expires about when the call's own record does. It keeps out an instance that writes format 1. It does not
 * keep out other calls of format 2, since the old id may stand for several of them. If the old id already has a real
 * record, that record is the call's, and the call goes on under the old id.
 */
public final class Format1Records {

    static final Format1Records NONE = new Format1Records(List.of(), null);

    private static final Logger LOG = System.getLogger(Format1Records.class.getName());

    /** The upper 48 bits of a placeholder's owner. A store need give nothing else of a batch's records. */
    private static final long PLACEHOLDER_MARK = 0x1DE3_F002_0001L;

    private static final int RANDOM_BITS = 16;

    /** No call has this content, so format 1 refuses to take a placeholder for a record of its own. */
    private static final Digest PLACEHOLDER_CONTENT = new Digest(0, 1);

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

    static boolean isPlaceholder(Found found) {
        return found instanceof Found.Existing record && record.owner() >>> RANDOM_BITS == PLACEHOLDER_MARK;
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
    List<Claim> choose(List<Claim> claims, Store store, ClaimContext context) {
        if (calls.isEmpty() || !context.settings().holdsFormat1Keys(store)) {
            return claims;
        }
        Map<Integer, Digest> oldIds = new HashMap<>();
        SortedMap<Digest, Claim> placeholders = new TreeMap<>(ClaimAcquirer.BY_ID);
        for (int i = 0; i < calls.size(); i++) {
            Digest oldId = idOf(i);
            if (oldId != null && !oldId.equals(claims.get(i).id())) {
                oldIds.put(i, oldId);
                placeholders.putIfAbsent(oldId, placeholder(oldId, claims.get(i)));
            }
        }
        if (placeholders.isEmpty()) {
            return claims;
        }
        List<Claim> sent = List.copyOf(placeholders.values());
        List<Found> found = context.observers()
                .timed(
                        store,
                        "claim",
                        () -> sent.size() == 1 ? List.of(store.claim(sent.get(0))) : store.claimAll(sent));
        for (int i = 0; i < sent.size(); i++) {
            Claim placeholder = sent.get(i);
            if (found.get(i) instanceof Found.Existing earlier && isPlaceholder(earlier)) {
                // It has to last as long as this call's record, too.
                if (!store.renew(placeholder.by(earlier.owner(), placeholder.times()))) {
                    store.claim(placeholder);
                }
            } else if (found.get(i) != Found.Signal.ACQUIRED) {
                placeholders.remove(placeholder.id());
            }
        }
        if (placeholders.size() == sent.size()) {
            return claims;
        }
        List<Claim> chosen = new ArrayList<>(claims);
        oldIds.forEach((index, oldId) -> {
            if (!placeholders.containsKey(oldId)) {
                chosen.set(
                        index,
                        claimOf(
                                index,
                                Objects.requireNonNullElse(
                                        contentOf(index), calls.get(index).content())));
            }
        });
        return chosen;
    }

    private static Claim placeholder(Digest id, Claim own) {
        long lifetime = Math.min(own.times().ttl() + own.times().lease(), Claim.FOREVER);
        Claim.Times times = new Claim.Times(lifetime, 0, 0);
        long owner = (PLACEHOLDER_MARK << RANDOM_BITS) | (OwnerIds.next() >>> (Long.SIZE - RANDOM_BITS));
        return new Claim(id, owner, PLACEHOLDER_CONTENT, own.caller(), false, false, times, own.label());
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
