package dev.idem.boot;

import dev.idem.Codec;
import dev.idem.Idem;
import dev.idem.TokenService;
import dev.idem.engine.Engine;
import dev.idem.spring.CallerResolver;
import dev.idem.spring.TenantResolver;
import dev.idem.spring.internal.aop.Durations;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.json.Codecs;
import dev.idem.spring.internal.tx.SpringTransactions;
import dev.idem.store.Store;
import java.util.Objects;
import java.util.Optional;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.sql.init.dependency.DependsOnDatabaseInitialization;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportRuntimeHints;
import org.springframework.core.env.Environment;

/** Sets Idem up. A bean of your own of type Store, Codec, CallerResolver, Idem or TokenService replaces Idem's. */
@AutoConfiguration
@EnableConfigurationProperties(IdemProperties.class)
@Import({
    AdviceConfiguration.class,
    ServletConfiguration.class,
    ReactiveConfiguration.class,
    MetricsConfiguration.class,
    EndpointConfiguration.class,
    OpenApiConfiguration.class
})
@ImportRuntimeHints(Hints.class)
public final class IdemAutoConfiguration {

    @Bean(Stores.BEAN)
    Stores idemStores(ConfigurableListableBeanFactory beans, IdemProperties properties) {
        return new Stores(beans, properties);
    }

    /** After Flyway and Liquibase, which may make the table, and refuse a schema that is not empty. */
    @Bean(destroyMethod = "")
    @ConditionalOnMissingBean({Store.class, Idem.class})
    @DependsOnDatabaseInitialization
    Store idemStore(Stores stores) {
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
            Stores stores,
            IdemProperties properties,
            Callers callers,
            ObjectProvider<Codec> codecs,
            BeanFactory beans,
            Environment environment) {
        String namespace = Objects.requireNonNullElseGet(
                properties.namespace(), () -> environment.getProperty("spring.application.name", "application"));
        IdemProperties.Token token = properties.token();
        IdemProperties.StoreKind lockStore = properties.lock().store();
        Idem.Builder builder = Idem.builder(namespace, store)
                .tokenStore(token.store() == null ? store : stores.of(token.store()))
                .lockStore(lockStore == null ? store : stores.of(lockStore))
                .callers(callers)
                .ttl(Durations.parse("idem.ttl", properties.ttl()))
                .waitFor(properties.waitFor())
                .lease(properties.lease())
                .tokenTtl(token.ttl())
                .purgeInterval(properties.purgeInterval())
                .longRunningAfter(properties.longRunningAfter())
                .retryOn(properties.retryOn())
                .encryptionKeys(properties.decodedKeys())
                .maxResultSize(IdemProperties.bytes(properties.maxResultSize()))
                .maxWaiters(properties.maxWaiters());
        if (callers.hasTenants()) {
            builder.requireTenants();
        }
        Codec codec = Optional.ofNullable(codecs.getIfAvailable()).orElseGet(() -> Codecs.find(beans));
        Idem idem = (codec == null ? builder : builder.codec(codec)).build();
        // Now as well, for beans that call it while they are being created.
        Engine.of(idem).see(beans.getBean(SpringTransactions.class));
        return idem;
    }

    /** Also for an application's own Idem, which would otherwise take a rollback for an unexplained failure. */
    @Bean(destroyMethod = "")
    Engine idemEngine(Idem idem, SpringTransactions transactions, Callers callers, ApplicationEventPublisher events) {
        Engine engine = Engine.of(idem);
        engine.see(transactions);
        if (callers.hasTenants()) {
            engine.requireTenants();
        }
        engine.observe(new Events(events));
        return engine;
    }

    @Bean
    Shutdown idemShutdown(Engine engine, Stores stores, IdemProperties properties) {
        return new Shutdown(engine, stores, properties.shutdownTimeout());
    }

    @Bean
    @ConditionalOnMissingBean
    TokenService idemTokenService(Engine engine) {
        return engine.tokens();
    }
}
