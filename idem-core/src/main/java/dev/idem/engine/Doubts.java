package dev.idem.engine;

import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.OwnerIds;
import dev.idem.store.Claim;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.List;

/** Lists and settles the keys in doubt. */
public final class Doubts {

    private static final Logger LOG = System.getLogger(Doubts.class.getName());

    private final Engine engine;

    Doubts(Engine engine) {
        this.engine = engine;
    }

    public List<Store.Doubt> list(int limit) {
        return engine.stores().stream()
                .flatMap(store -> store.inDoubt(Label.readable(engine.settings().namespace()), limit).stream())
                .limit(limit)
                .toList();
    }

    /** Takes the record over first, so that this cannot cross a late finish, a recovery or another operator. */
    public boolean settle(Claim lapsed, boolean done) {
        Store store = engine.storeFor(lapsed.token());
        long ttl = lapsed.times().ttl();
        Claim claim = lapsed.by(
                OwnerIds.next(),
                new Claim.Times(
                        Settings.millis(engine.settings().lease()), Math.max(ttl, Call.LEAST_DOUBT_MILLIS), ttl));
        boolean settled = store.takeOver(claim, lapsed.owner())
                && (done ? store.complete(claim, ClaimHandle.NO_RESULT) : store.release(claim));
        if (settled) {
            LOG.log(Level.INFO, () -> claim.label() + " was settled as " + (done ? "done" : "not done"));
        }
        return settled;
    }
}
