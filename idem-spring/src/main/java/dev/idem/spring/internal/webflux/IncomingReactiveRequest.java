package dev.idem.spring.internal.webflux;

import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.caller.RequestState;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.IncomingRequest;
import java.security.Principal;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.MediaType;
import org.springframework.http.codec.multipart.FormFieldPart;
import org.springframework.util.LinkedMultiValueMap;
import org.springframework.util.MultiValueMap;
import org.springframework.util.StringUtils;
import org.springframework.web.reactive.HandlerMapping;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** A WebFlux request as the HTTP rules see it. Its principal has already arrived, and so has a guarded handler's form. */
record IncomingReactiveRequest(
        ServerWebExchange exchange, @Nullable Principal principal, MultiValueMap<String, String> form)
        implements IncomingRequest {

    private static final String STATE = RequestState.class.getName();

    static RequestState stateOf(ServerWebExchange exchange) {
        return (RequestState) exchange.getAttributes()
                .computeIfAbsent(
                        STATE,
                        name -> new RequestState(replay -> {
                            if (replay) {
                                exchange.getResponse()
                                        .beforeCommit(() -> Mono.fromRunnable(() -> {
                                            if (stateOf(exchange).isReplay()) {
                                                exchange.getResponse()
                                                        .getHeaders()
                                                        .set(HttpSettings.REPLAYED, "true");
                                            }
                                        }));
                            }
                        }));
    }

    /** Leaves the body unread. */
    static Mono<IncomingReactiveRequest> of(ServerWebExchange exchange) {
        return exchange.<Principal>getPrincipal()
                .singleOptional()
                .map(who -> new IncomingReactiveRequest(
                        exchange, Callers.signedIn(who.orElse(null)), new LinkedMultiValueMap<>(0)));
    }

    Mono<IncomingReactiveRequest> withForm(Buffers buffers) {
        if (isMultipart() && !isEmpty()) {
            return Uploads.parse(exchange, buffers).map(parts -> {
                MultiValueMap<String, String> fields = new LinkedMultiValueMap<>();
                parts.forEach((name, values) -> values.stream()
                        .filter(FormFieldPart.class::isInstance)
                        .forEach(part -> fields.add(name, ((FormFieldPart) part).value())));
                return new IncomingReactiveRequest(exchange, principal, fields);
            });
        }
        return isForm()
                ? exchange.getFormData().map(fields -> new IncomingReactiveRequest(exchange, principal, fields))
                : Mono.just(this);
    }

    @Override
    public String method() {
        return exchange.getRequest().getMethod().name();
    }

    @Override
    public String path() {
        return exchange.getRequest().getPath().value();
    }

    @Override
    public String route() {
        return String.valueOf(exchange.getAttributes().get(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE));
    }

    /** Walks all headers, since Spring 7 changed the signature of each method that gives a name's lines. */
    @Override
    public List<String> headers(String name) {
        if (exchange.getRequest().getHeaders().getFirst(name) == null) {
            return List.of();
        }
        List<String> lines = new ArrayList<>(1);
        exchange.getRequest().getHeaders().headerSet().stream()
                .filter(header -> header.getKey().equalsIgnoreCase(name))
                .forEach(header -> lines.addAll(header.getValue()));
        return lines;
    }

    @Override
    public long declaredLength() {
        return exchange.getRequest().getHeaders().getContentLength();
    }

    @Override
    public boolean hasFields() {
        return isForm() || isMultipart();
    }

    /** Behind an unguarded handler, a service finds the fields in the exchange. It waits for them unless it is on an event loop. */
    @Override
    public @Nullable String formField(String name) {
        if (!form.isEmpty() || !hasFields() || isEmpty()) {
            return form.getFirst(name);
        }
        Mono<String> field = isForm()
                ? exchange.getFormData().mapNotNull(fields -> fields.getFirst(name))
                : exchange.getMultipartData()
                        .mapNotNull(parts -> parts.getFirst(name) instanceof FormFieldPart part ? part.value() : null);
        CompletableFuture<@Nullable String> read = field.onErrorComplete().toFuture();
        return Schedulers.isInNonBlockingThread() ? read.getNow(null) : read.join();
    }

    @Override
    public RequestState state() {
        return stateOf(exchange);
    }

    @Override
    public <T> @Nullable T unwrap(Class<T> type) {
        return Stream.of(exchange, exchange.getRequest())
                .filter(type::isInstance)
                .map(type::cast)
                .findFirst()
                .orElse(null);
    }

    @Nullable
    String contentType() {
        return exchange.getRequest().getHeaders().getFirst(HttpHeaders.CONTENT_TYPE);
    }

    boolean isEmpty() {
        return declaredLength() == 0;
    }

    boolean isForm() {
        return StringUtils.startsWithIgnoreCase(contentType(), MediaType.APPLICATION_FORM_URLENCODED_VALUE);
    }

    boolean isMultipart() {
        return StringUtils.startsWithIgnoreCase(contentType(), "multipart/");
    }
}
