package dev.idem.spring.internal.messaging;

import static dev.idem.SetupException.Kind.LISTENER_OUTPUT;
import static java.util.Objects.requireNonNull;

import dev.idem.SetupException;
import dev.idem.Work;
import dev.idem.spi.Call;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.messaging.proxy.HeldAcknowledgments;
import dev.idem.spring.internal.method.GuardedMethod;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.support.ResourceHolderSupport;

/**
 * One call of a listener by its container, with one message or a batch. Each broker has a subclass. This class itself
 * stands for a direct call of the listener's method by other code, such as a test, which has no message.
 */
class Delivery {

    private static final Logger LOG = System.getLogger(Delivery.class.getName());

    /** A longer wait is left to {@link ListenerAdapter}, so that the container can stop, and keeps its place in its group. */
    private static final Duration LONGEST_WAIT_IN_ENGINE = Duration.ofMillis(300);

    private static final ThreadLocal<@Nullable Delivery> CURRENT = new ThreadLocal<>();

    /** The messages that the listener itself sent back. */
    final BitSet sentBack = new BitSet();

    /** The message that keeps a batch from running. */
    int blockedAt;

    /** A fault in the listener's set-up that only this message has shown. */
    @Nullable
    SetupException fault;

    /** A failure that the code between the listener and its container was not shown. {@link #runListener} throws it. */
    @Nullable
    RuntimeException hiddenFailure;

    /** Why the message could not be handled yet, if it must come again at no cost to its retries. */
    private @Nullable RuntimeException postponedFor;

    private final Set<Object> containersTransactions =
            SendBarrier.boundTransactions().keySet();

    private final HeldAcknowledgments heldBack = new HeldAcknowledgments(this::holdsBack);

    /** The guarded functions of a Spring Cloud Stream binding, none for an unguarded listener, or null for a guarded one. */
    private @Nullable List<GuardedMethod> functions;

    /** The end of the queue's name if that queue is one partition of a binding's group, or else empty. */
    private String partitionSuffix = "";

    /** Returns this thread's delivery and removes it, so that a nested call of another listener counts as a direct one. */
    static Delivery take(GuardedMethod taker) {
        Delivery delivery = CURRENT.get();
        if (delivery == null || (delivery.functions != null && !delivery.functions.contains(taker))) {
            return new Delivery();
        }
        CURRENT.remove();
        return delivery;
    }

    static Delivery current() {
        return requireNonNull(CURRENT.get());
    }

    /** From now on only these methods may take this delivery. Any other that is called for it counts as called directly. */
    final void reserveFor(List<GuardedMethod> functions, String partitionSuffix) {
        this.functions = functions;
        this.partitionSuffix = partitionSuffix;
    }

    /** Ends a method's turn. A binding's delivery goes on to the next function of a composition, or to the binder's next try. */
    final void passOn() {
        if (functions != null) {
            CURRENT.set(this);
        }
    }

    static Call waitingBriefly(Call call) {
        return call.withPolicy(call.policy().waitingAtMost(LONGEST_WAIT_IN_ENGINE));
    }

    final boolean isDirectCall() {
        return getClass() == Delivery.class;
    }

    /** Runs the container's call of its listener. If the message is postponed, this throws whatever became of the call. */
    final <E extends Throwable> @Nullable Object runListener(Work<?, E> call) throws E {
        CURRENT.set(this);
        hiddenFailure = null;
        try {
            Object result = call.call();
            if (hiddenFailure != null) {
                throw hiddenFailure;
            }
            if (postponedFor == null) {
                return result;
            }
        } catch (Throwable e) {
            if (postponedFor == null) {
                throw e;
            }
        } finally {
            CURRENT.remove();
        }
        throw handBack(postponedFor);
    }

    /** Returns the {@link #group} without its partition, since a repeat may come on another partition. */
    final String keySpace() {
        String group = group();
        return group.endsWith(partitionSuffix) ? group.substring(0, group.length() - partitionSuffix.length()) : group;
    }

    /** Returns the configured group or queue. */
    String group() {
        return "";
    }

    /** Returns whether listeners with the same {@link #group} may be reading different destinations. */
    boolean groupHasManyDestinations() {
        return false;
    }

    /** Returns null if the message has no id. */
    @Nullable
    String id(int index) {
        return null;
    }

    /** Returns a value that is equal for each delivery of a message. It may also be equal for a few other messages. */
    Object identity(int index) {
        return Arrays.asList(group(), id(index));
    }

    /** Returns whether the listener may be given the message again after it has failed. */
    boolean canRunAgain() {
        return true;
    }

    /** Returns the id that storage format 1 gave the message. */
    @Nullable
    String format1Id(int index) {
        return id(index);
    }

    /** Returns the number of a fragment that has the id and the headers of another message, or else null. */
    @Nullable
    String fragment(int index) {
        return null;
    }

    /** Returns how to give messages an id. */
    String idAdvice() {
        return isDirectCall() ? "call it through its container" : "send it with an id";
    }

    Map<String, Object> headers(int index) {
        return Map.of();
    }

    /** Returns whether the listener's thread should go on waiting, or else hand the message back to the container. */
    boolean waitsInPlace(RuntimeException why, Duration waited) {
        return false;
    }

    /** Returns whether the broker has taken the message back during its wait, and so is going to deliver it again. */
    boolean wasTakenBack() {
        return false;
    }

    /**
     * Returns whether to hand a waiting message back as soon as the application begins to close. A container that still
     * runs would deliver it again and again, so that must cost it nothing.
     */
    boolean leavesOnClosing() {
        return false;
    }

