package dev.idem.boot;

import dev.idem.engine.Engine;
import dev.idem.spring.internal.aop.ServiceAdapter;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.TokenDesk;
import dev.idem.spring.internal.webflux.CallerFilter;
import dev.idem.spring.internal.webflux.ReactiveGuards;
import dev.idem.spring.internal.webflux.ReactiveHandlerAdapter;
import dev.idem.spring.internal.webflux.ReactiveRefusals;
import dev.idem.spring.internal.webflux.ReactiveRequests;
import dev.idem.spring.internal.webflux.ReactiveTokenEndpoint;
import dev.idem.spring.internal.webflux.RefusalAdapter;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.web.reactive.DispatcherHandler;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerMapping;

/** The adapter for Spring WebFlux. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
@ConditionalOnClass(DispatcherHandler.class)
@Import(HttpConfiguration.class)
class ReactiveConfiguration {

    @Bean
    ReactiveRequests idemRequests() {
        return new ReactiveRequests();
    }

    @Bean
    CallerFilter idemCallerFilter() {
        return new CallerFilter();
    }

    @Bean
    ReactiveGuards idemHandlerGuards(Engine engine, GuardedHandlers handlers, ServiceAdapter services) {
        return new ReactiveGuards(engine, handlers, services);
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
    ReactiveRefusals idemRefusals(ApplicationContext context, IdemProperties properties) {
        return new ReactiveRefusals(context, properties.http());
    }

    @Bean
    RefusalAdapter idemRefusalAdapter(ReactiveRefusals refusals, ApplicationContext context) {
        return new RefusalAdapter(refusals, context);
    }

    @Bean
    ReactiveHandlerAdapter idemHandlerAdapter(
            Engine engine,
            GuardedHandlers handlers,
            ReactiveGuards guards,
            ReactiveRefusals refusals,
            ApplicationContext context) {
        return new ReactiveHandlerAdapter(engine, handlers, guards, refusals, context);
    }

    @Bean
    SmartInitializingSingleton idemTokenEndpoint(
            Engine engine,
            TokenDesk desk,
            IdemProperties properties,
            ReactiveHandlerAdapter adapter,
            @Qualifier("requestMappingHandlerMapping") ObjectProvider<RequestMappingHandlerMapping> mappings) {
        return () -> mappings.ifAvailable(mapping -> {
            adapter.prepare();
            String path = properties.token().path();
            if (!path.isBlank()) {
                new ReactiveTokenEndpoint(engine, desk).mapTo(path, mapping);
            }
        });
    }
}
