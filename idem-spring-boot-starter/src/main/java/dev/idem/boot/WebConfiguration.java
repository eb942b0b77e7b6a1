package dev.idem.boot;

import dev.idem.spring.internal.buffer.BufferLimits;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.servlet.FormFilter;
import dev.idem.spring.internal.servlet.ServletAdapterConfiguration;
import dev.idem.spring.internal.webflux.ReactiveAdapterConfiguration;
import jakarta.servlet.DispatcherType;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.core.PriorityOrdered;

/** Picks the adapter for the application's web stack, if it has one. */
@Configuration(proxyBeanMethods = false)
@Import(BufferMetricsConfiguration.class)
class WebConfiguration {
    @Bean
    HttpSettings idemHttpSettings(IdemProperties properties) {
        return properties.http();
    }

    @Bean
    BufferLimits idemBufferLimits(IdemProperties properties) {
        return properties.buffers().limits();
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    @ConditionalOnClass(name = "org.springframework.web.servlet.DispatcherServlet")
    @Import(ServletAdapterConfiguration.class)
    static class Servlet {
        @Bean
        FormFilterRegistration idemFormFilter() {
            return new FormFilterRegistration();
        }
    }

    /** As a {@code PriorityOrdered}, it comes before even those filters that ask for the highest precedence. */
    static final class FormFilterRegistration extends FilterRegistrationBean<FormFilter> implements PriorityOrdered {
        FormFilterRegistration() {
            super(new FormFilter());
            setOrder(HIGHEST_PRECEDENCE);
            setDispatcherTypes(DispatcherType.REQUEST, DispatcherType.ASYNC, DispatcherType.ERROR);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
    @ConditionalOnClass(name = "org.springframework.web.reactive.DispatcherHandler")
    @Import(ReactiveAdapterConfiguration.class)
    static class Reactive {}
}
