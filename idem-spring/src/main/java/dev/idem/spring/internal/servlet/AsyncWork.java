package dev.idem.spring.internal.servlet;

import static java.util.Objects.requireNonNull;

import dev.idem.internal.support.Futures;
import dev.idem.spi.CallContext;
import dev.idem.spi.Outcome;
import dev.idem.spi.RunningAttempt;
import dev.idem.spi.Task;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.http.RequestAttempt;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.reactor.MonoSubscription;
import dev.idem.spring.internal.reactor.Monos;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.springframework.web.context.request.NativeWebRequest;
import org.springframework.web.context.request.async.AsyncRequestTimeoutException;
import org.springframework.web.context.request.async.AsyncWebRequest;
import org.springframework.web.context.request.async.CallableProcessingInterceptor;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.context.request.async.DeferredResultProcessingInterceptor;
import org.springframework.web.context.request.async.WebAsyncManager;
import org.springframework.web.context.request.async.WebAsyncTask;

/** Follows a handler's async work to its end, which a request that times out or loses its client does not wait for. */
final class AsyncWork {
    private final RequestAttempt attempt;
    private final WebAsyncManager manager;
    private final GuardSpec spec;
    private final CompletableFuture<@Nullable Object> end = new CompletableFuture<>();

    /** Set by whichever comes first: the start of a Callable, or the end of its request. The second then does nothing. */
    private final AtomicBoolean decided = new AtomicBoolean();

    private @Nullable Object returned;

    AsyncWork(RequestAttempt attempt, WebAsyncManager manager) {
        this.attempt = attempt;
        this.manager = manager;
        this.spec = attempt.spec();
    }

    /** Calls the method, and returns what Spring is to wait for. */
    Object start(MethodCall method) throws Throwable {
        Object first = attempt.run(method, () -> call(method), null);
        if (!(first instanceof Outcome.Pending pending)) {
            return wrap(spec.resultForCaller(first));
        }
        // These must come before the handlers that Spring adds, which answer the request in place of the work.
        AsyncWebRequest request = requireNonNull(manager.getAsyncWebRequest());
        request.addTimeoutHandler(this::leaveRequest);
        request.addErrorHandler(failure -> leaveRequest());
        return returned != null ? returned : wrap(pending.end().copy());
    }

    /**
     * Takes the work's outcome on the async dispatch. Returns true if recovery found a result, for which another
     * dispatch follows.
     */
    boolean resume() throws Exception {
        Outcome.Pending pending = attempt.pending();
        if (pending == null || !pending.end().isDone()) {
            leaveRequest();
            return false;
        }
        Throwable failureOfWork = Futures.failureOf(pending.end());
        Outcome outcome = pending.outcome().get();
        if (outcome instanceof Outcome.Threw threw
                && threw.failure() instanceof Exception other
                && !other.equals(failureOfWork)) {
            throw other;
        }
        // Spring already has the work's own result or failure.
        if (failureOfWork == null || !(outcome instanceof Outcome.Returned recovered)) {
            return false;
        }
        Object[] context = requireNonNull(manager.getConcurrentResultContext());
        manager.clearConcurrentResult();
        manager.startDeferredResultProcessing(ready(spec.resultForCaller(recovered.result())), context);
        return true;
    }

    void leaveRequest() {
        if (attempt.pending() == null) {
            return;
        }
        if (returned instanceof DeferredResult<?>) {
            if (!end.isDone()) {
                // Spring silently drops a result that is set on a DeferredResult after its request has ended.
                attempt.abandon();
                return;
            }
        } else if (returned != null && decided.compareAndSet(false, true)) {
            end.completeExceptionally(new AsyncRequestTimeoutException());
        }
        attempt.endWithoutResponse();
    }

    private @Nullable Object call(MethodCall method) throws Throwable {
        Object result = method.proceed(
                method.arguments(), spec.asyncKind() == AsyncReturnKind.MONO ? MonoSubscription.onThisThread() : null);
        return spec.asyncKind() == AsyncReturnKind.SERVLET ? follow(result) : result;
    }

    private Task.Async follow(@Nullable Object value) {
        returned = requireNonNull(value, "A guarded handler returned null in place of its async result");
        boolean callable = !(value instanceof DeferredResult<?>);
        if (callable) {
            manager.registerCallableInterceptor(
                    GuardedServletExchange.ATTRIBUTE,
                    new CallableInterceptor(requireNonNull(CallContext.current().attempt())));
        } else {
            manager.registerDeferredResultInterceptor(
                    GuardedServletExchange.ATTRIBUTE, new DeferredResultProcessingInterceptor() {
                        @Override
                        public <T> void postProcess(
                                NativeWebRequest request, DeferredResult<T> deferred, @Nullable Object result) {
                            complete(result);
                        }
                    });
        }
        return new Task.Async(end, callable);
    }

    private void complete(@Nullable Object result) {
        if (result instanceof Throwable failure) {
            end.completeExceptionally(failure);
        } else {
            end.complete(result);
        }
    }

    /** Wraps a result, or a future of one, in the handler's return type. */
    private Object wrap(@Nullable Object result) {
        if (spec.asyncKind() == AsyncReturnKind.SERVLET) {
            Class<?> type = spec.guarded().returnType().toClass();
            Callable<@Nullable Object> callable = () -> result;
            return type == DeferredResult.class
                    ? ready(result)
                    : type == Callable.class ? callable : new WebAsyncTask<>(callable);
        }
        CompletableFuture<?> future =
                result instanceof CompletableFuture<?> given ? given : CompletableFuture.completedFuture(result);
        return spec.asyncKind() == AsyncReturnKind.MONO ? Monos.of(future) : future;
    }

    @SuppressWarnings("NullAway") // Null is a result like any other.
    private static DeferredResult<Object> ready(@Nullable Object result) {
        DeferredResult<Object> deferred = new DeferredResult<>();
        deferred.setResult(result);
        return deferred;
    }

    /** Makes the attempt current on the Callable's thread. */
    private final class CallableInterceptor implements CallableProcessingInterceptor {
        private final RunningAttempt running;
        private Runnable leave = () -> {};

        CallableInterceptor(RunningAttempt running) {
            this.running = running;
        }

        @Override
        public <T> void preProcess(NativeWebRequest request, Callable<T> task) {
            if (!decided.compareAndSet(false, true)) {
                throw new AsyncRequestTimeoutException();
            }
            leave = CallContext.current().with(running).enter();
        }

        @Override
        public <T> void postProcess(NativeWebRequest request, Callable<T> task, @Nullable Object result) {
            leave.run();
            complete(result);
        }
    }
}
