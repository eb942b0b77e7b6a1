package dev.idem.engine;

import dev.idem.store.Claim;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The claims of one batch. They share the attempt's verdict, but for those of which more is known. */
final class BatchHold implements Held {

    private static final Logger LOG = System.getLogger(BatchHold.class.getName());

    private final Store store;

    /** By the element's index. */
    private final Map<Integer, Hold> holds;

    private final Map<Integer, Verdict> known = new HashMap<>();

    private final boolean claimedTogether;

    /** Those that were taken over are in doubt until more is known. */
    BatchHold(Store store, Map<Integer, Hold> holds, Set<Integer> takenOver) {
        this.claimedTogether = takenOver.isEmpty();
        takenOver.forEach(index -> known.put(index, Verdict.DOUBT));
        this.store = store;
        this.holds = holds;
    }

    /** Gives one element a verdict of its own, or with null takes that back. */
    void decide(int index, @Nullable Verdict verdict) {
        known.compute(index, (unused, old) -> verdict);
    }

    @Override
    public Claim claim() {
        return holds.values().iterator().next().claim();
    }

    @Override
    public boolean confirm() {
        return store.renewAll(claims());
    }

    @Override
    public void writeJoined(Verdict verdict, byte[] result) {
        if (!allKept(verdict) || !store.completeAll(claims())) {
            holds.forEach((index, hold) -> hold.writeJoined(known.getOrDefault(index, verdict), Hold.NO_RESULT));
        }
    }

    @Override
    public boolean writeAlone(Verdict verdict, byte[] result) {
        holds.values().forEach(Hold::stopRenewing);
        boolean storeIsUp = true;
        try {
            if (allKept(verdict) && !claim().joined() && store.completeAll(claims())) {
                end(null);
                return true;
            }
        } catch (RuntimeException e) {
            LOG.log(
                    Level.WARNING,
                    "The outcome of a batch of " + claim().label().operation() + " is not stored yet",
                    e);
            storeIsUp = false;
        }
        for (Map.Entry<Integer, Hold> each : holds.entrySet()) {
            // After one timeout the rest go straight to the backlog, and do not wait for one each.
            storeIsUp = each.getValue().writeOrPutOff(known.getOrDefault(each.getKey(), verdict), storeIsUp);
        }
        return true;
    }

    @Override
    public void keepForThisThread(byte[] result) {
        // A batch has no turn in this JVM, and no result to share.
    }

    @Override
    public void end(byte @Nullable [] result) {
        holds.values().forEach(hold -> hold.end(null));
    }

    private boolean allKept(Verdict verdict) {
        return claimedTogether
                && verdict == Verdict.KEEP
                && known.values().stream().allMatch(Verdict.KEEP::equals);
    }

    private List<Claim> claims() {
        return holds.values().stream().map(Hold::claim).toList();
    }
}
