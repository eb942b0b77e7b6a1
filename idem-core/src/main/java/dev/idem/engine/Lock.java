package dev.idem.engine;

import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** One lock: a claim that is always released, and that expires with its lease in place of falling into doubt. */
final class Lock {

    /** Shared by nested calls, so that an inner one does not fence off its outer one. Zero until one is drawn. */
    volatile long fencingNumber;

    private final Hold hold;

    /** The calls that are using it, nested or waiting for their transaction to end. */
    private final AtomicInteger users = new AtomicInteger(1);

    private Lock(Hold hold) {
        this.hold = hold;
    }

    static Claim claim(Engine engine, String name, @Nullable String tenant, String key) {
        Settings settings = engine.settings();
        Digest id = new Digester()
                .text(settings.namespace())
                .text("lock")
                .text(name)
                .text(tenant)
                .text(key)
                .finish();
        return new Claim(
                id,
                engine.newOwner(),
                Digest.NONE,
                Digest.NONE,
                false,
                false,
                new Claim.Times(Settings.millis(settings.lease()), 0, 0),
                new Label(settings.namespace(), name, "", key));
    }

    /** Returns null if the lock stays busy. Only the first in this JVM's line asks the store. */
    static @Nullable Lock take(Engine engine, Claim claim, Patience patience) throws InterruptedException {
        Turns.Turn turn = engine.turns.create(claim.id());
        if (!turn.openInLine(patience.left())) {
            return null;
        }
        Store store = engine.lockStore;
        Found found = null;
        try {
            do {
                found = Hold.claim(engine, store, claim, store::claim);
                if (found == Found.Signal.ACQUIRED) {
                    return new Lock(new Hold(engine, store, claim, turn));
                }
            } while (patience.pause(found instanceof Found.Existing ? 0 : Patience.BUSY_GRACE));
            return null;
        } finally {
            if (found != Found.Signal.ACQUIRED) {
                turn.end(null);
            }
        }
    }

    Digest id() {
        return hold.claim().id();
    }

    /** Returns false if the last user has let go in the meantime. */
    boolean reenter() {
        return users.getAndUpdate(count -> count == 0 ? 0 : count + 1) > 0;
    }

    boolean confirm() {
        return hold.confirm();
    }

    /** Returns false if the lock turns out to have been lost. */
    boolean leave() {
        return users.decrementAndGet() > 0 || hold.writeAlone(Verdict.FREE, Hold.NO_RESULT);
    }
}
