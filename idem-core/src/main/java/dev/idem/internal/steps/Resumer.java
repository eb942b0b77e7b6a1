package dev.idem.internal.steps;

import static dev.idem.SetupException.Kind.STEPS_SETUP;

import dev.idem.SetupException;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.runtime.EngineExecutors;
import dev.idem.internal.runtime.Loop;
import dev.idem.internal.runtime.PolledPlaces;
import dev.idem.internal.runtime.Pool;
import dev.idem.internal.runtime.Settings;
import dev.idem.internal.support.LogRateLimiter;
import dev.idem.spi.Background;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Journal;
import dev.idem.store.JournalStore;
import dev.idem.store.JournalStore.Unfinished;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Looks for the unfinished operations that are due. It resumes those that can be, and reports those that have fallen into doubt.
 *
 * <p>Design note. One thread lists them, and only as many as there are free threads to take them, so none waits in this JVM. A
 * worker first books the try in the journal, with the time of the next one. That settles which instance makes it, and backs off
 * even from a call that never reaches its key, or kills its JVM.
 */
public final class Resumer {

    private static final Logger LOG = System.getLogger(Resumer.class.getName());
    private static final int THREADS = Pool.RESUME.maxThreads;
    private static final int SWEPT = 1_000;

    private final Executor threads;
    private final Loop loop;
    private final PolledPlaces places;
    private final Map<String, Background.Resumable> resumables = new ConcurrentHashMap<>();
    private final Set<Digest> busy = ConcurrentHashMap.newKeySet();
    private final Set<Store> sweptPlaces = ConcurrentHashMap.newKeySet();
    private final LogRateLimiter warnings = new LogRateLimiter(Duration.ofSeconds(5));
    /** Empty until a journal is first needed, since only then is it known which framework the engine runs in. */
    private final AtomicReference<@Nullable Journals> journals = new AtomicReference<>();

    private final LogRateLimiter sweeps;
    private final Duration pause;
    private volatile boolean resuming;
    private volatile boolean moreAreDue;

    public Resumer(Settings settings, EngineExecutors executors) {
        this.threads = executors.threads(Pool.RESUME);
        this.pause = settings.pollInterval();
        this.sweeps = new LogRateLimiter(settings.purgeInterval());
        this.loop = executors.loop("resumer", pause, this::look);
        this.places = new PolledPlaces(settings.purgeInterval());
    }

    /** Makes a store ready at start-up, so that this instance looks after the journals that others have left. */
    public void expect(ClaimContext context, Store home) {
        PolledPlaces.prepareIfUp(home, () -> Journals.of(home).prepare());
        watch(context, home);
    }

    /** Has the journals of a store looked after from now on. The place is one of its own that a call uses. */
    void watch(ClaimContext context, Store home, Store place) {
        watch(context, home);
        places.add(place);
    }

    private void watch(ClaimContext context, Store home) {
        places.addAllOf(home);
        context.doubts().includeStepsOf(home);
        if (journals.get() == null && journals.compareAndSet(null, new Journals(context))) {
            loop.wakeIn(pause);
        }
    }

    public void add(String operation, Background.Resumable resumable) {
        if (resumables.putIfAbsent(Label.readable(operation), resumable) != null) {
            throw new SetupException(
                    STEPS_SETUP,
                    "Two methods or beans with resumeWithin have the name '" + operation
                            + "', so Idem cannot tell which one to resume.",
                    "Give each its own name.");
        }
    }

    public boolean isInUse() {
        return journals.get() != null;
    }

    public Set<String> operations() {
        return Set.copyOf(resumables.keySet());
    }

    /** The application's methods are called only between this and {@link #stop}. */
    public void start() {
        resuming = true;
        lookIn(Duration.ZERO);
    }

    public void stop() {
        resuming = false;
    }

    public boolean isIdle() {
        return busy.isEmpty() && sweptPlaces.isEmpty();
    }

    /** Does on this thread what a poll would do if all operations were due. */
    public void runAllNow() {
        Journals access = journals.get();
        if (access != null) {
            places.forEach(
                    "unfinished operations",
                    place -> Journals.of(place).pending(access.namespace(), Integer.MAX_VALUE).stream()
                            .filter(listed -> !isUnknown(listed))
                            .forEach(listed -> take(access, place, listed)));
        }
    }

    void lookIn(Duration delay) {
        if (isInUse()) {
            loop.alsoWakeIn(delay);
        }
    }

