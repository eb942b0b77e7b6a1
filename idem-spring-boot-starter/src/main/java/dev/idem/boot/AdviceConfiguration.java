package dev.idem.boot;

import static java.util.Objects.requireNonNull;

import dev.idem.spi.Engine;
import dev.idem.spi.Reply;
import dev.idem.spring.internal.aop.AdviceArranger;
import dev.idem.spring.internal.aop.GuardAdvisor;
import dev.idem.spring.internal.aop.GuardedMethods;
import dev.idem.spring.internal.aop.MethodAdapter;
import dev.idem.spring.internal.aop.ServiceAdapter;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.ServiceKeys;
import dev.idem.spring.internal.http.StoredResponse;
import dev.idem.spring.internal.http.TokenIssuer;
import dev.idem.spring.internal.messaging.ContainerFinder;
import dev.idem.spring.internal.messaging.ListenerAdapter;
import dev.idem.spring.internal.messaging.StreamFunctions;
import dev.idem.spring.internal.method.SharedUnless;
import dev.idem.spring.internal.tx.SpringTransactions;
import java.util.Comparator;
import java.util.List;
import org.springframework.aop.config.AopConfigUtils;
import org.springframework.beans.factory.BeanFactory;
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
import org.springframework.util.StringUtils;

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
    static AdviceArranger idemAdviceArranger(BeanFactory beans) {
        return new AdviceArranger(beans);
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static SpringTransactions idemTransactions(ListableBeanFactory beans) {
        return new SpringTransactions(beans);
    }

    @Bean
    ServiceKeys idemServiceKeys(
            HttpSettings settings,
            Callers callers,
            SpringTransactions transactions,
            ObjectProvider<TokenIssuer> tokens) {
        return new ServiceKeys(settings, callers, transactions, tokens);
    }

    @Bean
    ServiceAdapter idemServiceAdapter(Engine engine, ServiceKeys requestKeys) {
        boolean web = ClassUtils.isPresent(
                "org.springframework.web.ErrorResponse", AdviceConfiguration.class.getClassLoader());
        return new ServiceAdapter(
                engine,
                thrown -> web ? StoredResponse.error(thrown, List.of()).kindOfError() : Reply.Kind.ERROR,
                requestKeys);
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static ContainerFinder idemContainerFinder(ObjectProvider<ListenerAdapter> adapter) {
        return new ContainerFinder(adapter::getObject);
    }

    @Bean
    ListenerAdapter idemListenerAdapter(
            ListableBeanFactory beans,
            IdemProperties properties,
            ObjectProvider<StreamFunctions> stream,
            ObjectProvider<Engine> engine) {
        StreamFunctions functions = stream.getIfAvailable();
        return new ListenerAdapter(
                beans,
                engine::getObject,
                properties.messaging().deadLetterInDoubt(),
                guarded -> functions != null && functions.include(guarded));
    }

    @Bean
    GuardedMethods idemGuardedMethods(
            ConfigurableListableBeanFactory beans,
            Engine engine,
            AdviceArranger arranger,
            List<MethodAdapter> adapters,
            ServiceAdapter services,
            IdemProperties properties) {
        // The service adapter takes any method, so it goes last.
        return new GuardedMethods(
                beans,
                engine,
                arranger,
                adapters.stream().sorted(Comparator.comparing(services::equals)).toList(),
                StringUtils.hasText(properties.unless())
                        ? new SharedUnless(beans, requireNonNull(properties.unless()))
                        : null);
    }

    /** Makes proxies even where {@code spring.aop.auto} is off. */
    static final class Proxying implements ImportBeanDefinitionRegistrar {
        @Override
        public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
            AopConfigUtils.registerAutoProxyCreatorIfNecessary(registry);
        }
    }
}
