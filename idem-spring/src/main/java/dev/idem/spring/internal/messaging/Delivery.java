package dev.idem.spring.internal.messaging;

import dev.idem.IdemException;
import dev.idem.Work;
import java.io.IOException;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.NameMatchMethodPointcutAdvisor;

/**
 * One call of a listener by its container, with one message or a batch. Each broker has a subclass. This class itself
 * stands for a direct call of the listener's method by other code, such as a test, which has no message.
 */
class Delivery {

    private static final ThreadLocal<@Nullable Delivery> CURRENT = new ThreadLocal<>();

    /** The messages that the listener itself sent back. */
    final BitSet sentBack = new BitSet();

    /** The message that keeps a batch from running. */
    int blockedAt;

    /** Whether the message could not be handled yet, and must come again at no cost to its retries. */
    boolean postponed;

    private final List<MethodInvocation> heldBack = new ArrayList<>();
    private volatile boolean holdingBack;

    /** Returns this thread's delivery and removes it, so that a nested call of another listener counts as a direct one. */
    static Delivery take() {
        Delivery delivery = CURRENT.get();
        CURRENT.remove();
        return delivery != null ? delivery : new Delivery();
    }

    final boolean isDirectCall() {
        return getClass() == Delivery.class;
    }

    /** Runs the container's call of its listener. */
    final <E extends Throwable> @Nullable Object runListener(Work<?, E> call) throws E {
        CURRENT.set(this);
        try {
            return call.call();
        } finally {
            CURRENT.remove();
        }
    }

    /** Puts advice around a container's listener, keeping its class, since containers decide by that how to call it. */
    static Object advise(Object listener, MethodInterceptor advice) {
        ProxyFactory proxy = new ProxyFactory(listener);
        proxy.setProxyTargetClass(!(listener instanceof Advised));
        NameMatchMethodPointcutAdvisor advisor = new NameMatchMethodPointcutAdvisor(advice);
        advisor.setMappedName("onMessage");
        proxy.addAdvisor(advisor);
        return proxy.getProxy();
    }

    /** Returns the configured group or queue, which has a key space of its own. */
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

    /** Returns how to give messages an id. */
    String idAdvice() {
        return isDirectCall() ? "call it through a container that was registered at start-up" : "send it with an id";
    }

    Map<String, Object> headers(int index) {
        return Map.of();
    }

    /** Returns whether the listener's thread should go on waiting, or else hand the message back to the container. */
    boolean waitsInPlace(IdemException why, Duration waited) {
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
     * Notes a call on that parameter, and returns whether to hold it back.
     *
     * @param given the messages that the listener was given
     */
    boolean holdsBack(MethodInvocation call, List<Integer> given) {
        return false;
    }

    /** Acknowledges messages that the listener was not given, if it acknowledges by hand. */
    void acknowledge(List<Integer> skipped, boolean all) throws IOException {}

    /** Deals with a call that was held back, after the listener's work has failed. */
    void afterFailure(MethodInvocation call) throws Throwable {}

    /** Notes that the message must come again, and returns what to throw. */
    RuntimeException postpone(IdemException why) {
        postponed = true;
        return why;
    }

    /** Returns what to throw for a message that the container's own error handling is to deal with. */
    RuntimeException handToContainer(IdemException why, boolean deadLetter) {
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

    /** Returns the failure as the container must see it, with the message's place in the whole batch. */
    Throwable failureAt(int index, Throwable failure) {
        return failure;
    }

    /**
     * Puts a proxy around the parameter through which the listener acknowledges. An acknowledgement must wait for the
     * commit, and a message that is sent back must not be recorded as done, or its redelivery would be skipped.
     */
    final void interceptAcknowledgments(Method method, @Nullable Object[] arguments, List<Integer> given) {
        Class<?> type = acknowledgmentType();
        holdingBack = true;
        for (int i = 0; i < arguments.length; i++) {
            Object real = arguments[i];
            if (real != null && method.getParameterTypes()[i] == type) {
                ProxyFactory proxy = new ProxyFactory(real);
                proxy.addAdvice((MethodInterceptor) call -> {
                    if (!holdsBack(call, given) || !holdingBack) {
                        return call.proceed();
                    }
                    heldBack.add(call);
                    return null;
                });
                arguments[i] = proxy.getProxy();
            }
        }
    }

    /** Makes the calls that were held back, now that the outcome is stored. */
    final void sendAcknowledgments(boolean succeeded) throws Throwable {
        holdingBack = false;
        List<MethodInvocation> calls = List.copyOf(heldBack);
        heldBack.clear();
        for (MethodInvocation call : calls) {
            if (succeeded) {
                call.proceed();
            } else {
                afterFailure(call);
            }
        }
    }

    final void dropAcknowledgments() {
        heldBack.clear();
        sentBack.clear();
    }
}
