package dev.idem.internal.runtime;

import dev.idem.IdemException;
import dev.idem.store.Claim;
import dev.idem.store.JournalStore;
import dev.idem.store.Store;
import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;

/**
 * Remembers which record was in the way of each refused call, for as long as somebody keeps the refusal. An adapter can then ask
 * whether the record is still in the way, without running the code that made the call.
 */
public final class Obstacles {

    private record Obstacle(Store store, Claim claim, boolean hasSteps) {}

    private final Map<IdemException, Obstacle> byRefusal = Collections.synchronizedMap(new WeakHashMap<>());

    public void note(IdemException refusal, Store store, Claim claim, boolean hasSteps) {
        byRefusal.put(refusal, new Obstacle(store, claim.with(null), hasSteps));
    }

    /** Returns false if the obstacle has gone, or cannot be seen, as a record in another call's open transaction cannot. */
    public boolean stillStands(IdemException refusal) {
        Obstacle obstacle = byRefusal.get(refusal);
        try {
            return obstacle != null
                    && (obstacle.store.isRunning(obstacle.claim.id())
                            || (refusal instanceof IdemException.OutcomeUnknown && isInDoubt(obstacle)));
        } catch (IdemException.StoreUnavailable down) {
            return true;
        }
    }

    /** The lease of an operation with steps has also lapsed while it only waits for a repeat, so there the journal decides. */
    private static boolean isInDoubt(Obstacle obstacle) {
        Claim claim = obstacle.claim;
        JournalStore journals = obstacle.hasSteps ? obstacle.store.journals() : null;
        if (journals == null) {
            return obstacle.store
                    .findInDoubt(claim.label().namespace(), claim.id())
                    .isPresent();
        }
        JournalStore.Unfinished found = journals.find(claim.id());
        return found != null && found.journal().inDoubt();
    }
}
