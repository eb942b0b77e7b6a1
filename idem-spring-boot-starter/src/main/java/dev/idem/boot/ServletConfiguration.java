package dev.idem.boot;

import dev.idem.engine.Engine;
import dev.idem.spring.internal.aop.ServiceAdapter;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.TokenDesk;
import dev.idem.spring.internal.servlet.FormTokens;
import dev.idem.spring.internal.servlet.GuardingHandlerAdapter;
import dev.idem.spring.internal.servlet.HandlerGuards;
import dev.idem.spring.internal.servlet.RefusalResolver;
import dev.idem.spring.internal.servlet.ServletView;
import dev.idem.spring.internal.servlet.TokenEndpoint;
import dev.idem.spring.internal.servlet.ViewRenderingInterceptor;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.web.servlet.DispatcherServlet;
import org.springframework.web.servlet.handler.MappedInterceptor;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;

/** The adapter for Spring MVC. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
@ConditionalOnClass(DispatcherServlet.class)
@Import(HttpConfiguration.class)
class ServletConfiguration {

    @Bean
    Callers.Requests idemRequests() {
        return ServletView::current;
    }

    @Bean
    HandlerGuards idemHandlerGuards(GuardedHandlers handlers, ServiceAdapter services) {
        return new HandlerGuards(handlers, services);
    }

    @Bean
    GuardingHandlerAdapter idemHandlerAdapter(
            Engine engine, GuardedHandlers handlers, ViewRenderingInterceptor pages, BeanFactory beans) {
        return new GuardingHandlerAdapter(engine, handlers, pages, beans);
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
    FormTokens idemTokens(TokenDesk desk) {
        return new FormTokens(desk);
    }

    @Bean
    RefusalResolver idemRefusalResolver(ApplicationContext context, GuardedHandlers handlers) {
        return new RefusalResolver(context, handlers);
    }

    @Bean
    SmartInitializingSingleton idemTokenEndpoint(
            TokenDesk desk,
            IdemProperties properties,
            @Qualifier("requestMappingHandlerMapping") ObjectProvider<RequestMappingHandlerMapping> mappings) {
        return () -> {
            String path = properties.token().path();
            if (!path.isBlank()) {
                mappings.ifAvailable(mapping -> new TokenEndpoint(desk).mapTo(path, mapping));
            }
        };
    }
}
