package dev.idem.spring.internal.webflux;

import dev.idem.spi.Engine;
import dev.idem.spring.internal.aop.ServiceAdapter;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.Routes;
import dev.idem.spring.internal.http.TokenIssuer;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerMapping;

/** The beans that adapt Idem to Spring WebFlux. The starter imports this in a reactive application. */
@Configuration(proxyBeanMethods = false)
public class ReactiveAdapterConfiguration {

    @Bean
    ReactiveRequests idemRequests() {
        return new ReactiveRequests();
    }

    @Bean
    CallerFilter idemCallerFilter() {
        return new CallerFilter();
    }

    @Bean
    ReactiveMethodAdapter idemHandlerGuards(Engine engine, GuardedHandlers handlers, ServiceAdapter services) {
        return new ReactiveMethodAdapter(engine, handlers, services);
    }

    @Bean
    Routes idemRoutes(GuardedHandlers handlers, ObjectProvider<RequestMappingHandlerMapping> mappings) {
        return () -> mappings.stream()
                .flatMap(mapping -> mapping.getHandlerMethods().entrySet().stream())
                .flatMap(each -> Routes.Route.of(
                        handlers.rulesFor(each.getValue()),
                        each.getKey().getMethodsCondition().getMethods(),
                        each.getKey().getPatternsCondition().getPatterns()));
    }

    @Bean
    ReactiveRefusals idemRefusals(ApplicationContext context, HttpSettings settings) {
        return new ReactiveRefusals(context, settings);
    }

    @Bean
    CatchAllHandlerAdapter idemRefusalAdapter(ReactiveRefusals refusals, ApplicationContext context) {
        return new CatchAllHandlerAdapter(refusals, context);
    }

    @Bean
    ReactiveHandlerAdapter idemHandlerAdapter(
            Engine engine,
            GuardedHandlers handlers,
            ReactiveMethodAdapter guards,
            ReactiveRefusals refusals,
            ApplicationContext context) {
        return new ReactiveHandlerAdapter(engine, handlers, guards, refusals, context);
    }

    @Bean
    SmartInitializingSingleton idemTokenEndpoint(
            Engine engine,
            TokenIssuer issuer,
            HttpSettings settings,
            ReactiveHandlerAdapter adapter,
            @Qualifier("requestMappingHandlerMapping") ObjectProvider<RequestMappingHandlerMapping> mappings) {
        return () -> mappings.ifAvailable(mapping -> {
            adapter.prepare();
            String path = settings.tokenPath();
            if (!path.isBlank()) {
                new ReactiveTokenEndpoint(engine, issuer).mapTo(path, mapping);
            }
        });
    }
}
