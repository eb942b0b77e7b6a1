package dev.idem.boot;

import dev.idem.engine.Engine;
import dev.idem.spring.advice.Callers;
import dev.idem.spring.advice.ServiceAdapter;
import dev.idem.spring.http.TokenDesk;
import dev.idem.spring.web.GuardingHandlerAdapter;
import dev.idem.spring.web.HandlerGuards;
import dev.idem.spring.web.RefusalResolver;
import dev.idem.spring.web.ServletView;
import dev.idem.spring.web.TokenEndpoint;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.web.servlet.DispatcherServlet;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;

/** The adapter for Spring MVC. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
@ConditionalOnClass(DispatcherServlet.class)
class ServletConfiguration {

    @Bean
    Callers.Requests idemRequests() {
        return ServletView::current;
    }

    @Bean
    TokenDesk idemTokenDesk(Engine engine, IdemProperties properties, Callers callers) {
        return new TokenDesk(engine, properties.http(), callers);
    }

    @Bean
    HandlerGuards idemHandlerGuards(
            IdemProperties properties, Callers callers, TokenDesk tokens, ServiceAdapter services) {
        return new HandlerGuards(properties.http(), callers, tokens, services);
    }

    @Bean
    GuardingHandlerAdapter idemHandlerAdapter(
            Engine engine, HandlerGuards guards, IdemProperties properties, BeanFactory beans) {
        return new GuardingHandlerAdapter(engine, guards, properties.http(), beans);
    }

    @Bean
    RefusalResolver idemRefusalResolver(ApplicationContext context) {
        return new RefusalResolver(context);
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
