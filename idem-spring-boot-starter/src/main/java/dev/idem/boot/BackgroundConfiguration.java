package dev.idem.boot;

import dev.idem.Outbox;
import dev.idem.internal.DefaultEngine;
import dev.idem.spring.internal.background.BackgroundMethods;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.sql.init.dependency.DependsOnDatabaseInitialization;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;

/** The outbox, and the methods that Idem calls by itself. */
@Configuration(proxyBeanMethods = false)
class BackgroundConfiguration {

    /** It is lazy, so that an application that has no use for it gets no table, and needs no database. */
    @Bean
    @Lazy
    @ConditionalOnMissingBean
    @DependsOnDatabaseInitialization
    Outbox idemOutbox(DefaultEngine engine) {
        return engine.outbox();
    }

    @Bean
    BackgroundMethods idemBackgroundMethods(
            ConfigurableListableBeanFactory beans, DefaultEngine engine, IdemProperties properties) {
        return new BackgroundMethods(beans, engine, properties.shutdownTimeout());
    }
}