    /** Returns the number of messages if the container delivers batches, or else -1. */
    int batchSize() {
        return -1;
    }

    /** Returns the type of parameter through which a listener acknowledges or refuses by hand. */
    @Nullable
    Class<?> acknowledgmentType() {
        return null;
    }

    /**
     * Notes a call through which the listener may acknowledge, and returns whether to hold it back.
     *
     * @param given the messages that the listener was given
     */
    boolean holdsBack(MethodInvocation call, List<Integer> given) {
        return false;
    }

    /** Is done with messages that the listener has handled before. */
    final void skip(GuardedMethod guarded, List<Integer> repeats, boolean all) throws IOException {
        LOG.log(Level.DEBUG, () -> guarded.signature() + " skipped " + repeats.size() + " that it had handled before");
        acknowledge(repeats, all);
    }

    /** Returns whether further messages of a sender's batch are still to come, and share this one's fate at the broker. */
    boolean isFollowedByFragments() {
        return false;
    }

    /** Acknowledges messages that the listener was not given, if it acknowledges by hand. */
    void acknowledge(List<Integer> skipped, boolean all) throws IOException {}

    /** Deals with a call that was held back, after the listener's work has failed. */
    void afterFailure(MethodInvocation call) throws Throwable {}

    /**
     * Notes that the message must come again, and returns what to throw. It is an Error, so that it gets past the listener's
     * own error handler, which might acknowledge the message or answer it.
     */
    final Error postpone(RuntimeException why) {
        postponedFor = why;
        return new Postponed(why);
    }

    final boolean isPostponed() {
        return postponedFor != null;
    }

    /** Returns what the container must be thrown for a postponed message. */
    RuntimeException handBack(RuntimeException why) {
        return why;
    }

    /** Notes a fault in the listener's set-up, and returns it to be thrown. */
    final SetupException refuse(SetupException found) {
        fault = found;
        return found;
    }

    /** Returns whether the parameter of the {@link #acknowledgmentType} sends in a transaction. */
    boolean sendsInTransaction(Object parameter) {
        return false;
    }

    final boolean wasBoundByContainer(Object resourceKey) {
        return containersTransactions.contains(resourceKey);
    }

    /** Returns a holder like this one of a transaction, but with the barrier before its sender. Null if it is another broker's. */
    @Nullable
    ResourceHolderSupport standIn(ResourceHolderSupport holder, SendBarrier barrier) {
        return null;
    }

    /**
     * Returns what to throw for a message that the container's own error handling is to deal with.
     *
     * @param deadLetter whether the message must leave its queue. Requeued until its record expired, it would run again.
     */
    RuntimeException handToContainer(RuntimeException why, boolean deadLetter) {
        return why;
    }

    /** Returns whether the container can be told which message of a batch failed. */
    boolean namesFailures() {
        return false;
    }

    /** Returns the message that a batch listener's failure names, or -1. */
    int failedAt(Throwable failure, List<Integer> given) {
        return -1;
    }

    /** Notes where a batch listener has failed, if it says so, so that the messages before that one need not come again. */
    void blockAtFailure(Throwable failure) {}

    /** Returns the failure as the container must see it, with the message's place in the whole batch. */
    Throwable failureAt(int index, Throwable failure) {
        return failure;
    }

    /** Calls the guarded method with these of the messages, and watches what it sends and acknowledges. */
    final @Nullable Object runMethod(
            GuardedMethod guarded, MethodCall method, @Nullable Object[] arguments, List<Integer> messages)
            throws Throwable {
        if (isDirectCall()) {
            return method.proceed(arguments, null);
        }
        heldBack.start(messages);
        SendBarrier barrier = new SendBarrier(
                () -> refuse(
                        guarded.refuse(
                                LISTENER_OUTPUT,
                                "it sends in a broker's transaction. If that failed to commit, the redelivery would be skipped and the output lost.",
                                "Return the output as the listener's reply, which is stored and sent again. Or send it outside that transaction.")));
        for (int i = 0; i < arguments.length; i++) {
            Object real = arguments[i];
            if (real != null && guarded.method().getParameterTypes()[i] == acknowledgmentType()) {
                arguments[i] = interceptAcknowledgments(sendsInTransaction(real) ? barrier.before(real) : real);
            }
        }
        Object result;
        try {
            result = barrier.around(this, () -> method.proceed(arguments, null));
        } catch (Throwable thrown) {
            throw fault != null ? fault : thrown;
        }
        // The method may have caught the refusal of a send.
        if (fault != null) {
            throw fault;
        }
        return result;
    }

    /**
     * Puts a proxy around the object through which the listener acknowledges. An acknowledgement must wait for the commit,
     * and a message that is sent back must not be recorded as done, or its redelivery would be skipped.
     */
    final Object interceptAcknowledgments(Object real) {
        return heldBack.intercept(real);
    }

    /** Makes the calls that were held back, now that the outcome is stored. */
    final void sendAcknowledgments(boolean succeeded) throws Throwable {
        for (MethodInvocation call : heldBack.stop()) {
            if (succeeded) {
                call.proceed();
            } else {
                afterFailure(call);
            }
        }
    }

    final void dropAcknowledgments() {
        heldBack.stop();
        sentBack.clear();
    }

    private static final class Postponed extends Error {
        private static final long serialVersionUID = 1L;

        Postponed(RuntimeException why) {
            super("The message cannot be handled yet", why, false, false);
        }
    }
}
