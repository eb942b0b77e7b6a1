package dev.idem.spring.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.spi.Engine;
import dev.idem.spi.Outcome;
import dev.idem.spring.internal.aop.CallScope;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.aop.ResponseReady;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.http.EarlyRenderer;
import dev.idem.spring.internal.http.RequestAttempt;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardedMethod;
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

/**
 * One request to a handler that is guarded or locked, as its advice sees it.
 *
 * <p>Design note. The request starts on an event loop, its advice runs on one of the engine's threads, and a timeout or a
 * cancellation can end it from a third. The advice of a Mono finds this object in the subscriber's context, and any other
 * advice finds it on its thread. Only the advice's thread touches {@code running}. The attempt may be ended from any thread.
 */
final class GuardedReactiveExchange {
    private static final ThreadLocal<@Nullable GuardedReactiveExchange> CURRENT = new ThreadLocal<>();

    final GuardedMethod guarded;

    /** Completes with a {@link ResponseReady} or a refusal, which must not go through the application's exception handlers. */
    final CompletableFuture<Throwable> earlyAnswer = new CompletableFuture<>();

    private final Engine engine;
    private final IncomingReactiveRequest incoming;

    /** Null if the request is not guarded. */
    private final @Nullable GuardedRequest guardedRequest;

    private boolean running;

    /** What only a guarded request has. A handler function has no renderer. */
    record GuardedRequest(
            RequestAttempt attempt,
            BufferedRequest request,
            @Nullable ReactiveEarlyRenderer renderer) {}

    GuardedReactiveExchange(
            Engine engine,
            GuardedMethod guarded,
            IncomingReactiveRequest incoming,
            @Nullable GuardedRequest guardedRequest) {
        this.engine = engine;
        this.guarded = guarded;
        this.incoming = incoming;
        this.guardedRequest = guardedRequest;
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
        if (guardedRequest != null) {
            requireNonNull(guardedRequest.renderer).renderIn(context);
        }
        CURRENT.set(this);
        try {
            Callers.withinRequest(incoming, () -> {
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
        GuardedRequest keyed = findKey(invocation);
        running = true;
        try {
            if (keyed == null) {
                return MethodCall.unguarded(invocation);
            }

            EarlyRenderer renderer = CallScope.resultIsFinal(
                            invocation, requireNonNull(keyed.renderer).controller())
                    ? keyed.renderer
                    : null;
            return keyed.attempt.guard(invocation, method -> run(keyed.attempt, method, null, renderer));
        } finally {
            running = false;
        }
    }

    /** The advice of a handler that returns a Mono, for one subscription. */
    CompletableFuture<?> advise(MonoSubscription subscription, MethodInvocation invocation) throws Throwable {
        GuardedRequest keyed = findKey(invocation);
        MonoSubscription inside = subscription.without(GuardedReactiveExchange.class);
        return keyed == null
                ? inside.subscribe(MethodCall.unguarded(invocation))
                : (CompletableFuture<?>) requireNonNull(
                        keyed.attempt.guard(invocation, method -> run(keyed.attempt, method, inside, null)));
    }

    /** Ends an attempt that has outlived its request, as when advice further out has timed the call out. */
    void leave() {
        if (guardedRequest != null && guardedRequest.attempt.isOpen()) {
            execute(guardedRequest.attempt::endWithoutResponse);
        } else if (guardedRequest != null) {
            // No store is called. This only makes sure that a try that is running, or has yet to begin, ends its
            // attempt.
            guardedRequest.attempt.endWithoutResponse();
        }
    }

    /** Returns true, and ends the request, if the failure says that the handler is not to run. */
    boolean answerEarlyWith(Throwable thrown) {
        boolean refused =
                thrown instanceof IdemException && (guardedRequest == null || !guardedRequest.attempt.isOpen());
        return (refused || thrown instanceof ResponseReady) && earlyAnswer.complete(thrown);
    }

    /** Returns null if the request runs unguarded. */
    private @Nullable GuardedRequest findKey(MethodInvocation invocation) {
        if (guardedRequest == null) {
            return null;
        }
        validate(invocation.getArguments());
        return guardedRequest.attempt.findKey(incoming, invocation, guardedRequest.request::digests)
                ? guardedRequest
                : null;
    }

    /**
     * Spring validates a Mono argument only when the handler subscribes. That is done here first, so that a bad one
     * spends no key.
     */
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
    private @Nullable Object run(
            RequestAttempt attempt,
            MethodCall method,
            @Nullable MonoSubscription subscription,
            @Nullable EarlyRenderer renderer)
            throws Throwable {
        Object first = attempt.run(method, () -> method.proceed(method.arguments(), subscription), renderer);
        return attempt.spec().asyncKind() == AsyncReturnKind.NONE ? first : futureOf(attempt, first);
    }

    private CompletableFuture<?> futureOf(RequestAttempt attempt, @Nullable Object first) {
        return attempt.spec()
                .futureForCaller(
                        first instanceof Outcome.Pending pending
                                ? pending.result(this::execute)
                                : CompletableFuture.completedFuture(first));
    }

    private void execute(Runnable action) {
        if (engine.ownsCurrentThread()) {
            action.run();
        } else {
            engine.workers().execute(action);
        }
    }
}
