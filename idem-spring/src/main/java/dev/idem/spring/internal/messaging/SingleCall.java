package dev.idem.spring.internal.messaging;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Reply;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.aop.MethodTask;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.store.TransactionalStore;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.Arrays;
import java.util.List;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/** One delivery of one message, to a listener or to a guarded service that its container calls. */
final class SingleCall {

    private static final Logger LOG = System.getLogger(SingleCall.class.getName());

    /** Is stored for a failure in {@code keepOn}, so that a repeat knows that it owes no reply. No result has this tag. */
    private static final byte[] FINAL_FAILURE = {'F'};

    private final Replies replies;
    private final Delivery delivery;

    /** Advice such as a time limiter may run the method on another thread. */
    private volatile boolean ran;

    SingleCall(Replies replies, Delivery delivery) {
        this.replies = replies;
        this.delivery = delivery;
    }

    /** The arguments are those of {@link MethodCall#guard}. */
    @Nullable
    Object run(GuardSpec spec, MethodInvocation invocation, Call call, @Nullable Caller innerCaller) throws Throwable {
        Object reply = null;
        try {
            reply = MethodCall.guard(spec, invocation, call, innerCaller, method -> {
                MethodTask task = new OneMessage(spec, method, call);
                Outcome outcome = method.runInScope(List.of(call), task);
                boolean failedBefore =
                        outcome instanceof Outcome.Replayed replay && Arrays.equals(replay.stored(), FINAL_FAILURE);
                return failedBefore ? null : task.resultOf(outcome);
            });
        } catch (IdemException.Duplicate e) {
            if (ran) {
                throw e;
            }
            if (replies.areSent() && delivery.isFollowedByFragments()) {
                LOG.log(
                        Level.ERROR,
                        "A fragment is skipped, since its failure would lose the rest of its batch",
                        replies.missing(e));
            } else if (replies.areSent()) {
                throw delivery.handToContainer(replies.missing(e), true);
            }
        }
        if (!ran) {
            delivery.skip(spec.guarded(), List.of(0), true);
        }
        return reply;
    }

    private final class OneMessage extends MethodTask {

        private final GuardSpec spec;
        private final MethodCall method;
        private final Call call;

        OneMessage(GuardSpec spec, MethodCall method, Call call) {
            super(method, call, null);
            this.spec = spec;
            this.method = method;
            this.call = call;
        }

        @Override
        public @Nullable Object work(List<Integer> newCalls) throws Throwable {
            ran = true;
            Object reply = delivery.runMethod(
                    spec.guarded(), method, method.arguments().clone(), newCalls);
            SetupException fault = delivery.isDirectCall() || leftUnhandled(0) ? null : replies.reasonToUndo(reply);
            // A reply that frees the key need not be stored, since a redelivery runs.
            if (fault != null && ruleFor(reply) != Policy.Rule.FREE) {
                // The exception alone would not undo the work under noRollbackFor.
                ((TransactionalStore) spec.engine().storeOf(Call.Kind.MESSAGE)).forbidCommit(fault);
                throw delivery.refuse(fault);
            }
            return reply;
        }

        @Override
        public boolean awaitsCompletion() {
            return true;
        }

        @Override
        public @Nullable Reply replyToResult(@Nullable Object result, boolean committing) {
            return super.replyToResult(
                    result == null || !replies.areSent() ? result : Replies.asSent(result), committing);
        }

        @Override
        public Reply replyToFailure(Throwable failure) {
            return replies.areSent() && call.policy().ruleFor(failure) == Policy.Rule.KEEP
                    ? new Reply(Reply.Kind.ERROR, FINAL_FAILURE)
                    : Reply.UNKNOWN_ERROR;
        }

        @Override
        public boolean leftUnhandled(int index) {
            return delivery.sentBack.get(0);
        }
    }
}
