package dev.idem.internal;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.LeaseRenewer;
import dev.idem.internal.claim.StoredIds;
import dev.idem.internal.runtime.OwnerIds;
import dev.idem.internal.runtime.Settings;
import dev.idem.internal.steps.JournalAdmin;
import dev.idem.spi.Call;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Journal;
import dev.idem.store.Label;
import dev.idem.store.RoutingStore;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** What an operator, or a shutdown, can see and do. */
public final class Admin {
    private static final Logger LOG = System.getLogger(Admin.class.getName());

    /** A record that was found. Its state is null if an open transaction holds it. */
    public record FoundRecord(String place, Digest id, Call.Kind kind, Found.@Nullable State state, int resultSize) {}

    /** A record in doubt. The name of its place is empty unless the store routes. */
    public record PlacedDoubt(String place, Store store, Store.Doubt doubt) {}

    private final ClaimContext context;
    private final Settings settings;
    private final BacklogAdmin backlog;

    Admin(ClaimContext context, BacklogAdmin backlog) {
        this.backlog = backlog;
        this.context = context;
        this.settings = context.settings();
    }

    /** A routed place that is down is logged and left out. */
    public List<PlacedDoubt> keysInDoubt(int limit) {
        List<PlacedDoubt> doubts = new ArrayList<>();
        for (Store store : settings.distinctStores()) {
            inEachPlace(store, (name, place) -> {
                if (doubts.size() < limit) {
                    context.doubts()
                            .inDoubt(store, place, limit - doubts.size())
                            .forEach(doubt -> doubts.add(new PlacedDoubt(name, place, doubt)));
                }
            });
        }
        return List.copyOf(doubts);
    }

    /** Returns the records in doubt that have this id. There is at most one in each place. */
    public List<PlacedDoubt> findInDoubt(Digest id) {
        List<PlacedDoubt> doubts = new ArrayList<>();
        for (Store store : settings.distinctStores()) {
            inEachPlace(
                    store,
                    (name, place) -> context.doubts()
                            .findInDoubt(store, place, id)
                            .ifPresent(doubt -> doubts.add(new PlacedDoubt(name, place, doubt))));
        }
        return doubts;
    }

    /** Takes the record over first, so that this cannot race with a late finish, a recovery or another operator. */
    public boolean settle(PlacedDoubt found, boolean done) {
        Store store = found.store;
        Claim inDoubt = found.doubt.claim();
        JournalAdmin.View view = backlog.findOperation(inDoubt.id(), found.place);
        Journal listed = inDoubt.journal();
        if (view != null || listed != null) {
            return view != null
                    && (listed == null || view.revision() == listed.revision())
                    && view.claim().owner() == inDoubt.owner()
                    && (done
                            ? backlog.journals().settle(view, ClaimHandle.EMPTY_RESULT)
                            : backlog.journals().settleAsNotDone(view));
        }
        Claim claim =
                inDoubt.by(OwnerIds.next(), StoredIds.timesOf(inDoubt.times().ttl(), settings));
        boolean settled = store.takeOver(claim, inDoubt.owner())
                && (done ? store.complete(claim, ClaimHandle.EMPTY_RESULT) : store.release(claim));
        if (settled) {
            LOG.log(Level.INFO, () -> claim.label() + " was settled as " + (done ? "done" : "not done"));
        }
        return context.observers().operatorActed("settle", settled);
    }

    /** Looks a key up as each kind of key that an operator can know. Tokens are left out, since they are secrets. */
    public List<FoundRecord> find(String operation, String key, Caller caller) {
        List<FoundRecord> records = new ArrayList<>();
        inEachPlace(settings.store(), (name, place) -> {
            for (Call.Kind kind : List.of(Call.Kind.BUSINESS_KEY, Call.Kind.CLIENT_KEY, Call.Kind.MESSAGE)) {
                Call call = new Call(operation, kind, key, caller, Digest.NONE, settings.defaults(), false);
                Digest id = StoredIds.idOf(call, settings);
                Found found = read(place, id);
                if (found instanceof Found.Existing record) {
                    records.add(new FoundRecord(name, id, kind, record.state(), record.result().length));
                } else if (found != Found.Signal.NO_SUCH_TOKEN) {
                    records.add(new FoundRecord(name, id, kind, null, 0));
                }
            }
        });
        return records;
    }

    /** Returns the names of the places that have a record with this id, if the store of keys routes. */
    public List<String> placesWith(Digest id) {
        List<String> names = new ArrayList<>();
        inEachPlace(settings.store(), (name, place) -> {
            if (!name.isEmpty() && read(place, id) != Found.Signal.NO_SUCH_TOKEN) {
                names.add(name);
            }
        });
        return names;
    }

    /** Returns false unless the record was done and is now gone. */
    public boolean forget(Digest id, String place) {
        Store store = RoutingStore.placesOf(settings.store()).get(place);
        return context.observers()
                .operatorActed(
                        "forget",
                        store != null
                                && read(store, id) instanceof Found.Existing record
                                && record.state() == Found.State.DONE
                                && store.release(claim(id, record.owner(), false)));
    }

    /** Ends the renewals of work that this instance runs. Returns false if it runs none with this id. */
    public boolean giveUp(Digest id) {
        return context.observers().operatorActed("abandon", context.leases().expire(id));
    }

    public LeaseRenewer leases() {
        return context.leases();
    }

    public long attemptsRunning() {
        return context.attemptsRunning().sum();
    }

    /** Waits until no attempt is running, no lock is held and every outcome is stored. Returns false if time ran out. */
    public boolean drain(Duration limit) throws InterruptedException {
        return context.scheduler().await(limit, context::isIdle);
    }

    static void inEachPlace(Store store, BiConsumer<String, Store> action) {
        RoutingStore.placesOf(store).forEach((name, place) -> {
            try {
                action.accept(name, place);
            } catch (IdemException.StoreUnavailable e) {
                if (place.equals(store)) {
                    throw e;
                }
                LOG.log(Level.WARNING, () -> "The records in " + name + " cannot be read: " + e.getMessage());
            }
        });
    }

    /** A store has no plain read. The claim of a token serves as one, since it makes no record where there is none. */
    private Found read(Store store, Digest id) {
        context.unconfirmed().await();
        Claim claim = claim(id, OwnerIds.next(), true);
        Found found = context.send(store, List.of(claim), () -> store.claim(claim));
        if (found == Found.Signal.ACQUIRED) {
            // The id belongs to an unspent token, which must stay unspent.
            store.release(claim);
        }
        return found;
    }

    private Claim claim(Digest id, long owner, boolean token) {
        Claim.Times times = new Claim.Times(Settings.millis(settings.lease()), 0, 0);
        return new Claim(
                id, owner, Digest.NONE, Digest.NONE, token, false, times, new Label(settings.namespace(), "", "", ""));
    }
}
