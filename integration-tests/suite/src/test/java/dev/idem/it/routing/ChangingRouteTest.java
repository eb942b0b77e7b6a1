package dev.idem.it.routing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.baomidou.dynamic.datasource.DynamicRoutingDataSource;
import com.baomidou.dynamic.datasource.annotation.DS;
import com.baomidou.dynamic.datasource.annotation.DSTransactional;
import com.baomidou.dynamic.datasource.toolkit.DynamicDataSourceContextHolder;
import com.zaxxer.hikari.HikariDataSource;
import dev.idem.Idem;
import dev.idem.SetupException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import javax.sql.DataSource;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Primary;
import org.springframework.core.Ordered;
import org.springframework.core.env.Environment;
import org.springframework.jdbc.datasource.AbstractDataSource;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/** Routes that differ between two calls of one key, and places that are missing, down or replaced. */
@Tag("once")
class ChangingRouteTest {

    static class ReaderAndWriter {
        @Bean
        HikariDataSource writer(Environment environment) {
            return Sql.pool(environment.getProperty("spring.datasource.url"));
        }

        @Bean
        HikariDataSource reader(Environment environment) {
            return Sql.pool(environment.getProperty("reader"));
        }

        @Bean
        @Primary
        DataSource dataSource(HikariDataSource writer, HikariDataSource reader) {
            AbstractRoutingDataSource router = new AbstractRoutingDataSource() {
                @Override
                protected Object determineCurrentLookupKey() {
                    return TransactionSynchronizationManager.isCurrentTransactionReadOnly() ? "reader" : "writer";
                }
            };
            router.setTargetDataSources(Map.of("writer", writer, "reader", reader));
            router.afterPropertiesSet();
            return new LazyConnectionDataSourceProxy(router);
        }
    }

    static class OnPay {
        private final Effects effects;

        OnPay(Effects effects) {
            this.effects = effects;
        }

        @DS("pay")
        @Idempotent(key = "#stubId")
        public Effects.Done underLease(String stubId) throws Exception {
            return effects.make(stubId);
        }

        @DS("pay")
        @Idempotent(key = "#stubId")
        @Transactional
        public Effects.Done inTransaction(String stubId) throws Exception {
            return effects.make(stubId);
        }

