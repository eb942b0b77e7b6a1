package dev.idem.boot;

import dev.idem.engine.Engine;
import dev.idem.spring.advice.Adapter;
import dev.idem.spring.advice.AdviceOrder;
import dev.idem.spring.advice.GuardAdvisor;
import dev.idem.spring.advice.GuardedMethods;
import dev.idem.spring.advice.ServiceAdapter;
import dev.idem.spring.http.Problems;
import dev.idem.spring.messaging.ListenerAdapter;
import dev.idem.spring.tx.SpringTransactions;
import java.util.Comparator;
import java.util.List;
import org.springframework.aop.config.AopConfigUtils;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.context.annotation.Role;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.util.ClassUtils;

/** The proxies and their advice. */
@Configuration(proxyBeanMethods = false)
@Role(BeanDefinition.ROLE_INFRASTRUCTURE)
@Import(AdviceConfiguration.Proxying.class)
class AdviceConfiguration {

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static GuardAdvisor idemAdvisor(ObjectProvider<GuardedMethods> methods) {
        return new GuardAdvisor(methods::getObject);
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static AdviceOrder idemAdviceOrder() {
        return new AdviceOrder();
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static SpringTransactions idemTransactions() {
        return new SpringTransactions();
    }

    @Bean
    ServiceAdapter idemServiceAdapter(Engine engine) {
        boolean web = ClassUtils.isPresent(
                "org.springframework.web.ErrorResponse", AdviceConfiguration.class.getClassLoader());
        return new ServiceAdapter(engine, thrown -> web && Problems.isClientError(Problems.statusOf(thrown)));
    }

    @Bean
    ListenerAdapter idemListenerAdapter(Engine engine, ListableBeanFactory beans, IdemProperties properties) {
        return new ListenerAdapter(engine, beans, properties.messaging().deadLetterInDoubt());
    }

    @Bean
    GuardedMethods idemGuardedMethods(
            ConfigurableListableBeanFactory beans, Engine engine, List<Adapter> adapters, ServiceAdapter services) {
        // The service adapter takes any method, so it goes last.
        return new GuardedMethods(
                beans,
                engine,
                adapters.stream().sorted(Comparator.comparing(services::equals)).toList());
    }

    /** Makes proxies even where {@code spring.aop.auto} is off. */
    static final class Proxying implements ImportBeanDefinitionRegistrar {
        @Override
        public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
            AopConfigUtils.registerAutoProxyCreatorIfNecessary(registry);
        }
    }
}
