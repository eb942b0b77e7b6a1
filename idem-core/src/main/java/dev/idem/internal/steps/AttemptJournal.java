package dev.idem.internal.steps;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.claim.ClaimHandle;
import dev.idem.internal.claim.ClaimRequest;
import dev.idem.internal.claim.StepRecords;
import dev.idem.internal.runtime.OwnerIds;
import dev.idem.internal.runtime.Settings;
import dev.idem.spi.Call;
import dev.idem.spi.Observer;
import dev.idem.spi.Task;
import dev.idem.store.Claim;
import dev.idem.store.Journal;
import dev.idem.store.JournalStore;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The journal of one attempt, from its claim until the attempt ends.
 *
 * <p>Design note. {@code progress} is what this attempt knows, and {@code saved} what the store has confirmed. A remote step's
 * outcome stays ahead of the store until the next write. Each write names the revision that it replaces, so if an earlier write
 * has arrived though its answer did not, the next one fails, and the attempt stops as one that has lost its claim. One thread at a
 * time uses this, which {@link AttemptSteps} sees to.
 */
public final class AttemptJournal implements ClaimRequest.Journaling {

    private static final Logger LOG = System.getLogger(AttemptJournal.class.getName());

    final ClaimContext context;
    final StepContext shared;
    final Store store;
    final Call call;
    /** The final failures of steps that this attempt has thrown, by step. A later try needs them even if they cannot be stored. */
    final Map<String, Throwable> finalFailures = new ConcurrentHashMap<>();

    private final Journals journals;
    private final boolean resumption;

    private volatile Progress progress;
    private @Nullable ClaimHandle handle;
    /** Null until the journal of the claim has been read. */
    private volatile @Nullable Journal saved;
    /** The step that the last write has entered as open, before the method asked for it. */
    private NextSteps.@Nullable Next announced;

    private long ageAtStart;
    private long startedAt;
    private volatile boolean takenOver;
    /** Whether a write may have arrived that {@code progress} lacks. */
    private volatile boolean uncertain;
    /** Whether this attempt may write no more, because another has the journal or a crash is being simulated. */
    private volatile boolean cutOff;

    /** Throws if the store keeps no journals, or if the call's arguments cannot be stored. */
    public AttemptJournal(ClaimContext context, StepContext shared, Store store, Call call, Task task) {
        this.context = context;
        this.shared = shared;
        this.store = store;
        this.call = call;
        this.journals = new Journals(context);
        this.resumption = task.resumption() != null;
        Duration within = call.policy().resumeWithin();
        this.progress = Progress.first(
                OwnerIds.next(),
                within.isZero() || resumption
                        ? null
                        : new Progress.Resume(call.caller(), task.storedArguments(), 0, Settings.millis(within)));
        requireRoom("The arguments of " + call.operation(), progress);
        Journals.of(store).prepare();
        shared.resumer.watch(context, context.settings().storeOf(call.kind()), store);
    }

    @Override
    public boolean hasSteps() {
        return call.policy().hasSteps();
    }

    @Override
    public Claim attachTo(Claim claim) {
        // A resumption must find the journal that it was made from, and never begins with an empty one.
        Progress first = resumption ? progress.inDoubt("Its journal was lost.") : withAnnouncement(progress);
        Journal journal = new Journal(
                journals.namespace(),
                claim.label().operation(),
                progress.resume() != null,
                0,
                false,
                journals.lease(),
                journals.encode(claim.id(), first));
        startedAt = context.scheduler().nanoTime();
        return hasSteps() ? StepRecords.mark(claim, journal) : claim.with(journal);
    }

    @Override
    public void requireResumable(Claim claim) {
        JournalStore.Unfinished found = hasSteps() ? Journals.of(store).find(claim.id()) : null;
        if (found != null && found.journal().inDoubt()) {
            context.observers().happened(Observer.Event.IN_DOUBT, claim.label());
            throw new IdemException.OutcomeUnknown(call.operation(), journals.whyInDoubt(found), null);
        }
    }

