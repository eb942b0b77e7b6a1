package dev.idem.spring.internal.servlet;

import dev.idem.spring.CallerResolver;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.GuardedHandlers.Routes;
import dev.idem.spring.internal.http.TokenIssuer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.web.servlet.handler.MappedInterceptor;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;

/** The beans that adapt Idem to Spring MVC. The starter imports this in a servlet application. */
@Configuration(proxyBeanMethods = false)
@Import({
    GuardedHandlers.class,
    TokenIssuer.class,
    ServletMethodAdapter.class,
    ServletHandlerAdapter.class,
    ServletFunctionAdapter.class,
    ViewRenderingInterceptor.class,
    RefusalResolver.class,
    TokenEndpoint.class
})
public class ServletAdapterConfiguration {
    @Bean
    Callers.Requests idemRequests() {
        return new Callers.Requests() {
            @Override
            public CallerResolver.@Nullable Request current() {
                return IncomingServletRequest.current();
            }

            @Override
            public boolean hasEnded() {
                return IncomingServletRequest.currentHasEnded();
            }
        };
    }

    @Bean
    MappedInterceptor idemViewInterceptor(ViewRenderingInterceptor views) {
        return new MappedInterceptor(null, views);
    }

    @Bean
    FormTokens idemTokens(TokenIssuer issuer) {
        return new FormTokens(issuer);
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
                                each.getKey().getPatternValues())));
    }
}
