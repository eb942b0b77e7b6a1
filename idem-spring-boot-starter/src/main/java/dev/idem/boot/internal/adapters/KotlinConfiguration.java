package dev.idem.boot.internal.adapters;

import dev.idem.Idem;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.caller.ServedRequest;
import dev.idem.spring.internal.coroutine.FetcherAdvisor;
import dev.idem.spring.internal.coroutine.ServletCoroutines;
import dev.idem.spring.internal.coroutine.SubscribedCoroutines;
import dev.idem.spring.internal.http.ServiceKeys;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.webflux.ReactiveRequests;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.Stream;
import org.springframework.aop.framework.autoproxy.AutoProxyUtils;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Role;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.util.function.SingletonSupplier;

/**
 * Keeps the caller in the coroutines that Spring starts for a request. For the suspend handlers of WebFlux, Idem's own filter does
 * that. Other beans are looked up late, since post-processors and advisors are made before them.
 */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = "kotlinx.coroutines.reactor.MonoKt")
public class KotlinConfiguration {

    private static final SubscribedCoroutines COROUTINES = new SubscribedCoroutines(ReactiveRequests::show);

    static {
        // GraphQL and handler functions use this registry, which all applications in a JVM share.
        COROUTINES.adaptFlowsOf(ReactiveAdapterRegistry.getSharedInstance());
    }

    /** WebFlux has a registry of its own. */
    @Bean
    static BeanPostProcessor idemFlowAdapter() {
        return new BeanPostProcessor() {
            @Override
            public Object postProcessBeforeInitialization(Object bean, String name) {
                if (bean instanceof ReactiveAdapterRegistry registry) {
                    COROUTINES.adaptFlowsOf(registry);
                }
                return bean;
            }
        };
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    @ConditionalOnClass(name = "org.springframework.graphql.execution.GraphQlSource")
    static FetcherAdvisor idemFetcherAdvisor(ConfigurableListableBeanFactory beans) {
        return new FetcherAdvisor(
                beans,
                name -> usesGuards(beans, name, new HashSet<>()),
                COROUTINES,
                SingletonSupplier.of(() -> beans.getBean(Callers.class)));
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    @ConditionalOnClass(name = "org.springframework.web.servlet.DispatcherServlet")
    static class Servlet {

        @Bean
        static ServletCoroutines idemServletCoroutines(ConfigurableListableBeanFactory beans) {
            SingletonSupplier<Callers> callers = SingletonSupplier.of(() -> beans.getBean(Callers.class));
            SingletonSupplier<ServiceKeys> keys = SingletonSupplier.of(() -> beans.getBean(ServiceKeys.class));
            return new ServletCoroutines(beans, name -> usesGuards(beans, name, new HashSet<>()), () -> {
                ServedRequest request = callers.obtain().servedRequest();
                return request == null ? null : keys.obtain().bindingOf(request);
            });
        }
    }

    /** Returns whether a bean, or any that was injected into it at any depth, is guarded, locked or an {@link Idem}. */
    private static boolean usesGuards(ConfigurableListableBeanFactory beans, String name, Set<String> seen) {
        if (!seen.add(name) || !beans.containsBean(name)) {
            return false;
        }
        Class<?> type = AutoProxyUtils.determineTargetClass(beans, name);
        return (type != null
                        && (Idem.class.isAssignableFrom(type)
                                || !GuardedMethod.allOf(type).isEmpty()))
                || Stream.of(beans.getDependenciesForBean(name)).anyMatch(each -> usesGuards(beans, each, seen));
    }
}