    /** Reads the journal of claims that were taken over, before each try. Throws if the operation must not go on. */
    public void open(ClaimHandle claims) {
        if (!claims.equals(handle) || saved == null) {
            handle = claims;
            saved = null;
            takenOver = claims.keys().get(0).takenOver();
            if (takenOver && claims.first().journal() != null) {
                load(claims.first());
            } else {
                saved = claims.first().journal();
            }
        }
        if (hasSteps() && isInDoubt()) {
            throw doubt(progress.doubt(), null);
        }
    }

    /** Returns whether an attempt that ends unfinished is going to be resumed with no client. */
    public boolean goesOn() {
        Journal own = saved;
        if (own == null) {
            return handle != null
                    && handle.first().journal() != null
                    && call.policy().resumes();
        }
        return own.resumable() && progress.whyInDoubt(age(), journals.keyLife()).isEmpty();
    }

    public boolean hasBegun() {
        return progress.hasBegun();
    }

    /**
     * Makes sure that nothing resumes the operation, before its caller is told that it has failed. The write that ends the record may
     * be lost, and comes too late for that. Returns false if the store has not confirmed it.
     */
    public boolean withdraw() {
        Journal before = saved;
        if (before == null || resumption) {
            return true;
        }
        // The attempt itself stays resumable, since retry advice further out may go on with it.
        Journal withdrawn = journals.next(claim().id(), before, progress.withoutResume(), Journal.SAME_DUE);
        announced = null;
        try {
            if (Journals.of(store).save(claim(), withdrawn)) {
                saved = withdrawn;
                return true;
            }
        } catch (RuntimeException e) {
            LOG.log(Level.DEBUG, "The operation could not be withdrawn, so it goes on", e);
        }
        uncertain = true;
        return false;
    }

    /** Saves what an attempt that ends unfinished has learned. If that fails, the journal still holds all that is needed. */
    public void suspend(@Nullable Throwable failure) {
        Journal before = saved;
        if (before == null || cutOff) {
            return;
        }
        long age = age();
        Progress last = (failure == null || isInDoubt() ? progress : progress.failedWith(failure))
                .inDoubt(progress.whyInDoubt(age, journals.keyLife()));
        long dueIn = last.dueIn(age, journals.keyLife(), Claim.FOREVER);
        try {
            if (!Journals.of(store).save(claim(), journals.next(claim().id(), before, last, dueIn))) {
                return;
            }
        } catch (RuntimeException e) {
            LOG.log(Level.WARNING, () -> "The last error of " + claim().label() + " is not stored: " + e.getMessage());
            return;
        }
        if (last.doubt().isEmpty()) {
            shared.resumer.lookIn(Duration.ofMillis(dueIn));
        } else {
            journals.reportDoubt(store, claim(), last.doubt());
        }
    }

    Progress progress() {
        return progress;
    }

    /** Returns whether {@link #progress} is all that can have happened. */
    boolean isCertain() {
        return saved != null && !uncertain && !cutOff && !isInDoubt();
    }

    /** Returns whether an earlier attempt has left this operation to be finished with no client. */
    boolean wasPromised() {
        return takenOver && progress.resume() != null;
    }

    boolean isInDoubt() {
        return !progress.doubt().isEmpty();
    }

    boolean isCutOff() {
        return cutOff;
    }

    String keyOf(String step) {
        return Journals.keyOfStep(claim().id(), progress, step);
    }

    /** Puts the operation in doubt, and returns the exception that says so. */
    IdemException doubt(String reason, @Nullable Throwable cause) {
        progress = progress.inDoubt(reason);
        return new IdemException.OutcomeUnknown(call.operation(), reason, cause);
    }

    void requireOpenStepCanGoOn() {
        String reason = progress.whyOpenStepIsInDoubt(age(), journals.keyLife());
        if (!reason.isEmpty()) {
            throw doubt(reason, null);
        }
    }

