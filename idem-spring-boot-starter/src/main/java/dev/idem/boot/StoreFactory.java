package dev.idem.boot;

import static dev.idem.SetupException.Kind.MISSING_DEPENDENCY;
import static dev.idem.SetupException.Kind.STORE_NOT_CHOSEN;

import dev.idem.SetupException;
import dev.idem.jdbc.JdbcStore;
import dev.idem.redis.RedisStore;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.time.InstantSource;
import java.util.ArrayList;
import java.util.Collection;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.NoSuchBeanDefinitionException;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.config.NamedBeanHolder;
import org.springframework.core.env.Environment;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.util.ClassUtils;

/**
 * Opens the stores that the properties name. It looks for beans only when asked, so the order of auto-configurations
 * does not matter.
 */
final class StoreFactory implements AutoCloseable {

    static final String REDIS_FACTORY = "org.springframework.data.redis.connection.RedisConnectionFactory";
    private static final String TENANT_CONNECTIONS =
            "org.hibernate.engine.jdbc.connections.spi.MultiTenantConnectionProvider";
    static final String BEAN = "idemStores";

    private final ConfigurableListableBeanFactory beans;
    private final IdemProperties properties;
    private final Map<IdemProperties.StoreKind, Store> open = new EnumMap<>(IdemProperties.StoreKind.class);
    private final List<AutoCloseable> toClose = new ArrayList<>();

    StoreFactory(ConfigurableListableBeanFactory beans, IdemProperties properties) {
        this.beans = beans;
        this.properties = properties;
    }

    static String nameOf(Store store) {
        // The store of a routed place has a class of its own, which is not public.
        if (store.getClass().getPackageName().equals("dev.idem.jdbc")) {
            return "jdbc";
        }
        return ClassUtils.getUserClass(store)
                .getSimpleName()
                .replaceFirst("(?<=.)Store$", "")
                .toLowerCase(Locale.ROOT);
    }

    Store main() {
        IdemProperties.StoreKind named = properties.store();
        if (named != null) {
            return of(named);
        }
        boolean database = beans.getBeanNamesForType(DataSource.class).length > 0;
        boolean redis = isPresent(REDIS_FACTORY) && beans.getBeanNamesForType(load(REDIS_FACTORY)).length > 0;
        if (database == redis) {
            throw new SetupException(
                    STORE_NOT_CHOSEN,
                    "Idem does not know where to keep its records: the application has "
                            + (database ? "both a DataSource and" : "neither a DataSource nor")
                            + " a RedisConnectionFactory.",
                    database
                            ? "Set idem.store to jdbc (exactly once with your transactions) or redis."
                            : "Add a database or Redis, or set idem.store=memory for tests.");
        }
        return of(database ? IdemProperties.StoreKind.JDBC : IdemProperties.StoreKind.REDIS);
    }

    /** An outbox commits with the application's rows, so it is in their database even if the keys are elsewhere. */
    Store forOutbox(Store main) {
        return main instanceof TransactionalStore || beans.getBeanNamesForType(DataSource.class).length == 0
                ? main
                : of(IdemProperties.StoreKind.JDBC);
    }

    synchronized Store of(IdemProperties.StoreKind kind) {
        return open.computeIfAbsent(kind, unused -> switch (kind) {
            case JDBC -> jdbc();
            case REDIS -> redis();
            case MEMORY -> new MemoryStore(properties.memory().maxSize().toBytes(), InstantSource.system());
        });
    }

    /** Returns the stores of this type that the properties have named, and those that are the application's own beans. */
    <S extends Store> List<S> all(Class<S> type) {
        return Stream.concat(open.values().stream(), beans.getBeanProvider(Store.class).stream())
                .filter(type::isInstance)
                .map(type::cast)
                .distinct()
                .toList();
    }

    void disconnect() {
        if (open.get(IdemProperties.StoreKind.REDIS) instanceof RedisStore redis) {
            redis.disconnect();
        }
    }

    @Override
    public void close() throws Exception {
        for (AutoCloseable each : toClose) {
            each.close();
        }
    }

    private Store jdbc() {
        if (!isPresent("org.springframework.jdbc.core.JdbcTemplate")) {
            throw new SetupException(
                    MISSING_DEPENDENCY,
                    "Idem's store is jdbc, but spring-jdbc is missing.",
                    "Add spring-boot-starter-jdbc.");
        }
        IdemProperties.Jdbc jdbc = properties.jdbc();
        JdbcStore store = new JdbcStore(
                bean(DataSource.class, jdbc.dataSource(), "idem.jdbc.data-source"),
                new JdbcStore.Options(
                        jdbc.createTable(), jdbc.home(), hibernateHasTenants() ? this::entityManagerFactories : null));
        toClose.add(store);
        return store;
    }

    /** It makes no bean, since an entity manager factory may depend on beans that depend on Idem. */
    private boolean hibernateHasTenants() {
        return isPresent(TENANT_CONNECTIONS)
                && (beans.getBeanNamesForType(load(TENANT_CONNECTIONS), true, false).length > 0
                        || beans.getBean(Environment.class)
                                .containsProperty("spring.jpa.properties.hibernate.multi_tenant_connection_provider"));
    }

    private Collection<?> entityManagerFactories() {
        return beans.getBeansOfType(load("jakarta.persistence.EntityManagerFactory"))
                .values();
    }

    private Store redis() {
        if (!isPresent(REDIS_FACTORY)) {
            throw new SetupException(
                    MISSING_DEPENDENCY,
                    "Idem's store is redis, but Spring Data Redis is missing.",
                    "Add spring-boot-starter-data-redis.");
        }
        IdemProperties.Redis redis = properties.redis();
        RedisStore store = new RedisStore(
                bean(RedisConnectionFactory.class, redis.connectionFactory(), "idem.redis.connection-factory"),
                new RedisStore.Options(properties.storeTimeout(), redis.allowEviction(), redis.waitForReplica()));
        toClose.add(store);
        return store;
    }

    private <T> T bean(Class<T> type, @Nullable String name, String property) {
        NamedBeanHolder<T> found;
        try {
            found = name == null
                    ? beans.resolveNamedBean(type)
                    : new NamedBeanHolder<>(name, beans.getBean(name, type));
        } catch (NoSuchBeanDefinitionException e) {
            List<String> names = List.of(beans.getBeanNamesForType(type));
            throw new SetupException(
                    STORE_NOT_CHOSEN,
                    "Idem cannot tell which " + type.getSimpleName() + " to use. There are: " + names + ".",
                    names.isEmpty() ? "Configure one, or change idem.store." : "Set " + property + " to one of them.",
                    e);
        }
        // Spring then closes that bean only after Idem has stored its last result.
        beans.registerDependentBean(found.getBeanName(), BEAN);
        return found.getBeanInstance();
    }

    private boolean isPresent(String type) {
        return ClassUtils.isPresent(type, beans.getBeanClassLoader());
    }

    private Class<?> load(String type) {
        return ClassUtils.resolveClassName(type, beans.getBeanClassLoader());
    }
}
