package dev.idem.spring.client;

import dev.idem.internal.support.Causes;
import dev.idem.spi.DownstreamKeys;
import dev.idem.spring.internal.outgoing.OutgoingCall;
import java.io.IOException;
import java.time.Duration;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFilterFunction;
import org.springframework.web.reactive.function.client.ExchangeFunction;
import org.springframework.web.reactive.function.client.WebClientRequestException;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * What {@link IdempotencyInterceptor} does, for a {@code WebClient}. A retry subscribes to the body again. It is thread
 * safe.
 *
 * <p>Creating one installs a Reactor hook, through which a chain that guarded work subscribes to keeps its attempt on
 * every thread.
 */
public final class IdempotencyFilter implements ExchangeFilterFunction {
    private final RetrySettings settings;

    /** Uses {@link RetrySettings#DEFAULTS}. */
    public IdempotencyFilter() {
        this(RetrySettings.DEFAULTS);
    }

    public IdempotencyFilter(RetrySettings settings) {
        this.settings = settings;
        SubscribingAttempt.captureOnSubscribe();
        // The generator reads its seed for the first key, which an event loop must not wait for.
        String unused = OutgoingCall.randomKey();
    }

    @Override
    public Mono<ClientResponse> filter(ClientRequest request, ExchangeFunction next) {
        if (!RetryState.needKey(request.method())) {
            return next.exchange(request);
        }
        return Mono.deferContextual(context -> {
            DownstreamKeys keys = OutgoingCall.keysOf(SubscribingAttempt.find(context));
            RetryState retries = new RetryState(settings, keys, request.method(), request.url(), request.headers());
            ClientRequest.Builder keyed = ClientRequest.from(request).headers(retries::addKeyTo);
            DownstreamKeys.Request derived = retries.derived();
            ExchangeFunction oneTry = derived == null ? next : each -> DigestingRequest.exchange(each, derived, next);
            // The cleanup is eager, so that the key is open before a retry operator further down asks for it.
            return Mono.using(() -> retries, unused -> send(keyed.build(), oneTry, retries), RetryState::end, true);
        });
    }

    /** A try that is to be repeated ends empty, after its pause. */
    private static Mono<ClientResponse> send(ClientRequest request, ExchangeFunction next, RetryState retries) {
        return Mono.defer(() -> next.exchange(request))
                .single()
                .flatMap(response -> judge(response, retries))
                .onErrorResume(IdempotencyFilter::isConnectionFailure, failure -> {
                    Duration pause = retries.afterFailure();
                    return pause == null
                            ? Mono.error(failure)
                            : Mono.delay(pause).then(Mono.empty());
                })
                // Not a repeating operator, which cancels once it has the response, and so makes Netty drop the body.
                .switchIfEmpty(Mono.defer(() -> send(request, next, retries)));
    }

    private static Mono<ClientResponse> judge(ClientResponse response, RetryState retries) {
        int status = response.statusCode().value();
        Mono<byte[]> body = status == 409 ? response.bodyToMono(byte[].class) : Mono.empty();
        return body.defaultIfEmpty(new byte[0]).flatMap(bytes -> {
            Duration pause = retries.afterResponse(status, response.headers().asHttpHeaders(), bytes);
            if (pause != null) {
                return (status == 409 ? Mono.empty() : response.releaseBody())
                        .then(Mono.delay(pause))
                        .then(Mono.empty());
            }
            DownstreamKeys.Request derived = retries.derived();
            if (derived != null && retries.succeeded()) {
                // A success whose body breaks off is no answer, so the application may send its request again.
                return Mono.just(response.mutate()
                        .body(unread -> unread.doOnError(failure -> derived.leaveOpen()))
                        .build());
            }
            return Mono.just(
                    status != 409
                            ? response
                            : response.mutate()
                                    .body(read -> Flux.just(DefaultDataBufferFactory.sharedInstance.wrap(bytes)))
                                    .build());
        });
    }

    /** By name too, since Netty's timeouts are of no type of the JDK's. */
    private static boolean isConnectionFailure(Throwable failure) {
        return failure instanceof WebClientRequestException
                && Causes.of(failure, Throwable.class)
                        .anyMatch(cause -> cause instanceof IOException
                                || cause.getClass().getName().endsWith("TimeoutException"));
    }
}
