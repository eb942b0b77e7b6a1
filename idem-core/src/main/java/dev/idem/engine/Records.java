package dev.idem.engine;

import dev.idem.Caller;
import dev.idem.internal.claim.OwnerIds;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Looks at single records for an operator, and forgets finished ones. */
public final class Records {
    private static final List<Call.Kind> KINDS =
            List.of(Call.Kind.BUSINESS_KEY, Call.Kind.CLIENT_KEY, Call.Kind.MESSAGE);

    private final Engine engine;

    Records(Engine engine) {
        this.engine = engine;
    }

    /** A record that was found. Its state is null if an open transaction holds it. */
    public record Seen(Digest id, Call.Kind kind, Found.@Nullable State state, int resultSize) {}

    /** Tries each kind of key that has a text. Tokens are left out, since they are secrets. */
    public List<Seen> find(String operation, String key, Caller caller) {
        List<Seen> seen = new ArrayList<>();
        for (Call.Kind kind : KINDS) {
            Digest id = new Call(
                            operation,
                            kind,
                            key,
                            caller,
                            Digest.NONE,
                            engine.settings().defaults(),
                            false)
                    .id(engine.settings().namespace());
            Found found = look(id);
            if (found instanceof Found.Existing record) {
                seen.add(new Seen(id, kind, record.state(), record.result().length));
            } else if (found != Found.Signal.NO_SUCH_TOKEN) {
                seen.add(new Seen(id, kind, null, 0));
            }
        }
        return seen;
    }

    /** Returns false unless the record was done and is now gone. */
    public boolean forget(Digest id) {
        return look(id) instanceof Found.Existing record
                && record.state() == Found.State.DONE
                && engine.storeFor(false).release(claim(id, record.owner(), false));
    }

    /** A token's claim makes no record where there is none, and so only reads. */
    private Found look(Digest id) {
        Store store = engine.storeFor(false);
        Claim claim = claim(id, OwnerIds.next(), true);
        Found found = engine.claims().send(store, List.of(claim), () -> store.claim(claim));
        if (found == Found.Signal.ACQUIRED) {
            // The id was that of an unspent token after all.
            store.release(claim);
        }
        return found;
    }

    private Claim claim(Digest id, long owner, boolean token) {
        Settings settings = engine.settings();
        Claim.Times times = new Claim.Times(Settings.millis(settings.lease()), 0, 0);
        return new Claim(
                id, owner, Digest.NONE, Digest.NONE, token, false, times, new Label(settings.namespace(), "", "", ""));
    }
}
