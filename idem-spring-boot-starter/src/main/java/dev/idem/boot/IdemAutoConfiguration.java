package dev.idem.boot;

import dev.idem.Codec;
import dev.idem.Idem;
import dev.idem.TokenService;
import dev.idem.boot.internal.adapters.GraphQlConfiguration;
import dev.idem.boot.internal.adapters.JobConfiguration;
import dev.idem.boot.internal.adapters.KotlinConfiguration;
import dev.idem.boot.internal.adapters.RpcConfiguration;
import dev.idem.boot.internal.adapters.StreamConfiguration;
import dev.idem.internal.DefaultEngine;
import dev.idem.spi.Framework;
import dev.idem.spi.Observer;
import dev.idem.spring.CallerResolver;
import dev.idem.spring.TenantResolver;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.json.Codecs;
import dev.idem.spring.internal.method.Durations;
import dev.idem.spring.internal.tx.SpringTransactions;
import dev.idem.store.Store;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.sql.init.dependency.DependsOnDatabaseInitialization;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportRuntimeHints;
import org.springframework.context.annotation.Role;
import org.springframework.core.env.Environment;
import org.springframework.util.StringUtils;

/** Sets Idem up. A bean of your own of type Store, Codec, CallerResolver, Idem or TokenService replaces Idem's. */
@AutoConfiguration
@EnableConfigurationProperties(IdemProperties.class)
@Import({
    AdviceConfiguration.class,
    StreamConfiguration.class,
    BackgroundConfiguration.class,
    JobConfiguration.class,
    WebConfiguration.class,
    GraphQlConfiguration.class,
    KotlinConfiguration.class,
    RpcConfiguration.class,
    EventPublishingObserver.class,
    MetricsConfiguration.class,
    EndpointConfiguration.class,
    OpenApiConfiguration.class
})
@ImportRuntimeHints(IdemRuntimeHints.class)
public final class IdemAutoConfiguration {

    @Bean(StoreFactory.BEAN)
    StoreFactory idemStores(ConfigurableListableBeanFactory beans, IdemProperties properties) {
        return new StoreFactory(beans, properties);
    }

    /** After Flyway and Liquibase, which may make the table, and refuse a schema that is not empty. */
    @Bean(destroyMethod = "")
    @ConditionalOnMissingBean({Store.class, Idem.class})
    @DependsOnDatabaseInitialization
    Store idemStore(StoreFactory stores) {
        return stores.main();
    }

    @Bean
    @ConditionalOnMissingBean
    CallerResolver idemCallerResolver(IdemProperties properties) {
        return Callers.byPrincipalOrHeader(properties.callerHeader());
    }

    @Bean
    Callers idemCallers(
            CallerResolver resolver,
            ObjectProvider<TenantResolver> tenants,
            ObjectProvider<Callers.Requests> requests,
            IdemProperties properties) {
        String header = properties.tenantHeader();
        TenantResolver byHeader = header == null || header.isBlank() ? null : request -> request.header(header);
        TenantResolver declared = tenants.getIfAvailable();
        return new Callers(resolver, declared != null ? declared : byHeader, requests.getIfAvailable(() -> () -> null));
    }

    @Bean
    @ConditionalOnMissingBean
    Idem idem(
            Store store,
            StoreFactory stores,
            IdemProperties properties,
            Callers callers,
            ObjectProvider<Codec> codecs,
            ConfigurableListableBeanFactory beans,
            Framework framework,
            Environment environment) {
        String namespace = Objects.requireNonNullElseGet(
                properties.namespace(), () -> environment.getProperty("spring.application.name", "application"));
        IdemProperties.Token token = properties.token();
        IdemProperties.StoreKind lockStore = properties.lock().store();
        Idem.Builder builder = Idem.builder(namespace, store)
                .tokenStore(token.store() == null ? store : stores.of(token.store()))
                .lockStore(lockStore == null ? store : stores.of(lockStore))
                .callers(callers::get)
                .ttl(Durations.parse("idem.ttl", properties.ttl()))
                .waitFor(properties.waitFor())
                .lease(properties.lease())
                .tokenTtl(token.ttl())
                .purgeInterval(properties.purgeInterval())
                .longRunningAfter(properties.longRunningAfter())
                .retryOn(properties.retryOn())
                .format1Keys(properties.format1Keys())
                .encryptionKeys(properties.decodedKeys())
                .maxResultSize(IdemProperties.bytes(properties.maxResultSize()))
                .maxWaiters(properties.maxWaiters())
                .maxUnconfirmed(properties.maxUnconfirmed())
                .stepKeyLife(properties.steps().keyLife())
                .outboxStore(() -> stores.forOutbox(store))
                .outboxGiveUpAfter(properties.outbox().giveUpAfter())
                .outboxConcurrency(properties.outbox().concurrency());
        Optional.ofNullable(properties.maxTotalWaiters())
                .or(() -> requestThreads(beans, environment).map(threads -> Math.max(1, threads * 2 / 5)))
                .ifPresent(builder::maxTotalWaiters);

        return builder.codec(codecs.getIfAvailable(() -> Codecs.of(beans)))
                .build()
                .within(framework);
    }

    /** Returns the size of the servlet container's pool, if there is one. Tomcat's and Jetty's default is 200. */
    private static Optional<Integer> requestThreads(ConfigurableListableBeanFactory beans, Environment environment) {
        boolean virtual = Runtime.version().feature() >= 21
                && environment.getProperty("spring.threads.virtual.enabled", Boolean.class, false);
        // Only a servlet application has the request scope.
        if (virtual || beans.getRegisteredScope("request") == null) {
            return Optional.empty();
        }
        return Stream.of("server.tomcat.threads.max", "server.jetty.threads.max", "server.undertow.threads.worker")
                .map(name -> environment.getProperty(name, Integer.class))
                .filter(Objects::nonNull)
                .findFirst()
                .or(() -> Optional.of(200));
    }

    /** This asks only whether there is a {@link TenantResolver}, and does not create it, since it may depend on Idem. */
    @Bean
    Framework idemFramework(
            SpringTransactions transactions,
            List<Observer> observers,
            ListableBeanFactory beans,
            IdemProperties properties) {
        boolean hasTenants = beans.getBeanNamesForType(TenantResolver.class).length > 0
                || StringUtils.hasText(properties.tenantHeader());
        return new Framework(transactions, observers, hasTenants);
    }

    /** Replaces an application's own Idem bean with one that sees Spring's transactions, tenants and observers. */
    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static BeanPostProcessor idemInFramework(ObjectProvider<Framework> framework) {
        return new BeanPostProcessor() {
            @Override
            public Object postProcessAfterInitialization(Object bean, String name) {
                return bean instanceof Idem idem ? idem.within(framework.getObject()) : bean;
            }
        };
    }

    /** The framework is added here too, for an Idem that was registered as a finished object and so was not post-processed. */
    @Bean(destroyMethod = "")
    DefaultEngine idemEngine(Idem idem, Framework framework) {
        return (DefaultEngine) idem.within(framework).engine();
    }

    @Bean
    GracefulShutdown idemShutdown(DefaultEngine engine, StoreFactory stores, IdemProperties properties) {
        return new GracefulShutdown(engine.admin(), stores, properties.shutdownTimeout());
    }

    @Bean
    @ConditionalOnMissingBean
    TokenService idemTokenService(DefaultEngine engine) {
        return engine.tokens();
    }
}
