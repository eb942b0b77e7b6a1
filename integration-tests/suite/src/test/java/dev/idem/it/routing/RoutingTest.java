package dev.idem.it.routing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.baomidou.dynamic.datasource.toolkit.DynamicDataSourceContextHolder;
import com.zaxxer.hikari.HikariDataSource;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.KeyInDoubt;
import dev.idem.TokenService;
import dev.idem.it.request.KeyedRequest;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Database;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import javax.sql.DataSource;
import org.hibernate.context.spi.CurrentTenantIdentifierResolver;
import org.hibernate.engine.jdbc.connections.spi.MultiTenantConnectionProvider;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Primary;
import org.springframework.core.env.Environment;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.jdbc.support.JdbcUtils;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Each way of routing a thread to the database or schema "pay" keeps the same promises. */
@Tag("wide")
class RoutingTest {

    private static final String PAY = "pay";

    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    abstract static class Cases {
        String home;
        String pay;
        Setup setup;
        App app;
        App other;

        /** Makes the two places, and returns an application that routes between them. */
        abstract Setup routing();

        <T> T on(String route, Callable<T> work) throws Exception {
            return Route.on(route, work);
        }

        Setup twoDatabases(Backend backend, Class<?>... beans) {
            Setup made = backend.setup(beans);
            home = made.get("spring.datasource.url");
            pay = backend.setup().get("spring.datasource.url");
            return made;
        }

        Setup twoSchemas(Class<?>... beans) {
            Setup made = Backend.POSTGRESQL.setup(beans);
            home = made.get("spring.datasource.url");
            pay = home + "?currentSchema=" + PAY;
            Database.execute(home, "CREATE SCHEMA " + PAY);
            return made;
        }

        @BeforeAll
        void start() {
            setup = routing()
                    .add(Payments.class)
                    .withoutWeb()
                    .set("pay", pay)
                    .set("idem.lease", "3s")
                    .set("idem.purge-interval", "1h");
            Database.execute(pay, Sql.CREATE_EFFECTS);
            app = setup.start();
            other = setup.start();
        }

        @AfterAll
        void stop() {
            app.close();
            other.close();
        }

        Payments payments() {
            return app.bean(Payments.class);
        }

        Future<Effects.Done> begin(Stub stub, Callable<Effects.Done> call) {
            FutureTask<Effects.Done> running = new FutureTask<>(() -> on(PAY, call));
            new Thread(running).start();
            stub.awaitEntered();
            return running;
        }

        @Test
        void theRecordIsInTheTransactionOfTheRows() throws Exception {
            Stub stub = Stub.of(run -> {
                String own = "idem_record WHERE state = 'R' AND operation LIKE '%inTransaction%'";
                assertThat(app.bean(JdbcTemplate.class).queryForObject("SELECT COUNT(*) FROM " + own, Integer.class))
                        .isEqualTo(1);
                assertThat(Sql.count(pay, own) + Sql.count(home, own)).isZero();
                Stub.failingOnce(new IllegalStateException("declined")).run(run);
            });

            assertThatThrownBy(() -> on(PAY, () -> payments().inTransaction(stub.id())))
                    .hasMessage("declined");
            Effects.Done done = on(PAY, () -> payments().inTransaction(stub.id()));

            assertThat(on(PAY, () -> other.bean(Payments.class).inTransaction(stub.id())))
                    .isEqualTo(done);
            assertThat(Sql.count(pay, "effect WHERE stub_id = ?", stub.id())).isEqualTo(1);
        }

        @Test
        void aCallIsNotAnsweredByOneWithItsKeyInAnotherPlace() throws Exception {
            Stub stub = Stub.blocking(run -> {});
            Future<Effects.Done> first = begin(stub, () -> payments().inTransaction(stub.id()));

            Effects.Done atHome = payments().inTransaction(stub.id());
            stub.unblock();

            assertThat(atHome).isNotEqualTo(first.get());
            assertThat(payments().inTransaction(stub.id())).isEqualTo(atHome);
            assertThat(Sql.count(home, "effect WHERE stub_id = ?", stub.id())).isEqualTo(1);
        }

        @Test
        void theCallsOfOneRequestAreReplayedInTheirOwnPlacesInAnyOrder() throws Exception {
            Stub stub = Stub.plain();
            Callable<Effects.Done> call = () -> payments().byRequest(stub.id());

            List<Effects.Done> first =
                    KeyedRequest.serve(stub.id(), () -> List.of(call.call(), on(PAY, call), on(PAY, call)));
            List<Effects.Done> retry =
                    KeyedRequest.serve(stub.id(), () -> List.of(on(PAY, call), on(PAY, call), call.call()));

            assertThat(retry).containsExactly(first.get(1), first.get(2), first.get(0));
            assertThat(Sql.count(home, "effect WHERE stub_id = ?", stub.id())).isEqualTo(1);
            assertThat(Sql.count(pay, "effect WHERE stub_id = ?", stub.id())).isEqualTo(2);
        }

        @Test
        void aNewTransactionInsideOneOnAnotherRouteKeepsItsRecordWithItsRows() throws Exception {
            Stub stub = Stub.plain();
            Stub outer = Stub.plain();

            Effects.Done done = app.transactions().execute(status -> {
                try {
                    Effects.Done inner = on(PAY, () -> payments().inNewTransaction(stub.id()));
                    app.bean(Effects.class).make(outer.id());
                    return inner;
                } catch (Exception e) {
                    throw new AssertionError(e);
                }
            });

            assertThat(on(PAY, () -> payments().inNewTransaction(stub.id()))).isEqualTo(done);
            assertThat(Sql.count(home, "effect WHERE stub_id = ?", outer.id())).isEqualTo(1);
        }

        @Test
        void aRoutedKeyIsRenewedThereAndALockAtHomeWhereItExcludesEveryRoute() throws Exception {
            Stub key = Stub.blocking(run -> {});
            Stub lock = Stub.blocking(run -> {});
            Future<Effects.Done> guarded = begin(key, () -> payments().underLease(key.id()));
            Future<Effects.Done> locked = begin(lock, () -> payments().locked(lock.id()));
            Payments rival = other.bean(Payments.class);

            long renewedLease = System.currentTimeMillis() + 3000;
            String renewed = "idem_record WHERE record_key = ? AND lease_until > ?";

            await().until(() -> Sql.count(pay, renewed, key.id(), renewedLease) == 1
                    && Sql.count(home, renewed, lock.id(), renewedLease) == 1);
            assertThatThrownBy(() -> on(PAY, () -> rival.underLease(key.id())))
                    .isInstanceOf(IdemException.InProgress.class);
            assertThatThrownBy(() -> rival.locked(lock.id())).isInstanceOf(IdemException.Locked.class);
            key.unblock();
            lock.unblock();

            Effects.Done done = guarded.get();
            assertThat(locked.get().run()).isEqualTo(1);
            app.awaitCompletions();
            assertThat(on(PAY, () -> rival.underLease(key.id()))).isEqualTo(done);
        }

        @Test
        void aTokenIsGoodOnceWhateverTheRoute() throws Exception {
            TokenService tokens = app.bean(TokenService.class);
            String token = tokens.createToken("alice");

            on(
                    PAY,
                    () -> app.transactions().execute(status -> {
                        tokens.validateAndConsumeToken(token, "alice");
                        return null;
                    }));

            assertThatThrownBy(() -> tokens.validateAndConsumeToken(token, "alice"))
                    .isInstanceOf(IdemException.Duplicate.class);
        }

        @Test
        void anInstanceThatHasServedNoCallListsSettlesAndPurgesThere() throws Exception {
            Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException("timeout")));
            assertThatThrownBy(() -> on(PAY, () -> payments().underLease(stub.id())))
                    .hasMessage("timeout");
            on(PAY, () -> payments().inTransaction(Stub.plain().id()));
            Database.execute(pay, "UPDATE idem_record SET expires_at = 1 WHERE state = 'D'");

