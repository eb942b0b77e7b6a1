package dev.idem.spring.internal.messaging;

import static dev.idem.SetupException.Kind.LISTENER_BATCH;
import static dev.idem.SetupException.Kind.LISTENER_CONTAINER;
import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.spi.Call;
import dev.idem.spi.Engine;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.aop.CallScope;
import dev.idem.spring.internal.aop.MethodAdapter;
import dev.idem.spring.internal.aop.ServiceRunner;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.method.ReturnTypes;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.framework.Advised;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.context.ApplicationListener;
import org.springframework.context.Lifecycle;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.event.ContextClosedEvent;
import org.springframework.util.ClassUtils;

/** Guards message listeners, and makes a message that cannot be handled yet wait where an error would lose it. */
public final class ListenerAdapter implements MethodAdapter, SmartLifecycle, ApplicationListener<ContextClosedEvent> {

    private static final Logger LOG = System.getLogger(ListenerAdapter.class.getName());
    private static final String DELIVERY = Delivery.class.getName();

    private final ListableBeanFactory beans;
    private final boolean deadLetterInDoubt;
    private final MessageWaits waits;
    private final Predicate<GuardedMethod> boundByStream;
    private final Set<GuardedMethod> streamFunctions = ConcurrentHashMap.newKeySet();
    private final Map<GuardedMethod, ListenerGuard> guards = new ConcurrentHashMap<>();
    private final Queue<Supplier<@Nullable ListenerContainer>> unhooked = new ConcurrentLinkedQueue<>();

    /** The methods that a container calls though they have no listener annotation. They keep the keys of services. */
    private final Map<GuardedMethod, Broker> services = new ConcurrentHashMap<>();

    private final Map<GuardedMethod, Replies> repliesOfServices = new ConcurrentHashMap<>();

    /** The listeners with a fault that only a message has shown. Their messages wait until the application is mended. */
    private final Map<GuardedMethod, SetupException> halted = new ConcurrentHashMap<>();

    private volatile boolean hasServices;
    private volatile boolean running;

    /**
     * Makes the adapter, which a post-processor may need before the engine can be made.
     *
     * @param boundByStream says whether Spring Cloud Stream calls a method as a function of a binding
     */
    public ListenerAdapter(
            ListableBeanFactory beans,
            Supplier<Engine> engine,
            boolean deadLetterInDoubt,
            Predicate<GuardedMethod> boundByStream) {
        this.waits = new MessageWaits(deadLetterInDoubt, refusal -> engine.get().wouldRefuseAgain(refusal));
        this.boundByStream = boundByStream;
        this.beans = beans;
        this.deadLetterInDoubt = deadLetterInDoubt;
    }

