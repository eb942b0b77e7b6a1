package dev.idem.boot.internal.adapters;

import dev.idem.spring.internal.messaging.ListenerAdapter;
import dev.idem.spring.internal.messaging.StreamBindings;
import dev.idem.spring.internal.messaging.StreamFunctions;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Role;

/** Guards the functions of Spring Cloud Stream as listeners. */
@Configuration(proxyBeanMethods = false)
@Role(BeanDefinition.ROLE_INFRASTRUCTURE)
@ConditionalOnClass(name = "org.springframework.cloud.stream.function.BindableFunctionProxyFactory")
public class StreamConfiguration {

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static StreamFunctions idemStreamFunctions(ConfigurableListableBeanFactory beans) {
        return new StreamFunctions(beans);
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static StreamBindings idemStreamBindings(StreamFunctions functions, ObjectProvider<ListenerAdapter> adapter) {
        return new StreamBindings(functions, adapter::getObject);
    }
}