    /** Makes sure that the store has the step as open, before its work begins. */
    void begin(NextSteps.Next step) {
        Progress next = progress.withOpen(new Progress.Open(step.name(), step.kind(), age(), null));
        if (!step.equals(announced)) {
            save(next);
        }
        progress = next;
        announced = null;
    }

    /** A worker that has stalled must not send a request that another worker, or an operator, has since decided about. */
    void requireLease() {
        ClaimHandle claims = requireNonNull(handle);
        if (!claims.isSafelyLeased()) {
            if (claims.hasLeaseEnded() || !claims.confirm()) {
                throw lost();
            }
            save(progress);
        }
    }

    /** Notes progress that the next write saves. */
    void note(Progress next) {
        progress = next;
        announced = null;
    }

    void save(Progress next) {
        write(claim(), next).run();
    }

    /** Saves in this thread's transaction. Returns what must run if that commits; {@link #rolledBack} is for if it does not. */
    Runnable saveInTransaction(Progress next) {
        return write(claim().inTransaction(), next);
    }

    void rolledBack(boolean wasCertain) {
        uncertain = !wasCertain;
    }

    void requireRoom(String what, Progress next) {
        int limit = context.settings().maxResultSize();
        if (next.storedBytes() > limit) {
            throw new IllegalArgumentException(
                    what + " cannot be stored: the arguments and the steps' results of one call may take " + limit
                            + " bytes together, which is the max result size");
        }
    }

    void reach(String step, CrashPoint.Moment moment) {
        if (!shared.crashes.isEmpty()) {
            CrashPoint point = new CrashPoint(call.operation(), step, moment);
            if (shared.crashes.stream().anyMatch(test -> test.test(claim().id(), point))) {
                cutOff = true;
                throw new CrashPoint.Crash(point);
            }
        }
    }

    private Runnable write(Claim claim, Progress next) {
        Journal before = requireNonNull(saved);
        // An operation that waits for a repeat may be due in many hours, and this attempt may die long before.
        long dueIn = takenOver && !before.resumable() ? journals.lease() : Journal.SAME_DUE;
        Journal journal = journals.next(claim.id(), before, withAnnouncement(next), dueIn);
        NextSteps.Next entered = announced;
        announced = null;
        uncertain = true;
        if (cutOff
                || !context.observers()
                        .timed(store, "step", () -> Journals.of(store).save(claim, journal))) {
            throw lost();
        }
        return () -> {
            saved = journal;
            progress = next;
            announced = entered;
            uncertain = false;
        };
    }

    /** Guesses are left out while crashes are simulated, so that a test does not depend on those that ran before it. */
    private Progress withAnnouncement(Progress next) {
        announced = hasSteps() && next.open() == null && shared.crashes.isEmpty()
                ? shared.nextSteps.expected(call.operation(), next)
                : null;
        return announced == null
                ? next
                : next.withOpen(new Progress.Open(announced.name(), announced.kind(), saved == null ? 0 : age(), null));
    }

    private void load(Claim claim) {
        announced = null;
        startedAt = context.scheduler().nanoTime();
        JournalStore.Unfinished found = Journals.of(store).find(claim.id());
        if (found == null || found.claim().owner() != claim.owner()) {
            throw lost();
        }
        Progress read;
        try {
            read = journals.decode(found);
        } catch (RuntimeException e) {
            if (!hasSteps()) {
                // Recovery needs nothing from the journal.
                return;
            }
            cutOff = true;
            journals.parkUnreadable(store, found);
            throw doubt(journals.whyInDoubt(found), e);
        }
        ageAtStart = found.ageMillis();
        progress = (resumption ? read : read.triedAgain()).inDoubt(read.whyInDoubt(ageAtStart, journals.keyLife()));
        saved = found.journal();
    }

    private IdemException lost() {
        cutOff = true;
        return new IdemException.InProgress(call.operation());
    }

    private long age() {
        return ageAtStart + TimeUnit.NANOSECONDS.toMillis(context.scheduler().nanoTime() - startedAt);
    }

    private Claim claim() {
        return requireNonNull(handle).first();
    }
}
