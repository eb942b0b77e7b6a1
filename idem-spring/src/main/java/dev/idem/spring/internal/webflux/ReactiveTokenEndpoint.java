package dev.idem.spring.internal.webflux;

import dev.idem.engine.Engine;
import dev.idem.spring.internal.http.TokenDesk;
import dev.idem.spring.internal.reactor.Monos;
import java.net.InetSocketAddress;
import org.springframework.util.ClassUtils;
import org.springframework.web.bind.annotation.RequestMethod;
import org.springframework.web.reactive.result.method.RequestMappingInfo;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerMapping;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Issues tokens. It is mapped beside the application's controllers, so that their CORS rules apply. */
public final class ReactiveTokenEndpoint {
    private final Engine engine;
    private final TokenDesk desk;

    public ReactiveTokenEndpoint(Engine engine, TokenDesk desk) {
        this.engine = engine;
        this.desk = desk;
    }

    public void mapTo(String path, RequestMappingHandlerMapping mappings) {
        TokenDesk.requireFree(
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
        return ReactiveView.of(exchange)
                .flatMap(view ->
                        Monos.offload(engine, () -> desk.respond(view, client == null ? "" : client.getHostString())))
                .flatMap(token -> BufferedResponse.send(token, exchange.getResponse()));
    }
}
