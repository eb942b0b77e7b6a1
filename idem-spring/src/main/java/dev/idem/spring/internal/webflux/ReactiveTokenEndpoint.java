package dev.idem.spring.internal.webflux;

import dev.idem.spi.Engine;
import dev.idem.spring.internal.http.TokenIssuer;
import dev.idem.spring.internal.reactor.Monos;
import java.net.InetSocketAddress;
import org.springframework.util.ClassUtils;
import org.springframework.web.bind.annotation.RequestMethod;
import org.springframework.web.reactive.result.method.RequestMappingInfo;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerMapping;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Issues tokens. It is mapped beside the application's controllers, so that their CORS rules apply. */
final class ReactiveTokenEndpoint {
    private final Engine engine;
    private final TokenIssuer issuer;

    ReactiveTokenEndpoint(Engine engine, TokenIssuer issuer) {
        this.engine = engine;
        this.issuer = issuer;
    }

    void mapTo(String path, RequestMappingHandlerMapping mappings) {
        TokenIssuer.requireFree(
                path, mappings.getHandlerMethods().keySet().stream().map(RequestMappingInfo::getDirectPaths));
        mappings.registerMapping(
                RequestMappingInfo.paths(path)
                        .methods(RequestMethod.GET, RequestMethod.POST)
                        .build(),
                this,
                ClassUtils.getMethod(ReactiveTokenEndpoint.class, "issue", ServerWebExchange.class));
    }

    public Mono<Void> issue(ServerWebExchange exchange) {
        InetSocketAddress client = exchange.getRequest().getRemoteAddress();
        return IncomingReactiveRequest.of(exchange)
                .flatMap(incoming -> Monos.offload(
                        engine, () -> issuer.respond(incoming, client == null ? "" : client.getHostString())))
                .flatMap(token -> BufferedResponse.send(token, exchange.getResponse()));
    }
}
