package dev.idem.spring.internal.dubbo;

import dev.idem.IdemException;
import dev.idem.internal.support.Backoff;
import dev.idem.internal.support.Futures;
import dev.idem.spi.CallContext;
import dev.idem.spi.RunningAttempt;
import dev.idem.spring.client.RetrySettings;
import dev.idem.spring.internal.outgoing.OutgoingCall;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.apache.dubbo.common.URL;
import org.apache.dubbo.common.constants.CommonConstants;
import org.apache.dubbo.common.extension.Activate;
import org.apache.dubbo.rpc.AppResponse;
import org.apache.dubbo.rpc.AsyncRpcResult;
import org.apache.dubbo.rpc.Invocation;
import org.apache.dubbo.rpc.InvokeMode;
import org.apache.dubbo.rpc.Invoker;
import org.apache.dubbo.rpc.Result;
import org.apache.dubbo.rpc.RpcContext;
import org.apache.dubbo.rpc.RpcException;
import org.apache.dubbo.rpc.cluster.filter.ClusterFilter;
import org.apache.dubbo.rpc.support.RpcUtils;
import org.jspecify.annotations.Nullable;

/**
 * Gives each call of a Dubbo consumer a key, and throws a provider's refusal as an {@link IdemException}. Dubbo finds it through
 * {@code META-INF/dubbo}. A cluster filter stands outside failover, so all of Dubbo's tries carry the same key.
 * It comes after the application's cluster filters, which may set a key of their own.
 *
 * <p>Only a reference with the parameter {@code idempotent=true} says that its provider honours keys. Its keys are derived inside
 * guarded work, and it retries each refusal that passes.
 */
@Activate(group = CommonConstants.CONSUMER, order = 10_000)
public final class ConsumerFilter implements ClusterFilter {

    private static final RetrySettings SETTINGS = RetrySettings.DEFAULTS;
    private static final Backoff PAUSES = new Backoff(SETTINGS.firstPause(), SETTINGS.maxPause());

    @Override
    public Result invoke(Invoker<?> invoker, Invocation invocation) {
        return new Tries(invoker, invocation).run();
    }

    /** The tries of one call. Each may be several of Dubbo's own. */
    private static final class Tries {

        private final Invoker<?> invoker;
        private final Invocation invocation;
        private final String target;
        private final boolean honoursKeys;
        private final OutgoingCall call;

        /** What a try on another thread needs of this thread, or null if the caller waits. */
        private final RpcContext.@Nullable RestoreServiceContext asyncContext;

        Tries(Invoker<?> invoker, Invocation invocation) {
            this.invoker = invoker;
            this.invocation = invocation;
            URL url = invoker.getUrl();
            String method = RpcUtils.getMethodName(invocation);
            // The target leaves out the version, which a deployment may change between two runs of the guarded work.
            this.target = "Dubbo " + URL.buildKey(url.getServiceInterface(), url.getGroup(), null) + "#" + method;
            this.honoursKeys = url.getMethodParameter(method, "idempotent", false);
            this.asyncContext = RpcUtils.getInvokeMode(url, invocation) == InvokeMode.SYNC
                    ? null
                    : RpcContext.storeServiceContext();

            String header = url.getParameter("idempotent.header", SETTINGS.header());
            boolean hasKey = hasOwnKey(header);
            RunningAttempt attempt =
                    honoursKeys && !hasKey ? CallContext.current().attempt() : null;
            this.call = new OutgoingCall(SETTINGS.maxTries(), PAUSES, OutgoingCall.keysOf(attempt), target, null);
            if (hasKey) {
                KeyOrigin.markChosen(invocation);
            } else {
                invocation.setAttachment(header.toLowerCase(Locale.ROOT), call.key());
                KeyOrigin.markGenerated(invocation, call.key());
            }
        }

