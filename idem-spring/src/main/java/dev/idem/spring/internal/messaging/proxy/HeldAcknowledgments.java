package dev.idem.spring.internal.messaging.proxy;

import java.util.ArrayList;
import java.util.List;
import java.util.function.BiPredicate;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;

/**
 * Keeps a listener's acknowledgements from its broker until the outcome of its work is stored. It is thread safe, since a
 * listener may acknowledge on any thread.
 */
public final class HeldAcknowledgments {

    private final BiPredicate<MethodInvocation, List<Integer>> holdsBack;
    private final List<MethodInvocation> calls = new ArrayList<>();

    /** The messages that the listener was given, or null while acknowledgements are not held back. */
    private @Nullable List<Integer> given;

    /** @param holdsBack tells whether to hold back a call of a listener that was given these messages */
    public HeldAcknowledgments(BiPredicate<MethodInvocation, List<Integer>> holdsBack) {
        this.holdsBack = holdsBack;
    }

    /** Returns a proxy of the object through which the listener acknowledges. */
    public Object intercept(Object real) {
        ProxyFactory proxy = new ProxyFactory(real);
        proxy.addAdvice((MethodInterceptor) call -> holdBack(call) ? null : call.proceed());
        return proxy.getProxy();
    }

    /** Starts holding back, for a listener that is given these messages. */
    public synchronized void start(List<Integer> messages) {
        given = messages;
    }

    /** Lets later calls through, and returns those that were held back. */
    public synchronized List<MethodInvocation> stop() {
        List<MethodInvocation> held = List.copyOf(calls);
        calls.clear();
        given = null;
        return held;
    }

    private synchronized boolean holdBack(MethodInvocation call) {
        return given != null && holdsBack.test(call, given) && calls.add(call);
    }
}
