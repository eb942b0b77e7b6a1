package dev.idem.boot;

import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.caller.ServedRequest;
import dev.idem.spring.internal.coroutine.ServletCoroutines;
import dev.idem.spring.internal.http.ServiceKeys;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.util.function.SingletonSupplier;

/** Keeps the caller of Spring MVC's suspend handlers. On WebFlux, Idem's own filter does that. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
@ConditionalOnClass(name = {"org.springframework.web.servlet.DispatcherServlet", "kotlinx.coroutines.reactor.MonoKt"})
class KotlinConfiguration {

    /** The other beans are looked up late, since a post-processor is made before them. */
    @Bean
    static ServletCoroutines idemServletCoroutines(BeanFactory beans) {
        SingletonSupplier<Callers> callers = SingletonSupplier.of(() -> beans.getBean(Callers.class));
        SingletonSupplier<ServiceKeys> keys = SingletonSupplier.of(() -> beans.getBean(ServiceKeys.class));
        return new ServletCoroutines(beans, () -> {
            ServedRequest request = callers.obtain().servedRequest();
            return request == null ? null : keys.obtain().bindingOf(request);
        });
    }
}
