package dev.idem.spring.internal.grpc;

import dev.idem.IdemException;
import dev.idem.internal.support.Causes;
import dev.idem.internal.support.Futures;
import dev.idem.internal.support.LogRateLimiter;
import dev.idem.spi.Reply;
import dev.idem.spring.internal.http.HttpSettings;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.StatusRuntimeException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.context.i18n.LocaleContextHolder;

/** Turns Idem's refusals into gRPC statuses, and judges what the status of a failure proves. */
public final class Statuses {

    public static final Metadata.Key<String> CODE = textKey("idem-code");
    public static final Metadata.Key<String> REPLAYED = textKey(HttpSettings.REPLAYED);

    /** The trailer with which a server tells gRPC's own retries how long to pause. */
    public static final Metadata.Key<String> PAUSE = textKey("grpc-retry-pushback-ms");

    private static final Logger LOG = System.getLogger(Statuses.class.getName());
    private static final LogRateLimiter OUTAGES = new LogRateLimiter(Duration.ofSeconds(5));

    private Statuses() {}

    public static Metadata.Key<String> textKey(String name) {
        return Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER);
    }

    /** Returns the status and trailers that a failure stands for. Only the log gets the details of a refusal. */
    static StatusRuntimeException of(Throwable failure) {
        if (!(Futures.unwrap(failure) instanceof IdemException refusal)) {
            return Status.fromThrowable(failure)
                    .asRuntimeException(
                            Objects.requireNonNullElseGet(Status.trailersFromThrowable(failure), Metadata::new));
        }
        if (refusal instanceof IdemException.StoreUnavailable && OUTAGES.tryAcquire()) {
            LOG.log(Level.WARNING, "gRPC calls are being rejected with UNAVAILABLE", refusal);
        }
        Metadata trailers = new Metadata();
        trailers.put(CODE, refusal.code());
        refusal.retryAfter().ifPresent(pause -> trailers.put(PAUSE, Long.toString(pause.toMillis())));
        return statusOf(refusal)
                .withDescription(refusal.userMessage(LocaleContextHolder.getLocale()))
                .asRuntimeException(trailers);
    }

    static boolean isRefusal(@Nullable Throwable failure) {
        return Futures.unwrap(failure) instanceof IdemException;
    }

    /** Returns what the status that a client is given says of the work that ended in this failure. */
    static Reply.Kind kindOf(Status status, Throwable failure) {
        if (Causes.of(failure, Throwable.class).anyMatch(Statuses::mayComeFromAStub)) {
            return Reply.Kind.ERROR;
        }
        return switch (status.getCode()) {
            case INVALID_ARGUMENT, NOT_FOUND, FAILED_PRECONDITION, OUT_OF_RANGE -> Reply.Kind.CALLER_ERROR;
            case ALREADY_EXISTS, PERMISSION_DENIED, UNAUTHENTICATED, RESOURCE_EXHAUSTED ->
                Reply.Kind.CALLER_ERROR_FOR_NOW;
            default -> Reply.Kind.ERROR;
        };
    }

    /**
     * A method that passes on another server's NOT_FOUND may have charged a card before it called that server. The exceptions
     * of a client stub are of exactly these classes, and always have trailers.
     */
    private static boolean mayComeFromAStub(Throwable failure) {
        return (failure.getClass() == StatusRuntimeException.class || failure.getClass() == StatusException.class)
                && Status.trailersFromThrowable(failure) != null;
    }

    private static Status statusOf(IdemException refusal) {
        return switch (refusal.code()) {
            case "caller-unknown" -> Status.UNAUTHENTICATED;
            case "duplicate" -> Status.ALREADY_EXISTS;
            case "in-progress", "locked" -> Status.ABORTED;
            case "outcome-unknown" -> Status.FAILED_PRECONDITION;
            case "too-large", "too-many-tokens" -> Status.RESOURCE_EXHAUSTED;
            case "store-unavailable" -> Status.UNAVAILABLE;
            default -> Status.INVALID_ARGUMENT;
        };
    }
}