    private void look() {
        Journals access = journals.get();
        if (access == null) {
            return;
        }
        moreAreDue = false;
        boolean sweeping = resuming && sweeps.tryAcquire();
        places.forEach("unfinished operations", place -> {
            if (sweeping) {
                sweep(access, place);
            }
            List<Unfinished> due = busy.size() >= THREADS
                    ? null
                    : Journals.of(place).due(access.namespace(), resuming ? resumables.keySet() : Set.of(), THREADS);
            if (due == null || due.size() + busy.size() >= THREADS) {
                moreAreDue = true;
            }
            for (Unfinished listed : due == null ? List.<Unfinished>of() : due) {
                if (busy.size() < THREADS && busy.add(listed.claim().id())) {
                    threads.execute(() -> takeOnWorker(access, place, listed));
                }
            }
        });
    }

    /** An operation that was renamed is due on no instance, and must still fall into doubt when its time is up. */
    private void sweep(Journals access, Store place) {
        List<Unfinished> unknown = Journals.of(place).pending(access.namespace(), SWEPT).stream()
                .filter(listed -> !listed.running() && isUnknown(listed))
                .toList();
        if (!unknown.isEmpty() && sweptPlaces.add(place)) {
            threads.execute(() -> {
                try {
                    unknown.forEach(listed -> take(access, place, listed));
                } catch (RuntimeException e) {
                    LOG.log(Level.DEBUG, "The next sweep goes on", e);
                } finally {
                    sweptPlaces.remove(place);
                }
            });
        }
    }

    private boolean isUnknown(Unfinished found) {
        return found.journal().resumable()
                && !resumables.containsKey(found.journal().operation());
    }

    private void takeOnWorker(Journals access, Store place, Unfinished listed) {
        try {
            take(access, place, listed);
        } catch (RuntimeException | Error e) {
            LOG.log(
                    warnings.tryAcquire() ? Level.WARNING : Level.DEBUG,
                    listed.claim().label() + " could not be resumed yet",
                    e);
            return;
        } finally {
            busy.remove(listed.claim().id());
        }
        if (moreAreDue) {
            loop.wakeIn(Duration.ZERO);
        }
    }

    private void take(Journals access, Store place, Unfinished listed) {
        Unfinished found = Journals.of(place).find(listed.claim().id());
        if (found == null
                || found.running()
                || found.journal().revision() != listed.journal().revision()) {
            return;
        }
        Progress progress;
        try {
            progress = access.decode(found);
        } catch (RuntimeException e) {
            // A later release, which knows the operation, may have written it.
            if (!isUnknown(found)) {
                access.parkUnreadable(place, found);
            }
            return;
        }
        String doubt = progress.whyInDoubt(found.ageMillis(), access.keyLife());
        Progress.Resume resume = progress.resume();
        if (!doubt.isEmpty()) {
            if (access.replace(place, found, progress.inDoubt(doubt), 0)) {
                access.reportDoubt(place, found.claim(), doubt);
            }
        } else if (resume != null) {
            resume(access, place, found, progress.triedAgain(), resume);
        } else if (progress.hasBegun()) {
            access.replace(place, found, progress, progress.dueIn(found.ageMillis(), access.keyLife(), Claim.FOREVER));
        } else if (access.replace(place, found, progress, access.lease())) {
            // Its worker died before any step, and no client may ever come back for it.
            place.release(found.claim());
        }
    }

    private void resume(Journals access, Store place, Unfinished found, Progress progress, Progress.Resume resume) {
        Claim claim = found.claim();
        Background.Resumable resumable = resumables.get(found.journal().operation());
        long dueIn = progress.dueIn(found.ageMillis(), access.keyLife(), Claim.FOREVER);
        Journal booked = access.next(claim.id(), found.journal(), progress, dueIn);
        JournalStore store = Journals.of(place);
        if (resumable == null || !store.save(claim, booked)) {
            return;
        }
        try {
            resumable.resume(new Background.Resumption(claim, resume.caller(), resume.arguments()));
            access.context()
                    .observers()
                    .background("resumption", found.journal().operation(), "returned");
        } catch (Throwable failure) {
            access.context()
                    .observers()
                    .background("resumption", found.journal().operation(), "failed");
            LOG.log(
                    warnings.tryAcquire() ? Level.WARNING : Level.DEBUG,
                    "The resumption of " + claim.label() + " has failed",
                    failure);
            // This changes nothing if the call got as far as its key, since it has then stored its own error.
            store.save(claim, access.next(claim.id(), booked, progress.failedWith(failure), Journal.SAME_DUE));
            lookIn(Duration.ofMillis(dueIn));
        }
    }
}
