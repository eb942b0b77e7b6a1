package dev.idem.spring.internal.http;

import static java.util.Objects.requireNonNull;

import dev.idem.Work;
import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Reply;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.aop.MethodTask;
import dev.idem.spring.internal.method.ReturnTypes;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpEntity;

/** One try of a request handler. Its reply is the response, which is rendered before the commit where that is possible. */
final class HandlerTask extends MethodTask {
    private final MethodCall method;
    private final Work<?, Throwable> work;
    private final @Nullable EarlyRenderer renderer;
    private final RequestAttempt request;
    private boolean rendered;
    private @Nullable Object renderedResult;

    HandlerTask(
            MethodCall method,
            Call call,
            Work<?, Throwable> work,
            @Nullable EarlyRenderer renderer,
            RequestAttempt request) {
        super(method, call, null);
        this.method = method;
        this.work = work;
        this.renderer = renderer;
        this.request = request;
    }

    @Override
    public @Nullable Object work(List<Integer> newCalls) throws Throwable {
        request.noteWork();
        return work.call();
    }

    @Override
    public @Nullable Reply replyToResult(@Nullable Object result, boolean committing) {
        Object body = result instanceof HttpEntity<?> entity ? entity.getBody() : result;
        if (renderer == null || !committing || ReturnTypes.isUnfinished(body)) {
            return null;
        }
        rendered = true;
        renderedResult = result;
        StoredResponse response;
        try {
            response = renderer.render(request.spec().resultForCaller(result), method.arguments());
        } catch (Exception e) {
            throw new RenderingFailed(e);
        }
        return response == null ? null : request.resultReply(response);
    }

    /** This is asked only if the request has ended before its work, so no exception handler can answer the failure. */
    @Override
    public Reply replyToFailure(Throwable failure) {
        StoredResponse error = StoredResponse.error(failure, List.of());
        return RequestAttempt.errorReply(error, error.encode());
    }

    /** Takes back a response that was rendered for a commit that failed, and returns the outcome as the handler's own. */
    @SuppressWarnings("ReferenceEquality") // Recovery can give another result after the commit has failed.
    Outcome settleRendering(Outcome outcome) {
        if (rendered && !(outcome instanceof Outcome.Returned returned && returned.result() == renderedResult)) {
            requireNonNull(renderer).discard();
        }
        return outcome instanceof Outcome.Threw threw && threw.failure() instanceof RenderingFailed failed
                ? new Outcome.Threw(requireNonNull(failed.getCause()), true)
                : outcome;
    }

    /** Carries a failure, which may be a checked one, out through the commit, and so rolls the transaction back. */
    private static final class RenderingFailed extends RuntimeException {
        RenderingFailed(Exception cause) {
            super(cause);
        }
    }
}
