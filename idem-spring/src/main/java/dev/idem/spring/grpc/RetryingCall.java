package dev.idem.spring.grpc;

import static java.util.Objects.requireNonNull;

import dev.idem.internal.support.Backoff;
import dev.idem.spi.CallContext;
import dev.idem.spi.RunningAttempt;
import dev.idem.spring.client.RetrySettings;
import dev.idem.spring.internal.grpc.Statuses;
import dev.idem.spring.internal.outgoing.OutgoingCall;
import io.grpc.Attributes;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.Context;
import io.grpc.Deadline;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * One unary call, which is sent once its message is complete, and again for each retry. Its listener hears only of the last try.
 *
 * <p>Design note. The application's thread fills the fields before {@link #halfClose}, and then one try runs at a time. Only
 * {@link #request} and {@link #cancel} can meet a try, so the fields that they use are guarded by this object's monitor. A cancelled
 * call still starts a try, with no message, so that gRPC itself tells the listener, on the right thread.
 */
final class RetryingCall<Q, R> extends ClientCall<Q, R> {

    private final RetrySettings settings;
    private final Metadata.Key<String> header;
    private final MethodDescriptor<Q, R> method;
    private final CallOptions options;
    private final Channel channel;
    private final Context context = Context.current();
    private final @Nullable RunningAttempt attempt = CallContext.current().attempt();
    private final Metadata headers = new Metadata();

    private @Nullable Listener<R> listener;
    private @Nullable OutgoingCall tries;
    private @Nullable Q message;
    private @Nullable Boolean compressed;

    private int requested;
    private boolean sent;
    private @Nullable Status cancellation;
    private @Nullable ClientCall<Q, R> current;

    /** Completing this cuts the pause between two tries short. */
    private final CompletableFuture<Boolean> cancelled = new CompletableFuture<>();

    RetryingCall(
            RetrySettings settings,
            Metadata.Key<String> header,
            MethodDescriptor<Q, R> method,
            CallOptions options,
            Channel channel) {
        this.settings = settings;
        this.header = header;
        this.method = method;
        this.options = options;
        this.channel = channel;
    }

    @Override
    public void start(Listener<R> responses, Metadata given) {
        boolean hasKey = given.containsKey(header);
        OutgoingCall call = new OutgoingCall(
                settings.maxTries(),
                new Backoff(settings.firstPause(), settings.maxPause()),
                hasKey ? null : OutgoingCall.keysOf(attempt),
                "gRPC " + method.getFullMethodName(),
                null);
        headers.merge(given);
        if (!hasKey) {
            headers.put(header, settings.quoted() ? '"' + call.key() + '"' : call.key());
        }
        tries = call;
        listener = responses;
    }

    @Override
    public void setMessageCompression(boolean enabled) {
        compressed = enabled;
    }

    @Override
    public void sendMessage(Q request) {
        requireNonNull(tries, "The call has not been started").noteMessage(request);
        message = request;
    }

    @Override
    public void halfClose() {
        if (beginSending()) {
            send();
        }
    }

    @Override
    public void request(int messages) {
        ClientCall<Q, R> running;
        synchronized (this) {
            requested = (int) Math.min(Integer.MAX_VALUE, (long) requested + messages);
            running = current;
        }
        if (running != null) {
            running.request(messages);
        }
    }

    @Override
    public void cancel(@Nullable String reason, @Nullable Throwable cause) {
        ClientCall<Q, R> running;
        synchronized (this) {
            cancellation = Status.CANCELLED.withDescription(reason).withCause(cause);
            running = current;
        }
        cancelled.complete(true);
        if (running != null) {
            running.cancel(reason, cause);
        } else if (tries != null && beginSending()) {
            tries.end(false);
            send();
        }
    }

    @Override
    public synchronized Attributes getAttributes() {
        return current == null ? Attributes.EMPTY : current.getAttributes();
    }

    private synchronized boolean beginSending() {
        boolean first = !sent;
        sent = true;
        return first;
    }

    private void send() {
        Context before = context.attach();
        try {
            ClientCall<Q, R> next = channel.newCall(method, options);
            // The transport owns the metadata that it is given, and changes it.
            Metadata copy = new Metadata();
            copy.merge(headers);
            Try responses = new Try();
            next.start(responses, copy);
            if (!cancelled.isDone()) {
                if (compressed != null) {
                    next.setMessageCompression(compressed);
                }
                if (message != null) {
                    next.sendMessage(message);
                }
                next.halfClose();
            }
            publish(next, responses);
        } finally {
            context.detach(before);
        }
    }

    /** Hands a try the requests and the cancellation that have come so far, and lets it have those that follow. */
    private void publish(ClientCall<Q, R> next, Try responses) {
        int messages;
        Status stop;
        synchronized (this) {
            if (responses.closed) {
                // It has failed at once, and the try after it may be running already.
                return;
            }
            current = next;
            messages = requested;
            stop = cancellation;
        }
        if (stop != null) {
            next.cancel(stop.getDescription(), stop.getCause());
        } else if (messages > 0) {
            next.request(messages);
        }
    }

    /** Returns the pause before the next try, or null if this status is the answer. */
    private @Nullable Duration pauseAfter(Status status, Metadata trailers) {
        String code = trailers.get(Statuses.CODE);
        boolean busy = status.getCode() == Status.Code.ABORTED && ("in-progress".equals(code) || "locked".equals(code));
        String asked = Objects.requireNonNullElse(trailers.get(Statuses.PAUSE), "0");
        // In gRPC, a pause that is negative or malformed means that the server wants no retry.
        if (!(busy || status.getCode() == Status.Code.UNAVAILABLE)
                || trailers.containsKey(Statuses.REPLAYED)
                || cancelled.isDone()
                || !asked.matches("\\d{1,9}")) {
            return null;
        }
        Duration pause = requireNonNull(tries).pause(Duration.ofMillis(Long.parseLong(asked)));
        return pause == null || endsWithin(pause, options.getDeadline()) || endsWithin(pause, context.getDeadline())
                ? null
                : pause;
    }

    private static boolean endsWithin(Duration pause, @Nullable Deadline deadline) {
        return deadline != null && deadline.timeRemaining(TimeUnit.NANOSECONDS) <= pause.toNanos();
    }

    /** The executor of a blocking stub is the caller's own thread, where the interceptors further in expect to run. */
    private void sendAfter(Duration pause) {
        CompletableFuture<Boolean> over =
                cancelled.copy().completeOnTimeout(false, pause.toNanos(), TimeUnit.NANOSECONDS);
        Context.CancellationListener wake = unused -> over.complete(true);
        context.addListener(wake, Runnable::run);
        CompletableFuture<?> unused = over.thenRunAsync(
                () -> {
                    context.removeListener(wake);
                    try {
                        send();
                    } catch (RuntimeException | Error e) {
                        close(Status.fromThrowable(e), new Metadata());
                    }
                },
                Objects.requireNonNullElseGet(options.getExecutor(), ForkJoinPool::commonPool));
    }

    private void close(Status status, Metadata trailers) {
        requireNonNull(tries).end(status.isOk());
        requireNonNull(listener).onClose(status, trailers);
    }

    /** Keeps what one try receives until its status shows whether it is the last. */
    private final class Try extends Listener<R> {

        private final List<R> responses = new ArrayList<>(1);
        private @Nullable Metadata received;
        private volatile boolean closed;

        @Override
        public void onHeaders(Metadata metadata) {
            received = metadata;
        }

        @Override
        public void onMessage(R response) {
            responses.add(response);
        }

        @Override
        public void onClose(Status status, Metadata trailers) {
            closed = true;
            Duration pause = pauseAfter(status, trailers);
            if (pause != null) {
                sendAfter(pause);
                return;
            }
            try {
                if (received != null) {
                    requireNonNull(listener).onHeaders(received);
                }
                responses.forEach(requireNonNull(listener)::onMessage);
            } catch (RuntimeException | Error e) {
                // gRPC does the same for a listener that throws.
                close(
                        Status.CANCELLED
                                .withDescription("Failed to read the response")
                                .withCause(e),
                        trailers);
                return;
            }
            close(status, trailers);
        }
    }
}
