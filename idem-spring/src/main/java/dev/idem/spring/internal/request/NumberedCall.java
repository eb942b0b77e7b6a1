package dev.idem.spring.internal.request;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.spi.Call;
import dev.idem.spi.CallContext;
import dev.idem.spi.Outcome;
import dev.idem.spi.RunningAttempt;
import dev.idem.spi.Task;
import dev.idem.spi.content.Digester;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.spi.transaction.TransactionWatcher;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.reactor.MonoSubscription;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import dev.idem.spring.internal.tx.WatchedTransaction;
import dev.idem.store.RoutingStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.transaction.reactive.TransactionContext;

/**
 * Finds the record for one call of a service that takes its request's key.
 *
 * <p>Design note. A request may call a method several times, so its key stands for a list of records, numbered from 1. The
 * first has the bare key, and a request with one call costs what any guarded call does. A token's own record comes before the
 * lists of all methods. A retried request may make its calls in another order. Two rules keep it from running any of them again:
 *
 * <ol>
 *   <li>A call runs only at the lowest number that does not stand for another call of its request. If the record there has other
 *       content, the call looks through the rest of the list for its own, and is refused if it finds none.
 *   <li>The list has no gaps, in which a call could run that has a record further on. So a call whose key is freed gives its
 *       number to the next, and parallel calls take {@link Turns}.
 * </ol>
 *
 * <p>A retry skips the work of a guarded call that is replayed, and of a step that has finished, so the records of the calls
 * made there are left over. See {@link #within} for how no other call is taken for their repeat.
 *
 * <p>The fields that change are guarded by this object's monitor, under which no store is called.
 */
public final class NumberedCall implements Task.KeyWatcher {

    /** The guarded call, which gives each of its tries to {@link #run}. */
    public interface Guarded {
        @Nullable
        Object call(NumberedCall numbered) throws Throwable;
    }

    private static final String ATTRIBUTE = NumberedCall.class.getName();

    /** A call that waits for its turn is no repeat, so it waits this long even if repeats do not wait at all. */
    private static final Duration LEAST_PATIENCE = Duration.ofSeconds(30);

    /** Is part of stored ids. A client's key is ASCII, so none can pass for one with a number or a step. */
    private static final String BEFORE_SUFFIX = " \u00b7";

    /** All that decides whether two calls with one key would meet the same record. */
    private record ListId(
            String operation,
            String key,
            Caller caller,
            @Nullable Store place) {}

    private record Position(RecordList list, int number, Call call) {}

    private final GuardSpec spec;
    private final RequestKey key;
    private final @Nullable RunningAttempt enclosing;
    private final Call bare;
    private final @Nullable MonoSubscription subscription;
    private final @Nullable Position ofToken;

    private Turns.@Nullable Turn turn;
    private int passesUnderWay;

    /** The record that was last given to the engine. */
    private @Nullable Position position;

    /** Whether that record stands for this call, so that a retry by advice goes to it. */
    private boolean ownsPosition;

    private boolean holdsClaim;
    private boolean replayed;

    private NumberedCall(GuardSpec spec, RequestKey key, Call sent, @Nullable MonoSubscription subscription) {
        this.spec = spec;
        this.key = key;
        this.enclosing =
                subscription == null ? CallContext.current().attempt() : subscription.inContext(RunningAttempt.class);
        this.bare = enclosing == null ? sent : within(enclosing, spec, sent);
        this.subscription = subscription;
        String token = key.token();
        this.ofToken = token == null
                ? null
                : new Position(
                        key.state().shared(Call.Kind.TOKEN, RecordList.class, RecordList::new),
                        1,
                        spec.call(bare.operation(), Call.Kind.TOKEN, token, key.sender(), bare.content()));
    }

