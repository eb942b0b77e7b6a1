package dev.idem.spring.internal.webflux;

import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.http.IncomingRequest;
import java.security.Principal;
import java.util.ArrayList;
import java.util.List;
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

/** A WebFlux request as the HTTP rules see it. Its principal and form have already arrived, so nothing here blocks. */
record IncomingReactiveRequest(
        ServerWebExchange exchange, @Nullable Principal principal, MultiValueMap<String, String> form)
        implements IncomingRequest {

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

    @Override
    public @Nullable String formField(String name) {
        return form.getFirst(name);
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