        @DS("pay")
        @Idempotent(key = "#stubId")
        @DSTransactional
        public Effects.Done inDynamicTransaction(String stubId) throws Exception {
            return effects.make(stubId);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"dataSource", "writer"})
    void withAReaderAndAWriterTheRecordIsOnTheWriterAndInItsTransactions(String named) throws Exception {
        String reader = Servers.h2();
        Setup setup = Backend.H2
                .setup(ReaderAndWriter.class, Payments.class)
                .withoutWeb()
                .set("reader", reader)
                .set("idem.jdbc.data-source", named);
        try (App app = setup.start()) {
            Stub stub = Stub.of(run -> assertThat(Sql.count(setup.get("spring.datasource.url"), "idem_record"))
                    .isZero());
            Callable<String> mail = () -> app.bean(Idem.class)
                    .guard("mail", "1")
                    .call(String.class, () -> Stub.plain().id());
            TransactionTemplate readOnly = app.transactions();
            readOnly.setReadOnly(true);

            Effects.Done done = app.bean(Payments.class).inTransaction(stub.id());
            FutureTask<String> whileReading = new FutureTask<>(mail);
            readOnly.executeWithoutResult(status -> whileReading.run());

            assertThat(app.bean(Payments.class).inTransaction(stub.id())).isEqualTo(done);
            assertThat(mail.call()).isEqualTo(whileReading.get());
            assertThat(Sql.count(reader, "information_schema.tables WHERE table_name = 'IDEM_RECORD'"))
                    .isZero();
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {Ordered.HIGHEST_PRECEDENCE, Ordered.LOWEST_PRECEDENCE - 1})
    void theRouteOfAMethodCountsAndNotThatOfItsCaller(int orderOfRouting) throws Exception {
        String pay = Servers.h2() + ";DB_CLOSE_DELAY=-1";
        Database.execute(pay, Sql.CREATE_EFFECTS);
        try (App app = dynamic(pay)
                .add(OnPay.class)
                .set("spring.datasource.dynamic.aop.order", orderOfRouting)
                .start()) {
            OnPay onPay = app.bean(OnPay.class);
            Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException("declined")));
            assertThatThrownBy(() -> onPay.inDynamicTransaction(stub.id())).hasMessage("declined");

            for (Callable<Effects.Done> call : List.<Callable<Effects.Done>>of(
                    () -> onPay.underLease(stub.id()),
                    () -> onPay.inTransaction(stub.id()),
                    () -> onPay.inDynamicTransaction(stub.id()))) {
                assertThat(call.call()).isEqualTo(onPay(call));
            }

            assertThat(Sql.count(pay, "effect")).isEqualTo(3);
            assertThat(Sql.count(pay, "idem_record")).isEqualTo(3);
        }
    }

    @Test
    void aPoolThatIsReplacedWhileTheApplicationRunsIsFollowed() throws Exception {
        Setup setup = dynamic(Servers.h2()).add(Payments.class);
        try (App app = setup.start()) {
            Stub stub = Stub.plain();
            Effects.Done done = app.bean(Payments.class).inTransaction(stub.id());

            ((DynamicRoutingDataSource) app.bean(DataSource.class))
                    .addDataSource("master", Sql.pool(setup.get("spring.datasource.url")));

            assertThat(app.bean(Payments.class).inTransaction(stub.id())).isEqualTo(done);
            assertThat(app.bean(Payments.class).locked(stub.id()).run()).isEqualTo(2);
        }
    }

    @Test
    void aRouterWithoutADefaultServesKeysAndNeedsANamedHomeForLocks() throws Exception {
        Setup setup = new Setup().withoutWeb().set("idem.store", "jdbc");
        try (HikariDataSource pay = Sql.pool(Servers.h2())) {
            AbstractRoutingDataSource router = new AbstractRoutingDataSource() {
                @Override
                protected Object determineCurrentLookupKey() {
                    return Route.current();
                }
            };
            router.setTargetDataSources(Map.of("pay", pay));
            router.afterPropertiesSet();
            setup.bean("dataSource", router);

            try (App app = setup.start()) {
                Idem idem = app.bean(Idem.class);
                Route.on("pay", () -> idem.guard("op", "1").call(String.class, () -> "first"));

                assertThat(Route.on("pay", () -> idem.guard("op", "1").call(String.class, () -> "second")))
                        .isEqualTo("first");
                assertThatThrownBy(() -> idem.lock("report", "1").run(() -> {}))
                        .isInstanceOf(SetupException.class)
                        .hasMessageContaining("idem.jdbc.home");
            }
            assertThat(setup.set("idem.jdbc.home", "other").startupFailure()).hasMessageContaining("[pay]");
            try (App app = setup.set("idem.jdbc.home", "pay").start()) {
                app.bean(Idem.class)
                        .lock("report", "1")
                        .run(() -> assertThat(Sql.count(pay.getJdbcUrl(), "idem_record WHERE operation = 'report'"))
                                .isEqualTo(1));
            }
        }
    }

    @Test
    void aGroupThatTakesTurnsAmongItsMembersHasOnePlaceForAKey() throws Exception {
        Setup setup = Backend.H2.setup().withoutWeb().withDynamicDataSource();
        for (String member : List.of("pay_1", "pay_2", "pay_3")) {
            setup.set("spring.datasource.dynamic.datasource." + member + ".url", Servers.h2());
        }
        try (App app = setup.start()) {
            for (String value : List.of("first", "second", "third")) {
                assertThat(onPay(() -> app.bean(Idem.class).guard("op", "1").call(String.class, () -> value)))
                        .isEqualTo("first");
            }
        }
    }

    @Test
    void aSchemaThatATenantHasLeftOnAPooledConnectionDoesNotBecomeTheHome() throws Exception {
        String url = Servers.POSTGRESQL.get().create();
        Database.execute(url, "CREATE SCHEMA pay");
        try (HikariDataSource pool = Sql.pool(url)) {
            pool.setMaximumPoolSize(1);
            DataSource neverResets = new DelegatingDataSource(pool) {
                @Override
                public Connection getConnection() throws SQLException {
                    Connection connection = super.getConnection();
                    if (Route.current() != null) {
                        connection.setSchema(Route.current());
                    }
                    return connection;
                }
            };
            Route.on("pay", neverResets::getConnection).close();

            try (App app =
                    new Setup().withoutWeb().bean("dataSource", neverResets).start()) {
                Route.on("pay", neverResets::getConnection).close();
                app.bean(Idem.class)
                        .lock("report", "1")
                        .run(() ->
                                assertThat(Sql.count(url, "public.idem_record")).isEqualTo(1));
            }
        }
    }

    @Test
    void aTargetThatItsRouterKeepsItselfIsLetGoOnceItIsClosed() throws Exception {
        String url = Servers.h2();
        HikariDataSource pay = Sql.pool(url);
        try (HikariDataSource home = Sql.pool(Servers.h2())) {
            AbstractRoutingDataSource router = new AbstractRoutingDataSource() {
                @Override
                protected Object determineCurrentLookupKey() {
                    return Route.current();
                }

                @Override
                protected DataSource determineTargetDataSource() {
                    return Route.current() == null ? home : pay;
                }
            };
            router.setTargetDataSources(Map.of());
            router.setDefaultTargetDataSource(home);
            router.afterPropertiesSet();
            try (App app = new Setup().withoutWeb().bean("dataSource", router).start()) {
                Idem idem = app.bean(Idem.class);
                Route.on("pay", () -> idem.guard("op", "1").call(String.class, () -> "ran"));
                pay.close();

                assertThat(idem.keysInDoubt(1)).isEmpty();

                assertThat(Sql.count(url, "information_schema.sessions")).isEqualTo(1);
            }
        }
    }

    @Test
    void aRouterThatHidesItsTargetsRunsNothingOnTheOthers() {
        try (HikariDataSource home = Sql.pool(Servers.h2());
                HikariDataSource pay = Sql.pool(Servers.h2())) {
            DataSource byHand = new AbstractDataSource() {
                @Override
                public Connection getConnection() throws SQLException {
                    return (Route.current() == null ? home : pay).getConnection();
                }

                @Override
                public Connection getConnection(String user, String password) throws SQLException {
                    return getConnection();
                }
            };
            try (App app = new Setup().withoutWeb().bean("dataSource", byHand).start()) {
                Idem idem = app.bean(Idem.class);

                assertThatThrownBy(() ->
                                Route.on("pay", () -> idem.guard("op", "1").call(String.class, () -> "ran")))
                        .isInstanceOf(SetupException.class)
                        .hasMessageContaining("AbstractRoutingDataSource");
            }
        }
    }

    @Test
    void aRouteToAReadOnlyDatabaseRunsNothingAndNamesTheCause() {
        String replica = Servers.POSTGRESQL.get().create() + "?options=-c%20default_transaction_read_only=on";
        try (App app = dynamic(replica).add(Payments.class).start()) {
            Stub stub = Stub.plain();

            assertThatThrownBy(() -> onPay(() -> app.bean(Payments.class).underLease(stub.id())))
                    .isInstanceOf(SetupException.class)
                    .hasMessageContainingAll("pay", "is read-only");
            assertThat(stub.runs()).isZero();
            assertThat(app.bean(Idem.class).keysInDoubt(1)).isEmpty();
        }
    }

    @Test
    void aPlaceThatIsDownCostsNoOtherItsLeasesAndGetsItsResultLater() throws Exception {
        Database server = Servers.POSTGRESQL.get();
        String pay = server.create();
        try (FaultyLink link = new FaultyLink(server.port());
                App app = dynamic(server.through(link.port(), pay))
                        .set("spring.datasource.dynamic.hikari.connection-timeout", 1000)
                        .set("idem.lease", "600ms")
                        .start()) {
            Idem idem = app.bean(Idem.class);
            String home = app.context().getEnvironment().getProperty("spring.datasource.url");

            onPay(() -> idem.guard("op", "1").call(String.class, () -> {
                link.down(true);
                idem.lock("report", "1")
                        .run(() -> await().during(Duration.ofMillis(1500))
                                .atMost(Duration.ofMillis(2500))
                                .until(() ->
                                        Sql.count(home, "idem_record WHERE lease_until > ?", System.currentTimeMillis())
                                                == 1));
                return "first";
            }));
            link.down(false);

            await().until(() -> Sql.count(pay, "idem_record WHERE state = 'D'") == 1);
        }
    }

    @Test
    void anOperatorMustNameThePlaceOfAKeyThatIsInTwo() throws IOException {
        String pay = Servers.h2() + ";DB_CLOSE_DELAY=-1";
        Database.execute(pay, Sql.CREATE_EFFECTS);
        try (App app = dynamic(pay)
                .add(Payments.class)
                .with("actuator")
                .set("spring.main.web-application-type", "servlet")
                .set("management.endpoints.web.exposure.include", "idem")
                .set("management.endpoint.idem.access", "unrestricted")
                .start()) {
            Stub stub = Stub.of(run -> {
                throw new IllegalStateException("timeout");
            });
            Callable<Effects.Done> call = () -> app.bean(Payments.class).underLease(stub.id());
            assertThatThrownBy(call::call).hasMessage("timeout");
            assertThatThrownBy(() -> onPay(call)).hasMessage("timeout");
            Http.Reply listing = Http.get(app.port(), "/actuator/idem").send();
            String path = "/actuator/idem/" + listing.field("id");

            assertThat(listing.toString()).contains("\"place\":\"pay\"", "\"place\":\"master\"");
            assertThat(Http.post(app.port(), path)
                            .json("{'outcome':'done'}")
                            .send()
                            .status())
                    .isEqualTo(400);
            assertThat(Http.post(app.port(), path)
                            .json("{'outcome':'done','place':'pay'}")
                            .send()
                            .toString())
                    .contains("true");
            assertThat(Sql.count(pay, "idem_record WHERE state = 'D'")).isEqualTo(1);
            assertThat(app.bean(Idem.class).keysInDoubt(10)).hasSize(1);
        }
    }

    private static Setup dynamic(String pay) {
        return Backend.H2
                .setup()
                .withoutWeb()
                .withDynamicDataSource()
                .set("spring.datasource.dynamic.datasource.pay.url", pay)
                .set("spring.datasource.dynamic.datasource.pay.username", Database.USER);
    }

    private static <T> T onPay(Callable<T> work) throws Exception {
        DynamicDataSourceContextHolder.push("pay");
        try {
            return work.call();
        } finally {
            DynamicDataSourceContextHolder.poll();
        }
    }
}