        Result run() {
            AsyncRpcResult result;
            try {
                call.noteMessage(Arrays.asList(Objects.requireNonNullElse(invocation.getArguments(), new Object[0])));
                result = (AsyncRpcResult) invoker.invoke(invocation);
            } catch (RuntimeException e) {
                call.end(false);
                throw e;
            }
            result.setResponseFuture(follow(result)
                    .whenComplete((response, failure) -> call.end(failure == null && !response.hasException())));
            return result;
        }

        /**
         * Dubbo copies the attachments of the call that a provider is serving into each call that it makes. Under that inherited
         * key, a second call of one method would be taken for a repeat of the first, so this removes it.
         */
        private boolean hasOwnKey(String header) {
            List<String> inherited = new ArrayList<>(
                    ServedInvocation.valuesIn(RpcContext.getServerAttachment().getObjectAttachments(), header));
            inherited.removeAll(
                    ServedInvocation.valuesIn(RpcContext.getClientAttachment().getObjectAttachments(), header));
            Map<String, Object> attachments = invocation.getObjectAttachments();
            if (!inherited.isEmpty()) {
                attachments
                        .entrySet()
                        .removeIf(each -> header.equalsIgnoreCase(each.getKey())
                                && inherited.contains(String.valueOf(each.getValue())));
            }
            return !ServedInvocation.valuesIn(attachments, header).isEmpty();
        }

        /** Returns the last response, with a refusal as an exception of Idem's. */
        private CompletableFuture<AppResponse> follow(AsyncRpcResult result) {
            return result.getResponseFuture()
                    .exceptionallyCompose(this::responseIfRefused)
                    .thenCompose(response -> {
                        IdemException refusal = Refusals.decode(response.getException(), target);
                        if (refusal == null) {
                            return CompletableFuture.completedFuture(response);
                        }
                        response.setException(refusal);
                        Duration pause = mayRetry(refusal)
                                ? refusal.retryAfter().map(call::pause).orElse(null)
                                : null;
                        return pause == null
                                ? CompletableFuture.completedFuture(response)
                                : retryAfter(pause, response);
                    });
        }

        /** Dubbo fails the whole future if Triple gives an exception as a status. */
        private CompletableFuture<AppResponse> responseIfRefused(Throwable failure) {
            Throwable cause = Futures.unwrap(failure);
            return Refusals.decode(cause, target) == null
                    ? CompletableFuture.failedFuture(failure)
                    : CompletableFuture.completedFuture(new AppResponse(cause));
        }

        /** After a failover, the attempt that is in progress is most likely this call's own, and its result is on the way. */
        private boolean mayRetry(IdemException refusal) {
            if (asyncContext != null
                    && ProviderFilter.isLocal(invocation.getInvoker().getUrl())) {
                // Such a provider takes its caller from the thread, and another thread would not have it.
                return false;
            }
            return honoursKeys
                    || (refusal instanceof IdemException.InProgress
                            && invocation.getInvokedInvokers().size() > 1);
        }

        private CompletableFuture<AppResponse> retryAfter(Duration pause, AppResponse refused) {
            if (asyncContext != null) {
                // If the refusal came at once, Dubbo has left the call's attachments here for this thread's next call.
                RpcContext.removeClientAttachment();
                // Dubbo leaves the caller's attachments on the thread that ends a call, so that must not be a pool's.
                Executor ownThread = task -> new Thread(task, "idem-dubbo-retry").start();
                return CompletableFuture.completedFuture(asyncContext)
                        .thenComposeAsync(
                                context -> {
                                    RpcContext.restoreServiceContext(context);
                                    return retry();
                                },
                                CompletableFuture.delayedExecutor(pause.toNanos(), TimeUnit.NANOSECONDS, ownThread));
            }
            try {
                Thread.sleep(pause.toMillis());
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                return CompletableFuture.completedFuture(refused);
            }
            return retry();
        }

        private CompletableFuture<AppResponse> retry() {
            try {
                return follow((AsyncRpcResult) invoker.invoke(invocation));
            } catch (RpcException e) {
                // In a failed future, it would reach the caller wrapped and without its code.
                return CompletableFuture.completedFuture(new AppResponse(e));
            }
        }
    }
}
