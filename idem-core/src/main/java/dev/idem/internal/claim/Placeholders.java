package dev.idem.internal.claim;

import dev.idem.internal.runtime.OwnerIds;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Store;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SortedMap;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The running records that one attempt keeps under its ids of storage format 1, so that an instance which writes that format
 * does not run the same calls. A placeholder belongs to no attempt, and keeps out no call of format 2, since one old id may
 * stand for several of those.
 *
 * <p>Design note. A placeholder lasts as long as the call's own record. A worker that dies can write nothing more, so it is
 * made to last for the time in doubt, is renewed while the work runs, and is cut to the ttl once the outcome is known.
 */
public final class Placeholders {
    /** The upper 48 bits of a placeholder's owner. A store need give nothing else of a batch's records. */
    private static final long MARK = 0x1DE3_F002_0001L;

    private static final int RANDOM_BITS = 16;

    /** No call has this content, so format 1 refuses to take a placeholder for a record of its own. */
    private static final Digest CONTENT = new Digest(0, 1);

    private final ClaimContext context;
    private final Store store;

    /** The times of the calls' own records. */
    private final Claim.Times times;

    private volatile List<Claim> held = List.of();
    private volatile @Nullable Lease lease;

    Placeholders(ClaimContext context, Store store, Claim.Times times) {
        this.context = context;
        this.store = store;
        this.times = times;
    }

    static boolean isPlaceholder(Found found) {
        return found instanceof Found.Existing record && record.owner() >>> RANDOM_BITS == MARK;
    }

    /** Writes a placeholder at each old id, for the claim that it maps to. Returns the ids that have a real record. */
    Set<Digest> claim(SortedMap<Digest, Claim> byOldId) {
        List<Claim> sent = new ArrayList<>(byOldId.size());
        byOldId.forEach((id, own) -> sent.add(placeholder(id, own)));
        List<Found> found = context.observers()
                .timed(
                        store,
                        "claim",
                        () -> sent.size() == 1 ? List.of(store.claim(sent.get(0))) : store.claimAll(sent));
        List<Claim> placed = new ArrayList<>(sent.size());
        List<Claim> shared = new ArrayList<>();
        Set<Digest> taken = new HashSet<>();
        BiConsumer<Claim, Found> noteAnswer = (placeholder, answer) -> {
            if (answer == Found.Signal.ACQUIRED) {
                placed.add(placeholder);
            } else if (answer instanceof Found.Existing earlier && isPlaceholder(earlier)) {
                shared.add(placeholder.by(earlier.owner(), placeholder.times()));
            } else {
                taken.add(placeholder.id());
            }
        };
        for (int i = 0; i < sent.size(); i++) {
            noteAnswer.accept(sent.get(i), found.get(i));
        }
        // Placeholders of earlier calls have to last as long as this call's records, too. One may have expired just
        // now.
        if (!shared.isEmpty() && !store.renewAll(shared)) {
            List<Claim> expired =
                    shared.stream().filter(each -> !store.renew(each)).toList();
            shared.removeAll(expired);
            expired.forEach(each -> noteAnswer.accept(each, store.claim(each)));
        }
        placed.addAll(shared);
        held = placed;
        return taken;
    }

    /** Renews the placeholders until {@link #end}, for work that is about to run. */
    public void keepAlive() {
        if (!held.isEmpty()) {
            stopRenewing();
            lease = context.leases().startPlaceholders(context, store, held);
        }
    }

    /** Ends the renewals. Unless the keys may be in doubt, the placeholders then expire with the ttl. */
    public void end(boolean inDoubt) {
        stopRenewing();
        List<Claim> last = held;
        if (last.isEmpty()) {
            return;
        }
        held = List.of();
        if (!inDoubt && times.doubt() > times.ttl()) {
            List<Claim> shortened = last.stream()
                    .map(each -> each.by(each.owner(), lasting(times.ttl())))
                    .toList();
            context.retries().tryOnce(store, () -> store.renewAll(shortened));
        }
    }

    private void stopRenewing() {
        Lease own = lease;
        if (own != null) {
            own.drop();
        }
    }

    private Claim placeholder(Digest id, Claim own) {
        long owner = (MARK << RANDOM_BITS) | (OwnerIds.next() >>> (Long.SIZE - RANDOM_BITS));
        return new Claim(id, owner, CONTENT, own.caller(), false, false, lasting(times.doubt()), own.label());
    }

    /** A placeholder's whole life is its lease, so that it is never listed as in doubt. */
    private Claim.Times lasting(long afterLease) {
        return new Claim.Times(Math.min(times.lease() + afterLease, Claim.FOREVER), 0, 0);
    }
}
