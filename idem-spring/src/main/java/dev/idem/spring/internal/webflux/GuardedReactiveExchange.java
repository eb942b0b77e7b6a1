package dev.idem.spring.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.engine.Engine;
import dev.idem.internal.attempt.Pending;
import dev.idem.internal.attempt.Task;
import dev.idem.spring.internal.aop.AsyncReturnKind;
import dev.idem.spring.internal.aop.CallScope;
import dev.idem.spring.internal.aop.GuardedMethod;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.aop.MethodTask;
import dev.idem.spring.internal.aop.ResponseReady;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.http.EarlyRenderer;
import dev.idem.spring.internal.http.RequestAttempt;
import dev.idem.spring.internal.reactor.MonoSubscription;
import dev.idem.spring.internal.reactor.Monos;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.core.annotation.AnnotatedMethod;
import org.springframework.validation.annotation.ValidationAnnotationUtils;
import org.springframework.web.bind.annotation.RequestBody;
import reactor.core.publisher.Mono;
import reactor.util.context.ContextView;

/** One request to a handler that is guarded or locked, as its advice sees it. */
final class GuardedReactiveExchange {
    private static final ThreadLocal<@Nullable GuardedReactiveExchange> CURRENT = new ThreadLocal<>();

    final GuardedMethod guarded;

    /** Completes with a replay's signal or a refusal, which must pass the application's exception handlers by. */
    final CompletableFuture<Throwable> shortCut = new CompletableFuture<>();

    private final Engine engine;
    private final ReactiveView view;

    /** Null if the request is not guarded. */
    private final @Nullable Guarding guarding;

    private boolean running;

    /** What only a guarded request has. */
    record Guarding(RequestAttempt attempt, BufferedRequest request, ReactiveEarlyRenderer renderer) {}

    GuardedReactiveExchange(Engine engine, GuardedMethod guarded, ReactiveView view, @Nullable Guarding guarding) {
        this.engine = engine;
        this.guarded = guarded;
        this.view = view;
        this.guarding = guarding;
    }

    /** Returns the exchange whose own call of the handler this thread is making, or null. */
    static @Nullable GuardedReactiveExchange awaiting(GuardedMethod guarded) {
        GuardedReactiveExchange guardedExchange = CURRENT.get();
        return guardedExchange != null && !guardedExchange.running && guardedExchange.guarded.equals(guarded)
                ? guardedExchange
                : null;
    }

    /** Calls a handler that returns no Mono. */
    void serve(Runnable call, ContextView context) {
        if (guarding != null) {
            guarding.renderer.renderIn(context);
        }
        CURRENT.set(this);
        try {
            Callers.within(view, null, () -> {
                call.run();
                return null;
            });
        } finally {
            CURRENT.remove();
        }
    }

    /** Runs an action on a thread that may block. */
    Mono<Void> offload(Runnable action) {
        return Monos.offload(this::execute, () -> {
            action.run();
            return null;
        });
    }

    /** The advice of a handler that returns no Mono. */
    @Nullable
    Object advise(MethodInvocation invocation) throws Throwable {
        Guarding keyed = findKey(invocation);
        running = true;
        try {
            if (keyed == null) {
                return MethodCall.unguarded(invocation);
            }

            EarlyRenderer renderer =
                    CallScope.resultIsFinal(invocation, keyed.renderer.controller()) ? keyed.renderer : null;
            return keyed.attempt.guard(invocation, method -> run(keyed, new MethodTask(method), renderer));
        } finally {
            running = false;
        }
    }

    /** The advice of a handler that returns a Mono, for one subscription. */
    CompletableFuture<?> advise(MonoSubscription subscription, MethodInvocation invocation) throws Throwable {
        Guarding keyed = findKey(invocation);
        MonoSubscription inside = subscription.without(GuardedReactiveExchange.class);
        return keyed == null
                ? inside.subscribe(MethodCall.unguarded(invocation))
                : (CompletableFuture<?>) requireNonNull(
                        keyed.attempt.guard(invocation, method -> run(keyed, new MethodTask(method, inside), null)));
    }

    /** Sees to an attempt that the request has left behind, as it does when advice further out times it out. */
    void leave() {
        if (guarding != null) {
            guarding.attempt.leaveRequest();
            if (guarding.attempt.isOpen()) {
                execute(guarding.attempt::letGo);
            }
        }
    }

    /** Returns true, and ends the request, if the failure says that the handler is not to run. */
    boolean cutShortBy(Throwable thrown) {
        boolean refused = thrown instanceof IdemException && (guarding == null || !guarding.attempt.isOpen());
        return (refused || thrown instanceof ResponseReady) && shortCut.complete(thrown);
    }

    /** Returns null if the request runs unguarded. */
    private @Nullable Guarding findKey(MethodInvocation invocation) {
        if (guarding == null) {
            return null;
        }
        validate(invocation.getArguments());
        return guarding.attempt.findKey(view, invocation, guarding.request::digest) ? guarding : null;
    }

    /** Spring decodes and validates a Mono only when the handler subscribes, by when a bad one has spent its key. */
    private void validate(@Nullable Object[] arguments) {
        for (int i = 0; i < arguments.length; i++) {
            if (arguments[i] instanceof Mono<?> input
                    && Stream.of(new AnnotatedMethod(guarded.method())
                                    .getMethodParameters()[i].getParameterAnnotations())
                            .anyMatch(each -> each instanceof RequestBody
                                    || ValidationAnnotationUtils.determineValidationHints(each) != null)) {
                arguments[i] = Mono.justOrEmpty(input.block());
            }
        }
    }

    /** Returns the handler's result, or a future of it if the handler returns a stage or a Mono. */
    private @Nullable Object run(Guarding keyed, Task<Throwable> task, @Nullable EarlyRenderer renderer)
            throws Throwable {
        RequestAttempt attempt = keyed.attempt;
        Object first = attempt.run(task, renderer);
        return attempt.spec().asyncKind() == AsyncReturnKind.NONE ? first : futureOf(attempt, first);
    }

    private CompletableFuture<?> futureOf(RequestAttempt attempt, @Nullable Object first) {
        CompletableFuture<?> outcome = first instanceof Pending pending
                ? pending.then(attempt::resume, this::execute)
                : CompletableFuture.completedFuture(first);
        return attempt.spec().shownLater(outcome);
    }

    private void execute(Runnable action) {
        if (Engine.ownsThisThread()) {
            action.run();
        } else {
            engine.workers().execute(action);
        }
    }
}
