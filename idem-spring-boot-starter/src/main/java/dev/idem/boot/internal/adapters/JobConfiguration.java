package dev.idem.boot.internal.adapters;

import dev.idem.spring.internal.jobs.JobAdapter;
import dev.idem.spring.internal.jobs.JobFinder;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Role;

/** Scheduled methods. It does not turn scheduling on. */
@Configuration(proxyBeanMethods = false)
public class JobConfiguration {
    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static JobFinder idemJobFinder(ConfigurableListableBeanFactory beans) {
        return new JobFinder(beans);
    }

    @Bean
    JobAdapter idemJobAdapter() {
        return new JobAdapter();
    }
}
