package dev.idem.spring.internal.webflux;

import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.GuardedHandlers.Routes;
import dev.idem.spring.internal.http.TokenIssuer;
import java.util.stream.Stream;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.http.server.reactive.HttpHandlerDecoratorFactory;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerMapping;

/** The beans that adapt Idem to Spring WebFlux. The starter imports this in a reactive application. */
@Configuration(proxyBeanMethods = false)
@Import({
    GuardedHandlers.class,
    TokenIssuer.class,
    ReactiveRequests.class,
    CallerFilter.class,
    ReactiveMethodAdapter.class,
    ReactiveHandlerAdapter.class,
    ReactiveFunctionAdapter.class,
    ReactiveRefusals.class,
    CatchAllHandlerAdapter.class,
    ReactiveTokenEndpoint.class
})
public class ReactiveAdapterConfiguration {
    @Bean
    HttpHandlerDecoratorFactory idemKeptForms() {
        return KeptFormRequest::decorate;
    }

    @Bean
    Routes idemRoutes(GuardedHandlers handlers, ObjectProvider<RequestMappingHandlerMapping> mappings) {
        return () -> Stream.concat(
                handlers.routesOfFunctions(),
                mappings.stream()
                        .flatMap(mapping -> mapping.getHandlerMethods().entrySet().stream())
                        .flatMap(each -> Routes.Route.of(
                                handlers.rulesFor(each.getValue()),
                                each.getKey(),
                                each.getKey().getMethodsCondition().getMethods(),
                                each.getKey().getPatternsCondition().getPatterns())));
    }
}
