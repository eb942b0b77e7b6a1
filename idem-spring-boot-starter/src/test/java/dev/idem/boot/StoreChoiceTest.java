package dev.idem.boot;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.jdbc.JdbcStore;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import javax.sql.DataSource;
import org.aopalliance.intercept.MethodInterceptor;
import org.junit.jupiter.api.Test;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.util.ReflectionUtils;

class StoreChoiceTest {
    private final ApplicationContextRunner application =
            new ApplicationContextRunner().withConfiguration(AutoConfigurations.of(IdemAutoConfiguration.class));

    @Test
    void withNeitherADatabaseNorRedisTheMemoryStoreIsSuggestedButNotChosen() {
        assertStartFails(application, "neither a DataSource nor", "idem.store=memory");
    }

    @Test
    void withBothADatabaseAndRedisTheStoreMustBeNamed() {
        ApplicationContextRunner both = application
                .withBean(DataSource.class, () -> untouchable(DataSource.class))
                .withBean(RedisConnectionFactory.class, () -> untouchable(RedisConnectionFactory.class));

        assertStartFails(both, "both a DataSource and", "Set idem.store");
        both.withPropertyValues("idem.store=memory")
                .run(context -> assertThat(context).getBean(Store.class).isInstanceOf(MemoryStore.class));
    }

    @Test
    void aNamedStoreNeedsItsConnection() {
        assertStartFails(application.withPropertyValues("idem.store=jdbc"), "DataSource", "Configure one");
    }

    @Test
    void oneOfTwoDatabasesMustBeNamed() {
        ApplicationContextRunner two = application
                .withBean("reports", DataSource.class, () -> untouchable(DataSource.class))
                .withBean("orders", DataSource.class, Shop::newDatabase);

        assertStartFails(two, "[reports, orders]", "Set idem.jdbc.data-source");
        two.withPropertyValues("idem.jdbc.data-source=orders")
                .run(context -> assertThat(context).getBean(Store.class).isInstanceOf(JdbcStore.class));
    }

    private static void assertStartFails(ApplicationContextRunner application, String problem, String fix) {
        application.run(context -> assertThat(context).getFailure().hasMessageContainingAll(problem, fix));
    }

    /** Returns a source of connections that fails the test if Idem uses it. */
    private static <T> T untouchable(Class<T> type) {
        ProxyFactory proxy = new ProxyFactory(type, (MethodInterceptor) call -> {
            if (ReflectionUtils.isToStringMethod(call.getMethod())) {
                return type.getSimpleName();
            }
            throw new AssertionError("Idem called " + call.getMethod());
        });
        return type.cast(proxy.getProxy());
    }
}