    /**
     * Ties a call to the guarded work that makes it. A step has lists of its own, since its identity is the same in each run. An
     * enclosing call only counts as content: a retry may give that another number or business key, and if this led to another
     * list, the call inside would run again.
     */
    private static Call within(RunningAttempt enclosing, GuardSpec spec, Call sent) {
        String key = sent.key();
        Digester content = new Digester()
                .bytes(sent.content().bytes())
                .bytes(enclosing.recordId().bytes());
        for (RunningAttempt each = enclosing; each != null; each = each.outer()) {
            String step = each.runningStep();
            if (step != null) {
                key += BEFORE_SUFFIX + Digester.derivedKey(each.recordId(), step);
                // A token's record is shared by all steps.
                content.text(step);
                break;
            }
        }
        return spec.call(sent.operation(), sent.kind(), key, sent.caller(), content.finish());
    }

    /**
     * Makes a call in its turn, and returns its result or a future of that.
     *
     * @param bare the call with the request's key as it was sent
     */
    public static @Nullable Object make(
            GuardSpec spec,
            MethodInvocation invocation,
            RequestKey key,
            Call bare,
            @Nullable MonoSubscription subscription,
            Guarded guarded)
            throws Throwable {
        boolean async = spec.asyncKind() != AsyncReturnKind.NONE;
        // Retry advice further out comes here again with the same attributes. So does a Mono's next subscription, but
        // that is another call.
        ProxyMethodInvocation shared = (ProxyMethodInvocation) invocation;
        NumberedCall numbered = shared.getUserAttribute(ATTRIBUTE) instanceof NumberedCall earlier
                ? earlier
                : new NumberedCall(spec, key, bare, subscription);
        if (!async) {
            shared.setUserAttribute(ATTRIBUTE, numbered);
        }
        numbered.enter(async);
        Object result;
        try {
            result = guarded.call(numbered);
        } catch (Throwable thrown) {
            numbered.leave(false);
            throw thrown;
        }
        if (async && result instanceof CompletableFuture<?> future) {
            CompletableFuture<?> unused = future.whenComplete((value, failure) -> numbered.leave(failure == null));
        } else {
            numbered.leave(true);
        }
        return result;
    }

    /** Returns a call of the kind that is tried first. The kind decides the store, and so where the key is claimed. */
    public synchronized Call firstChoice() {
        if (ownsPosition) {
            return requireNonNull(position).call;
        }
        Position token = unspentToken();
        return token != null ? token.call : bare;
    }

    /** Makes one try. The function gives a call to the engine, with a task that has this as its watcher. */
    public Outcome run(Function<Call, Outcome> engine) {
        Position own;
        synchronized (this) {
            if (turn == null) {
                return refuse(
                        spec.engine().countRefusal(bare.operation(), new IdemException.InProgress(bare.operation())));
            }
            own = ownsPosition ? position : null;
        }
        if (own != null) {
            return runAt(own, engine);
        }
        Outcome refusal = null;
        for (Position next = first(); ; next = after(next)) {
            if (next.list.isDuplicate(next.number)) {
                // The earlier request's failure is kept there, and its own retry may have the next record.
                refusal = refusal != null ? refusal : refuse(new IdemException.Duplicate(bare.operation()));
                continue;
            }
            Outcome found = refusal == null ? null : RecordProbe.of(spec.engine(), next.call);
            if (found instanceof Outcome.Returned) {
                return requireNonNull(refusal);
            }
            Outcome outcome = found == null || RecordProbe.isOfEqualCall(found) ? runAt(next, engine) : found;
            if (!(outcome instanceof Outcome.Refused refused && refused.refusal() instanceof IdemException.KeyReused)) {
                return outcome;
            }
            refusal = refusal != null ? refusal : outcome;
        }
    }

    @Override
    public synchronized void claimed(RunningAttempt attempt) {
        holdsClaim = true;
        own();
        requireNonNull(turn).runsAs(attempt);
        key.state().noteCall(false);
    }

    @Override
    public synchronized void settled(Fate fate) {
        Position held = requireNonNull(position);
        if (fate == Fate.FREED) {
            held.list.giveBack(held.number);
            ownsPosition = false;
        } else if (fate == Fate.UNKNOWN) {
            held.list.noteUnknown(held.number, held.call);
        }
        holdsClaim = false;
        closeTurnIfDone();
    }