    /** Returns whether a method whose advice has been built is guarded as a listener. */
    public boolean isListener(GuardedMethod guarded) {
        return Broker.of(guarded) != null || streamFunctions.contains(guarded);
    }

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        Broker broker = Broker.of(spec.guarded());
        if (broker == null && !noteIfStreamFunction(spec.guarded())) {
            return null;
        }
        ListenerGuard guard = new ListenerGuard(spec, new Replies(spec, broker, deadLetterInDoubt), broker == null);
        guards.put(spec.guarded(), guard);
        return invocation -> guard.invoke((ProxyMethodInvocation) invocation, (Delivery)
                requireNonNull(((ProxyMethodInvocation) invocation).getUserAttribute(DELIVERY)));
    }

    @Override
    public MethodInterceptor around(GuardedMethod guarded, MethodInterceptor advice) {
        Broker broker = Broker.of(guarded);
        if (broker == null && !noteIfStreamFunction(guarded)) {
            Broker.requireNoCallback(guarded);
            if (!guarded.isRequestHandler()) {
                hasServices = true;
            }
            return invocation -> services.containsKey(guarded)
                    ? receive(guarded, advice, (ProxyMethodInvocation) invocation)
                    : advice.invoke(invocation);
        }
        requireDoneOnReturn(guarded);
        if (broker != null) {
            requireWatchedRegistries(broker, guarded);
        }
        return invocation -> receive(guarded, advice, (ProxyMethodInvocation) invocation);
    }

    /**
     * Hooks a container as late as can be, since the application may still change its listener, error handling or advice.
     *
     * @param container gives null if Idem cannot tell what the container calls
     */
    void add(Supplier<@Nullable ListenerContainer> container, boolean startsAtOnce) {
        if (running || startsAtOnce) {
            hook(container.get());
        } else {
            unhooked.add(container);
        }
    }

    MessageWaits waits() {
        return waits;
    }

    /** Returns whether the application has a guarded or locked method that any other code may call. */
    boolean hasServices() {
        return hasServices;
    }

    /** Hooks the container of a binding of Spring Cloud Stream, which has not started. */
    void hookBinding(ListenerContainer found) {
        boolean batches = found.broker().hook(found, beans, waits);
        for (GuardedMethod guarded : found.methods()) {
            ListenerGuard guard = guards.get(guarded);
            if (batches && guard != null) {
                guard.requireFitForBatches();
                if (guard.needsMessages()) {
                    throw guarded.refuse(
                            LISTENER_BATCH,
                            "it receives batches, and the binder drops messages that it cannot"
                                    + " convert, so ids and headers may not match the elements.",
                            "Write its key and its tenant over #item alone.");
                }
            }
        }
    }

    /** This starts before every listener container. */
    @Override
    public int getPhase() {
        return 2;
    }

    @Override
    public void start() {
        running = true;
        while (!unhooked.isEmpty()) {
            hook(unhooked.remove().get());
        }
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
        if (event.getApplicationContext().getAutowireCapableBeanFactory().equals(beans)) {
            waits.noteClosing();
        }
    }

    private void hook(@Nullable ListenerContainer found) {
        if (found == null) {
            return;
        }
        boolean started = found.container() instanceof Lifecycle container && container.isRunning();
        if (found.methods().isEmpty() && (started || !found.broker().canHookUnguarded(found.container()))) {
            // An unguarded listener may never call anything that is guarded, so it must not stop the start-up.
            return;
        }
        // This comes first, since a container of the wrong type has to be replaced whenever it starts.
        boolean batches = found.broker().hook(found, beans, waits);
        if (started) {
            throw found.refuse(
                    LISTENER_CONTAINER,
                    "its container was started before Idem could attach to it.",
                    "Let Spring start the container, in a phase after " + getPhase() + " as by default.");
        }
        for (GuardedMethod guarded : found.methods()) {
            ListenerGuard guard = guards.get(guarded);
            if (!isListener(guarded)) {
                addService(guarded, found.broker(), batches);
            } else if (batches && guard != null) {
                guard.requireFitForBatches();
            }
        }
    }

    private void addService(GuardedMethod guarded, Broker broker, boolean batches) {
        requireDoneOnReturn(guarded);
        if (batches && isIdempotent(guarded)) {
            throw guarded.refuse(
                    LISTENER_BATCH,
                    "it receives batches, and one key for a whole batch would"
                            + " skip new messages along with an old one.",
                    "Declare it with " + broker.annotation() + ", and write its key over #item.");
        }
        services.put(guarded, broker);
    }

    private boolean noteIfStreamFunction(GuardedMethod guarded) {
        if (boundByStream.test(guarded)) {
            streamFunctions.add(guarded);
        }
        return streamFunctions.contains(guarded);
    }

    private static void requireDoneOnReturn(GuardedMethod guarded) {
        ReturnTypes.requireFinished(guarded, guarded.returnType());
        if (guarded.hasOnMethodOrClass("org.springframework.scheduling.annotation.Async")) {
            throw guarded.refuse(
                    LISTENER_CONTAINER,
                    "it is @Async, so the container acknowledges each message before the"
                            + " method runs, and a message that must wait would be lost.",
                    "Remove @Async, and raise the container's concurrency.");
        }
    }

    private static boolean isIdempotent(GuardedMethod guarded) {
        return guarded.find(Idempotent.class) != null;
    }

    private void requireWatchedRegistries(Broker broker, GuardedMethod guarded) {
        if (broker == Broker.ROCKETMQ) {
            return;
        }
        Class<?> type =
                ClassUtils.resolveClassName(broker.registry, guarded.type().getClassLoader());
        beans.getBeansOfType(type, false, false).forEach((name, registry) -> {
            if (!(registry instanceof Advised)) {
                throw guarded.refuse(
                        LISTENER_CONTAINER,
                        "the bean '" + name + "' was created too early for Idem to see its containers.",
                        "Let Spring create that bean after the BeanPostProcessors. If"
                                + " one of them needs it, inject it with @Lazy.");
            }
        });
    }

    private @Nullable Object receive(GuardedMethod guarded, MethodInterceptor advice, ProxyMethodInvocation call)
            throws Throwable {
        // Retry advice further out comes here again with the same delivery.
        Delivery delivery = call.getUserAttribute(DELIVERY) instanceof Delivery known ? known : Delivery.take(guarded);
        call.setUserAttribute(DELIVERY, delivery);
        if (delivery.isDirectCall()) {
            return advice.invoke(call);
        }
        Broker broker = services.get(guarded);
        if (broker != null) {
            call.setUserAttribute(ServiceRunner.ATTRIBUTE, serviceRunner(broker, delivery));
        }
        try {
            return deliver(guarded, advice, call, delivery);
        } finally {
            delivery.passOn();
        }
    }

    private ServiceRunner serviceRunner(Broker broker, Delivery delivery) {
        return (spec, invocation, call, innerCaller) -> {
            Replies replies = repliesOfServices.computeIfAbsent(
                    spec.guarded(), unused -> new Replies(spec, broker, deadLetterInDoubt));
            // The first reply may not have been sent, so a repeat gets it even where a direct call would be rejected.
            Call delivered = Delivery.waitingBriefly(replies.areSent() ? spec.replaying(call) : call);
            return new SingleCall(replies, delivery).run(spec, invocation, delivered, innerCaller);
        };
    }

    private @Nullable Object deliver(
            GuardedMethod guarded, MethodInterceptor advice, ProxyMethodInvocation call, Delivery delivery)
            throws Throwable {
        long start = System.nanoTime();
        for (int pauses = 0; ; pauses++) {
            RuntimeException why = halted.get(guarded);
            if (why == null) {
                try {
                    Object result = advice.invoke(call.invocableClone());
                    if (delivery.fault != null) {
                        // A fallback has hidden it.
                        throw delivery.fault;
                    }
                    CallScope.endAttempt(call);
                    delivery.sendAcknowledgments(true);
                    return result;
                } catch (Throwable failure) {
                    why = reasonToWait(guarded, call, delivery, failure);
                }
            }
            // With a lock alone, nothing would keep the redelivery from running too.
            if (!waits.pause(guarded.signature(), delivery, why, start, pauses)
                    || (delivery.wasTakenBack() && !isIdempotent(guarded))) {
                throw delivery.postpone(why);
            }
        }
    }

    /** Throws if the failure is the container's to deal with. */
    private RuntimeException reasonToWait(
            GuardedMethod guarded, ProxyMethodInvocation call, Delivery delivery, Throwable failure) throws Throwable {
        SetupException fault = delivery.fault;
        if (fault == null && !(failure instanceof IdemException)) {
            delivery.sendAcknowledgments(false);
            throw failure;
        }
        CallScope.endAttempt(call);
        delivery.dropAcknowledgments();
        if (fault != null) {
            if (halted.putIfAbsent(guarded, fault) == null) {
                LOG.log(Level.ERROR, "A listener is halted, and its messages wait. " + fault.getMessage(), fault);
            }
            return fault;
        }
        IdemException refusal = (IdemException) failure;
        if (!waits.mustWaitFor(refusal)) {
            throw delivery.handToContainer(refusal, refusal instanceof IdemException.OutcomeUnknown);
        }
        return refusal;
    }
}
