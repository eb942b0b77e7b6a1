package dev.idem.spring.internal.webflux;

import dev.idem.spi.Engine;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.TokenIssuer;
import dev.idem.spring.internal.reactor.Monos;
import java.net.InetSocketAddress;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.util.ClassUtils;
import org.springframework.web.bind.annotation.RequestMethod;
import org.springframework.web.reactive.result.method.RequestMappingInfo;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerMapping;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Issues tokens. It is mapped beside the application's controllers, so that their CORS rules apply. */
record ReactiveTokenEndpoint(
        Engine engine,
        TokenIssuer issuer,
        HttpSettings settings,
        @Qualifier("requestMappingHandlerMapping") ObjectProvider<RequestMappingHandlerMapping> mappings)
        implements SmartInitializingSingleton {
    @Override
    public void afterSingletonsInstantiated() {
        RequestMappingHandlerMapping mapping = mappings.getIfAvailable();
        if (mapping != null && !settings.tokenPath().isBlank()) {
            issuer.requireFreePath(
                    mapping.getHandlerMethods().keySet().stream().map(RequestMappingInfo::getDirectPaths));
            RequestMappingInfo route = RequestMappingInfo.paths(settings.tokenPath())
                    .methods(RequestMethod.GET, RequestMethod.POST)
                    .build();
            mapping.registerMapping(route, this, ClassUtils.getMethod(getClass(), "issue", ServerWebExchange.class));
        }
    }

    public Mono<Void> issue(ServerWebExchange exchange) {
        InetSocketAddress client = exchange.getRequest().getRemoteAddress();
        return IncomingReactiveRequest.of(exchange)
                .flatMap(incoming -> Monos.offload(
                        engine, () -> issuer.respond(incoming, client == null ? "" : client.getHostString())))
                .flatMap(token -> BufferedResponse.send(token, exchange.getResponse()));
    }
}
