package dev.idem.spring.internal.grpc;

import static java.util.Objects.requireNonNull;

import dev.idem.spi.AttemptScope;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.caller.RequestState;
import dev.idem.spring.internal.caller.ServedRequest;
import io.grpc.Context;
import io.grpc.ForwardingServerCall;
import io.grpc.ForwardingServerCallListener;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.security.Principal;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One call that a gRPC server is serving. It is bound to the thread while the application's code runs, and it turns a refusal
 * that this code throws into a status.
 *
 * <p>Idem's interceptor may stand twice in a chain, and both then share one of these. The inner one sees refusals before the
 * application's exception handlers do, and the outer one sees the status that those make of any other exception.
 */
public final class ServedCall implements ServedRequest {

    private static final Context.Key<ServedCall> CURRENT = Context.key("idem");

    /** What gRPC tells a client of an exception that nothing has caught. */
    private static final Status UNHANDLED = Status.UNKNOWN.withDescription("Application error processing RPC");

    /** An attempt that has failed, and what ends it once the status for the client is known. */
    private record Failed(AttemptScope scope, Consumer<StatusRuntimeException> end) {}

    private final ServerCall<?, ?> call;
    private final RequestState state = new RequestState();
    private final AtomicReference<@Nullable Failed> failed = new AtomicReference<>();
    private volatile Metadata metadata;
    private volatile boolean closed;

    /** The thread that is inside one of the call's events, and so will see any exception that the application throws. */
    private volatile @Nullable Thread dispatcher;

    private ServedCall(ServerCall<?, ?> call, Metadata metadata) {
        this.call = call;
        this.metadata = metadata;
    }

    public static <Q, R> ServerCall.Listener<Q> intercept(
            ServerCall<Q, R> call, Metadata metadata, ServerCallHandler<Q, R> next) {
        ServedCall outer = CURRENT.get();
        ServedCall served = outer != null ? outer : new ServedCall(call, metadata);
        served.metadata = metadata;
        ServerCall<Q, R> closing = served.new Closing<>(call, outer == null);
        Context context = Context.current().withValue(CURRENT, served);
        Context before = context.attach();
        try {
            Events<Q> events = served.new Events<>(closing, outer == null);
            // The body of a client-streaming method runs as the call starts.
            events.dispatch(() -> events.next = next.startCall(closing, metadata));
            return events;
        } finally {
            context.detach(before);
        }
    }

    @Override
    public List<String> headers(String name) {
        List<String> values = new ArrayList<>(1);
        Iterable<String> sent = metadata.getAll(Statuses.textKey(name));
        if (sent != null) {
            sent.forEach(values::add);
        }
        return values;
    }

    @Override
    public RequestState state() {
        return state;
    }

    @Override
    public @Nullable Principal principal() {
        return Callers.principalOfThisThread();
    }

    @Override
    public <T> @Nullable T unwrap(Class<T> type) {
        return type.isInstance(metadata) ? type.cast(metadata) : type.isInstance(call) ? type.cast(call) : null;
    }

    boolean isUnary() {
        return call.getMethodDescriptor().getType() == MethodDescriptor.MethodType.UNARY;
    }

    boolean isDispatchedByThisThread() {
        return Thread.currentThread().equals(dispatcher);
    }

    /** Keeps a failed attempt open until the call is closed with an error, or else until {@link #endFailedAttempt}. */
    void endOnError(AttemptScope scope, Consumer<StatusRuntimeException> end) {
        failed.set(new Failed(scope, end));
    }

    /** Takes back the attempt that has failed, for a retry by advice outside the guard. Returns null if there is none. */
    @Nullable
    AttemptScope resumeFailedAttempt() {
        Failed attempt = failed.getAndSet(null);
        return attempt == null ? null : attempt.scope();
    }

    /** Ends the attempt that has failed, if there is one. With no error status, nothing is stored for its repeats. */
    void endFailedAttempt(Status status, Metadata trailers) {
        Failed attempt = failed.getAndSet(null);
        if (attempt != null) {
            try (AttemptScope scope = attempt.scope()) {
                if (!status.isOk() && scope.isOpen()) {
                    attempt.end().accept(status.asRuntimeException(trailers));
                }
            }
        }
    }

    private final class Closing<Q, R> extends ForwardingServerCall.SimpleForwardingServerCall<Q, R> {

        private final boolean outermost;

        Closing(ServerCall<Q, R> call, boolean outermost) {
            super(call);
            this.outermost = outermost;
        }

        @Override
        public void close(Status status, Metadata trailers) {
            // This is what gRPC makes of a refusal that the application has passed to onError.
            if (status.getCode() == Status.Code.UNKNOWN && Statuses.isRefusal(status.getCause())) {
                StatusRuntimeException refusal = Statuses.of(requireNonNull(status.getCause()));
                trailers.merge(requireNonNull(refusal.getTrailers()));
                close(refusal.getStatus(), trailers);
                return;
            }
            if (outermost) {
                closed = true;
                // An error that is passed on from another server may bring that server's mark.
                trailers.discardAll(Statuses.REPLAYED);
                endFailedAttempt(status, trailers);
                if (state.isReplay()) {
                    trailers.put(Statuses.REPLAYED, "true");
                }
            }
            super.close(status, trailers);
        }
    }

    private final class Events<Q> extends ForwardingServerCallListener<Q> {

        private final ServerCall<Q, ?> closing;
        private final boolean outermost;
        private boolean refused;

        /** Ignores all events if the call was refused as it started. */
        private ServerCall.Listener<Q> next = new ServerCall.Listener<>() {};

        Events(ServerCall<Q, ?> closing, boolean outermost) {
            this.closing = closing;
            this.outermost = outermost;
        }

        @Override
        protected ServerCall.Listener<Q> delegate() {
            return next;
        }

        @Override
        public void onMessage(Q message) {
            dispatch(() -> super.onMessage(message));
        }

        @Override
        public void onHalfClose() {
            dispatch(super::onHalfClose);
        }

        @Override
        public void onReady() {
            dispatch(super::onReady);
        }

        private void dispatch(Runnable event) {
            if (refused) {
                return;
            }
            Runnable leave = new Callers.Binding(ServedCall.this, null).enter();
            if (outermost) {
                dispatcher = Thread.currentThread();
            }
            Status unhandled = Status.OK;
            try {
                event.run();
            } catch (RuntimeException | Error e) {
                if (closed || !Statuses.isRefusal(e)) {
                    unhandled = UNHANDLED;
                    throw e;
                }
                refused = true;
                closing.close(Status.UNKNOWN.withCause(e), new Metadata());
            } finally {
                leave.run();
                if (outermost) {
                    dispatcher = null;
                    endFailedAttempt(unhandled, new Metadata());
                }
            }
        }
    }
}
