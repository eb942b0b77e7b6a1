package dev.idem.spring.internal.messaging;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.internal.support.Backoff;
import dev.idem.internal.support.LogRateLimiter;
import dev.idem.spring.internal.aop.CallScope;
import dev.idem.spring.internal.aop.MethodAdapter;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.method.ReturnTypes;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.context.ApplicationListener;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.event.ContextClosedEvent;

/** Guards message listeners, and makes a message that cannot be handled yet wait where an error would lose it. */
public final class ListenerAdapter implements MethodAdapter, SmartLifecycle, ApplicationListener<ContextClosedEvent> {

    private static final Logger LOG = System.getLogger(ListenerAdapter.class.getName());
    private static final String DELIVERY = Delivery.class.getName();

    private static final Backoff PAUSES = new Backoff(Duration.ofMillis(10), Duration.ofSeconds(1));

    private final ListableBeanFactory beans;
    private final boolean deadLetterInDoubt;
    private final Set<Broker> brokers = ConcurrentHashMap.newKeySet();
    private final Set<Object> hooked = Collections.newSetFromMap(new IdentityHashMap<>());
    private final LogRateLimiter warnings = new LogRateLimiter(Duration.ofSeconds(30));
    private volatile boolean running;
    private volatile boolean closing;

    public ListenerAdapter(ListableBeanFactory beans, boolean deadLetterInDoubt) {
        this.beans = beans;
        this.deadLetterInDoubt = deadLetterInDoubt;
    }

    public static boolean isListener(GuardedMethod guarded) {
        return Broker.of(guarded) != null;
    }

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        if (!isListener(spec.guarded())) {
            return null;
        }
        ListenerGuard guard = new ListenerGuard(spec);
        return invocation -> guard.invoke((ProxyMethodInvocation) invocation, (Delivery)
                requireNonNull(((ProxyMethodInvocation) invocation).getUserAttribute(DELIVERY)));
    }

    @Override
    public MethodInterceptor around(GuardedMethod guarded, MethodInterceptor advice) {
        Broker broker = Broker.of(guarded);
        if (broker == null) {
            return advice;
        }
        ReturnTypes.requireFinished(guarded, guarded.returnType());
        brokers.add(broker);
        return invocation -> {
            ProxyMethodInvocation call = (ProxyMethodInvocation) invocation;
            // Retry advice further out comes here again with the same delivery.
            Delivery delivery = call.getUserAttribute(DELIVERY) instanceof Delivery known ? known : Delivery.take();
            call.setUserAttribute(DELIVERY, delivery);
            return delivery.isDirectCall() ? advice.invoke(call) : deliver(guarded, advice, call, delivery);
        };
    }

    /** This starts before every listener container. */
    @Override
    public int getPhase() {
        return 2;
    }

    @Override
    public void start() {
        brokers.forEach(broker -> broker.hook(beans, hooked::add));
        running = true;
    }

    @Override
    public void stop() {
        running = false;
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    /** This comes before any container is stopped, and so before one waits for its listeners. */
    @Override
    public void onApplicationEvent(ContextClosedEvent event) {
        closing |= event.getApplicationContext().getAutowireCapableBeanFactory().equals(beans);
    }

    private @Nullable Object deliver(
            GuardedMethod guarded, MethodInterceptor advice, ProxyMethodInvocation call, Delivery delivery)
            throws Throwable {
        long start = System.nanoTime();
        for (int pauses = 0; ; pauses++) {
            try {
                Object result = advice.invoke(call.invocableClone());
                CallScope.endAttempt(call);
                delivery.sendAcknowledgments(true);
                return result;
            } catch (IdemException refusal) {
                CallScope.endAttempt(call);
                delivery.dropAcknowledgments();
                boolean doubt = refusal instanceof IdemException.OutcomeUnknown;
                if (doubt ? deadLetterInDoubt : refusal.retryAfter().isEmpty()) {
                    throw delivery.handToContainer(refusal, deadLetterInDoubt);
                }
                log(guarded, refusal);
                if ((closing && delivery.leavesOnClosing())
                        || !delivery.waitsInPlace(refusal, Duration.ofNanos(System.nanoTime() - start))
                        || !sleep(PAUSES.pause(pauses))) {
                    throw delivery.postpone(refusal);
                }
            } catch (Throwable failure) {
                delivery.sendAcknowledgments(false);
                throw failure;
            }
        }
    }

    private void log(GuardedMethod guarded, IdemException refusal) {
        boolean serious =
                refusal instanceof IdemException.StoreUnavailable || refusal instanceof IdemException.OutcomeUnknown;
        LOG.log(
                serious && warnings.tryAcquire() ? Level.WARNING : Level.DEBUG,
                () -> "A message for " + guarded.signature() + " waits: " + refusal.getMessage());
    }

    static boolean sleep(Duration pause) {
        try {
            Thread.sleep(pause.toMillis());
            return true;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }
}
