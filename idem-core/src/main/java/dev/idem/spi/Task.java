package dev.idem.spi;

import static java.util.Objects.requireNonNull;

import dev.idem.internal.support.Futures;
import dev.idem.spi.transaction.MethodTransaction;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import org.jspecify.annotations.Nullable;

/**
 * The application's code for one call, and the answers that only its adapter has. With {@link #work} alone it runs once
 * and repeats are refused; add {@link #replyToResult} to have them replayed. The calls of a batch are known by their
 * indexes, and a single call has the index 0.
 */
@FunctionalInterface
public interface Task {
    /** The shapes of work. */
    enum Mode {
        /** One key, whose work ends when {@link #work} returns. */
        BLOCKING,
        /** One key, whose work returns an {@link Async}. It may outlive a transaction, so its record joins none. */
        ASYNC,
        /** Many keys and no result. Keys that were done before are left out, and their content is not compared. */
        BATCH
    }

    /**
     * What work returns in place of a result when it goes on elsewhere.
     *
     * @param inContext whether the rest of the work runs in its {@link CallContext}, where its transactions are seen
     */
    record Async(CompletableFuture<?> end, boolean inContext) {
        /** Follows a {@link CompletionStage}. */
        public static Async of(@Nullable Object stage) {
            Object given = requireNonNull(stage, "Guarded or locked work returned null in place of a stage");
            return new Async(Futures.follow((CompletionStage<?>) given, failure -> {}), false);
        }
    }

    /** Follows the record of one key. Its methods must not block or throw. */
    interface KeyWatcher {

        /** What a record is once its attempt has ended. */
        enum Fate {
            KEPT,
            FREED,
            /** It is in doubt, or is there only if a commit whose answer was lost has succeeded. */
            UNKNOWN
        }

        /** The attempt holds the key. A retry of a transaction claims it again. */
        void claimed(RunningAttempt attempt);

        /** The attempt has ended, and no transaction can change the fate any more. It is called once, if there was a claim. */
        void settled(Fate fate);
    }

    /** Does the work for the calls whose keys are new. */
    @Nullable
    Object work(List<Integer> newCalls) throws Throwable;

    default Mode mode() {
        return Mode.BLOCKING;
    }

    /**
     * Returns the reply to a result, or null if it is only known later. It is then stored if {@link AttemptScope#end} gets it.
     *
     * @param committing whether the work's own transaction is about to commit, and the reply with it
     */
    default @Nullable Reply replyToResult(@Nullable Object result, boolean committing) {
        return Reply.NO_RESULT;
    }

    /** Returns the bytes of the reply to any success, if they are known before the work. That can spare the store a write. */
    default byte @Nullable [] foreseenResult() {
        return null;
    }

    default Reply replyToFailure(Throwable failure) {
        return Reply.UNKNOWN_ERROR;
    }

    /** Says whether a result reports a failure, and so is not to be kept. */
    default Policy.Rule ruleFor(@Nullable Object result) {
        return Policy.Rule.NONE;
    }

    /** Finds the result of an earlier attempt. It is asked only under {@link Policy.InDoubt#RECOVER}. */
    default Optional<?> recover(int index) throws Throwable {
        return Optional.empty();
    }

    /** For a policy that resumes: returns what a {@link Background.Resumable} needs in order to make this call again. */
    default List<byte[]> storedArguments() {
        return List.of();
    }

    /** Returns the unfinished operation that this task takes over in place of claiming its key, or null. */
    default Background.@Nullable Resumption resumption() {
        return null;
    }

    /** Returns the exceptions, besides those that the policy keeps, as which a step's stored failure can be thrown again. */
    default List<Class<?>> failureTypes() {
        return List.of();
    }

    /** For work that begins a transaction of its own: returns the advice that does so, and the key is claimed inside it. */
    default MethodTransaction.@Nullable Advice transactionAdvice() {
        return null;
    }

    /** For work that may retry its method or fall back: returns true, and tells {@link RunningAttempt#beginTry} of each try. */
    default boolean reportsTries() {
        return false;
    }

    /** For a caller that acknowledges a message once the call has returned: returns true, and the call waits until its record is done. */
    default boolean awaitsCompletion() {
        return false;
    }

    /** For an adapter whose later calls depend on what becomes of this one's key. */
    default @Nullable KeyWatcher keyWatcher() {
        return null;
    }

    /** For a task that only finds out whether a key has a record: returns false, and metrics and traces leave it out. */
    default boolean isMetered() {
        return true;
    }

    /** Returns whether the work, though it returned, reported one call as not handled. */
    default boolean leftUnhandled(int index) {
        return false;
    }

    /** Returns the call of a batch that a failure names, before which all were handled and after which none, or -1. */
    default int indexOfFailure(Throwable failure) {
        return -1;
    }
}