            try (App restarted = setup.set("idem.purge-interval", "50ms").start()) {
                Idem idem = restarted.bean(Idem.class);
                List<KeyInDoubt> doubts = idem.keysInDoubt(10);

                assertThat(doubts).map(KeyInDoubt::key).containsExactly(stub.id());
                assertThat(idem.settleAsNotDone(doubts.get(0))).isTrue();
                await().until(() -> Sql.count(pay, "idem_record WHERE expires_at = 1") == 0);
            }
            assertThat(on(PAY, () -> payments().underLease(stub.id())).run()).isEqualTo(2);
        }
    }

    static class Router {
        @Bean(destroyMethod = "close")
        HikariDataSource homePool(Environment environment) {
            return Sql.pool(environment.getProperty("spring.datasource.url"));
        }

        @Bean(destroyMethod = "close")
        HikariDataSource payPool(Environment environment) {
            return Sql.pool(environment.getProperty(PAY));
        }

        @Bean
        @Primary
        DataSource dataSource(HikariDataSource homePool, HikariDataSource payPool, Environment environment) {
            AbstractRoutingDataSource router = new AbstractRoutingDataSource() {
                @Override
                protected Object determineCurrentLookupKey() {
                    return Route.current();
                }
            };
            router.setTargetDataSources(Map.of(PAY, payPool, "main", homePool));
            if (!environment.containsProperty("no-default")) {
                router.setDefaultTargetDataSource(homePool);
            }
            router.afterPropertiesSet();
            return environment.containsProperty("lazy") ? new LazyConnectionDataSourceProxy(router) : router;
        }
    }

    static class SchemaPerTenant {
        @Bean(destroyMethod = "close")
        HikariDataSource pool(Environment environment) {
            return Sql.pool(environment.getProperty("spring.datasource.url"));
        }

        @Bean
        @Primary
        DataSource dataSource(HikariDataSource pool, Environment environment) {
            String homeCatalog = environment.getProperty("home-catalog");
            String payCatalog = environment.getProperty("pay-catalog");
            return new DelegatingDataSource(pool) {
                @Override
                public Connection getConnection() throws SQLException {
                    Connection connection = super.getConnection();
                    if (homeCatalog == null) {
                        connection.setSchema(Objects.requireNonNullElse(Route.current(), "public"));
                    } else {
                        try (var statement = connection.createStatement()) {
                            statement.execute("USE " + (Route.current() == null ? homeCatalog : payCatalog));
                        }
                    }
                    return connection;
                }
            };
        }
    }

    public static class TenantOfThread implements CurrentTenantIdentifierResolver<String> {
        @Override
        public String resolveCurrentTenantIdentifier() {
            return Objects.requireNonNullElse(Route.current(), "public");
        }

        @Override
        public boolean validateExistingCurrentSessions() {
            return false;
        }
    }

    @AutoConfigurationPackage
    @SuppressWarnings("serial")
    static class HibernateSchemas implements MultiTenantConnectionProvider<String> {
        private final DataSource pool;

        HibernateSchemas(DataSource pool) {
            this.pool = pool;
        }

        @Bean
        static BeanPostProcessor withProvider(ObjectProvider<HibernateSchemas> provider) {
            return new BeanPostProcessor() {
                @Override
                public Object postProcessBeforeInitialization(Object bean, String name) {
                    if (bean instanceof LocalContainerEntityManagerFactoryBean factory) {
                        factory.getJpaPropertyMap()
                                .put("hibernate.multi_tenant_connection_provider", provider.getObject());
                        factory.getJpaPropertyMap().put("hibernate.tenant_identifier_resolver", new TenantOfThread());
                    }
                    return bean;
                }
            };
        }

        @Override
        public Connection getAnyConnection() throws SQLException {
            return pool.getConnection();
        }

        @Override
        public void releaseAnyConnection(Connection connection) throws SQLException {
            connection.close();
        }

        @Override
        public Connection getConnection(String tenant) throws SQLException {
            Connection connection = pool.getConnection();
            connection.setSchema(tenant);
            return connection;
        }

        @Override
        public void releaseConnection(String tenant, Connection connection) throws SQLException {
            connection.setSchema("public");
            connection.close();
        }

        @Override
        public boolean supportsAggressiveRelease() {
            return false;
        }

        @Override
        public boolean isUnwrappableAs(Class<?> type) {
            return false;
        }

        @Override
        public <T> T unwrap(Class<T> type) {
            throw new UnsupportedOperationException();
        }
    }

    @Nested
    class DynamicDataSourceOnDruidWithItsWall extends Cases {
        @Override
        Setup routing() {
            String dynamic = "spring.datasource.dynamic.";
            Setup made = twoDatabases(Backend.POSTGRESQL).withDynamicDataSource();
            return made.set(dynamic + "datasource.pay.url", pay)
                    .set(dynamic + "datasource.pay.username", Database.USER)
                    .set(dynamic + "datasource.pay.type", "com.alibaba.druid.pool.DruidDataSource")
                    .set(dynamic + "datasource.pay.druid.filters", "wall");
        }

        @Override
        <T> T on(String route, Callable<T> work) throws Exception {
            DynamicDataSourceContextHolder.push(route);
            try {
                return work.call();
            } finally {
                DynamicDataSourceContextHolder.poll();
            }
        }
    }

    @Nested
    @Tag("soak")
    class SpringsRouter extends Cases {
        @Override
        Setup routing() {
            return twoDatabases(Backend.MARIADB, Router.class);
        }
    }

    @Nested
    class SpringsRouterBehindALazyProxy extends Cases {
        @Override
        Setup routing() {
            return twoDatabases(Backend.POSTGRESQL, Router.class).set("lazy", true);
        }

        @Test
        void aMethodThatChoosesItsRouteInsideItsTransactionStillWritesThere() throws Exception {
            Stub stub = Stub.plain();

            Effects.Done done = payments().choosingItsRoute(stub.id(), PAY);

            assertThat(other.bean(Payments.class).choosingItsRoute(stub.id(), PAY))
                    .isEqualTo(done);
            assertThat(Sql.count(pay, "effect WHERE stub_id = ?", stub.id())).isEqualTo(1);
        }
    }

    @Nested
    class ASchemaForEachTenant extends Cases {
        @Override
        Setup routing() {
            return twoSchemas(SchemaPerTenant.class);
        }
    }

    @Nested
    @Tag("soak")
    class ACatalogForEachTenant extends Cases {
        @Override
        Setup routing() {
            Setup made = twoDatabases(Backend.MARIADB, SchemaPerTenant.class);
            return made.set("spring.datasource.url", home.replace("jdbc:mariadb", "jdbc:mysql"))
                    .set("home-catalog", home.substring(home.lastIndexOf('/') + 1))
                    .set("pay-catalog", pay.substring(pay.lastIndexOf('/') + 1));
        }
    }

    @Nested
    @Tag("soak")
    class HibernatesMultiTenancy extends Cases {
        @Override
        Setup routing() {
            return twoSchemas(HibernateSchemas.class).with("jpa");
        }

        @Test
        void aSessionThatKeepsItsConnectionNeedsNoSecondFromThePool() throws Exception {
            EntityManagerFactory factory = app.bean(EntityManagerFactory.class);
            HikariDataSource pool = app.bean(HikariDataSource.class);
            List<Connection> taken = new ArrayList<>();
            try (EntityManager session = on(PAY, factory::createEntityManager)) {
                TransactionSynchronizationManager.bindResource(factory, new EntityManagerHolder(session));
                session.createNativeQuery("SELECT 1").getSingleResult();
                while (taken.size() < pool.getMaximumPoolSize() - 1) {
                    taken.add(pool.getConnection());
                }
                Stub stub = Stub.plain();

                on(PAY, () -> payments().inTransaction(stub.id()));
                on(PAY, () -> payments().inNewTransaction(stub.id()));

                assertThat(Sql.count(pay, "effect WHERE stub_id = ?", stub.id()))
                        .isEqualTo(2);
            } finally {
                TransactionSynchronizationManager.unbindResource(factory);
                taken.forEach(JdbcUtils::closeConnection);
            }
        }
    }
}