    private void enter(boolean async) {
        synchronized (this) {
            passesUnderWay++;
            if (turn != null) {
                return;
            }
        }
        Object transaction = subscription == null ? null : subscription.inContext(TransactionContext.class);
        Duration waitFor = spec.policy().waitFor();
        // Any method may be the one that spends a token, so the calls of all of them take turns.
        Turns.Turn taken = key.state()
                .shared(ofToken != null ? Turns.class : bare.operation(), Turns.class, Turns::new)
                .take(
                        Objects.requireNonNullElse(transaction, Thread.currentThread()),
                        enclosing,
                        async,
                        waitFor.compareTo(LEAST_PATIENCE) > 0 ? waitFor : LEAST_PATIENCE);
        synchronized (this) {
            turn = taken;
        }
    }

    private synchronized void leave(boolean succeeded) {
        if (replayed && succeeded) {
            own();
            giveBackOnRollback(requireNonNull(position));
        } else if (replayed) {
            // The stored result could not be read.
            requireNonNull(position).list.noteDuplicate(requireNonNull(position).number);
        }
        key.state().noteCall(replayed && succeeded);
        replayed = false;
        passesUnderWay--;
        if (turn != null) {
            turn.workHasEnded();
        }
        closeTurnIfDone();
    }

    private void own() {
        Position held = requireNonNull(position);
        held.list.take(held.number);
        ownsPosition = true;
    }

    private void closeTurnIfDone() {
        if (turn != null && passesUnderWay == 0 && !holdsClaim) {
            turn.close();
            turn = null;
        }
    }

    /** A caller whose transaction rolls back takes the call for undone. If it calls again, it must get the same replay. */
    private void giveBackOnRollback(Position replay) {
        if (suspendsCallersTransaction()) {
            return;
        }
        TransactionWatcher watcher = new TransactionWatcher(() -> {}, outcome -> {
            if (outcome != TransactionOutcome.COMMITTED) {
                replay.list.giveBack(replay.number);
            }
        });
        WatchedTransaction reactive = subscription == null ? null : subscription.callersTransaction();
        if (reactive != null) {
            reactive.watch(watcher);
        } else {
            key.transactions().watchCurrent(watcher);
        }
    }

    private Outcome runAt(Position at, Function<Call, Outcome> engine) {
        synchronized (this) {
            position = at;
        }
        Outcome outcome = engine.apply(at.call);
        synchronized (this) {
            replayed = outcome instanceof Outcome.Replayed;
        }
        if (outcome instanceof Outcome.Refused refused && refused.refusal() instanceof IdemException.Duplicate) {
            at.list.noteDuplicate(at.number);
        }
        return outcome;
    }

    private @Nullable Position unspentToken() {
        return ofToken != null && ofToken.list.nextFor(bare, 0) == 1 ? ofToken : null;
    }

    private Position first() {
        Position token = unspentToken();
        return token != null ? token : next(listOfMethod(), 0);
    }

    private Position after(Position last) {
        return last.equals(ofToken) ? next(listOfMethod(), 0) : next(last.list, last.number);
    }

    private Position next(RecordList list, int after) {
        int number = list.nextFor(bare, after);
        Call call = number == 1
                ? bare
                : spec.call(
                        bare.operation(),
                        bare.kind(),
                        bare.key() + BEFORE_SUFFIX + number,
                        bare.caller(),
                        bare.content());
        return new Position(list, number, call);
    }

    private RecordList listOfMethod() {
        Store place = spec.engine().storeOf(bare.kind()) instanceof RoutingStore routing && routing.routes()
                ? routing.forThisThread(suspendsCallersTransaction())
                : null;
        Caller caller = bare.global() ? Caller.of(bare.caller().id()) : bare.caller();
        return key.state()
                .shared(new ListId(bare.operation(), bare.key(), caller, place), RecordList.class, RecordList::new);
    }

    private boolean suspendsCallersTransaction() {
        DeclaredTransaction own = spec.transaction();
        return own != null && own.suspendsCallers();
    }

    private static Outcome refuse(IdemException refusal) {
        return new Outcome.Refused(refusal, 0);
    }
}
