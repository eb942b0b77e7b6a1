package dev.idem.spring.internal.servlet;

import dev.idem.spring.internal.aop.ServiceAdapter;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.Routes;
import dev.idem.spring.internal.http.TokenIssuer;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.web.servlet.handler.MappedInterceptor;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;

/** The beans that adapt Idem to Spring MVC. The starter imports this in a servlet application. */
@Configuration(proxyBeanMethods = false)
public class ServletAdapterConfiguration {

    @Bean
    Callers.Requests idemRequests() {
        return IncomingServletRequest::current;
    }

    @Bean
    ServletMethodAdapter idemHandlerGuards(GuardedHandlers handlers, ServiceAdapter services) {
        return new ServletMethodAdapter(handlers, services);
    }

    @Bean
    ServletHandlerAdapter idemHandlerAdapter(
            GuardedHandlers handlers, ViewRenderingInterceptor pages, BeanFactory beans) {
        return new ServletHandlerAdapter(handlers, pages, beans);
    }

    @Bean
    ViewRenderingInterceptor idemPages(BeanFactory beans) {
        return new ViewRenderingInterceptor(beans);
    }

    @Bean
    MappedInterceptor idemPageInterceptor(ViewRenderingInterceptor pages) {
        return new MappedInterceptor(null, pages);
    }

    @Bean
    Routes idemRoutes(GuardedHandlers handlers, ObjectProvider<RequestMappingHandlerMapping> mappings) {
        return () -> mappings.stream()
                .flatMap(mapping -> mapping.getHandlerMethods().entrySet().stream())
                .flatMap(each -> Routes.Route.of(
                        handlers.rulesFor(each.getValue()),
                        each.getKey().getMethodsCondition().getMethods(),
                        each.getKey().getPatternValues()));
    }

    @Bean
    FormTokens idemTokens(TokenIssuer issuer) {
        return new FormTokens(issuer);
    }

    @Bean
    RefusalResolver idemRefusalResolver(ApplicationContext context, GuardedHandlers handlers) {
        return new RefusalResolver(context, handlers);
    }

    @Bean
    SmartInitializingSingleton idemTokenEndpoint(
            TokenIssuer issuer,
            HttpSettings settings,
            @Qualifier("requestMappingHandlerMapping") ObjectProvider<RequestMappingHandlerMapping> mappings) {
        return () -> {
            String path = settings.tokenPath();
            if (!path.isBlank()) {
                mappings.ifAvailable(mapping -> new TokenEndpoint(issuer).mapTo(path, mapping));
            }
        };
    }
}
