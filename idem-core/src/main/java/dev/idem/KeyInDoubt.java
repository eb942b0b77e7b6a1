package dev.idem;

import dev.idem.internal.Admin;
import dev.idem.spi.content.Digester;
import dev.idem.store.Claim;
import java.time.Instant;

/** A key whose attempt may or may not have taken effect. Settle it through {@link Idem}. */
public final class KeyInDoubt {

    final Admin.PlacedDoubt found;

    KeyInDoubt(Admin.PlacedDoubt found) {
        this.found = found;
    }

    private Claim claim() {
        return found.doubt().claim();
    }

    public String operation() {
        return claim().label().operation();
    }

    /** Returns the key, cut to 255 characters. It is empty for a token and for a call keyed by its arguments. */
    public String key() {
        return claim().label().key();
    }

    /** Returns who made the call, as {@code id} or {@code tenant/id}, or an empty string. */
    public String caller() {
        return claim().label().caller();
    }

    /** Returns when the attempt's lease lapsed, by the store's clock. */
    public Instant since() {
        return found.doubt().since();
    }

    /** Returns what {@link Attempt#derivedKey} gave the attempt, to ask a downstream service what happened. */
    public String derivedKey(String step) {
        return Digester.derivedKey(claim().id(), step);
    }

    @Override
    public String toString() {
        return claim().label() + " in doubt since " + since();
    }
}
