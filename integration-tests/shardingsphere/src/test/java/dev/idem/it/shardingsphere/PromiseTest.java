package dev.idem.it.shardingsphere;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.KeyInDoubt;
import dev.idem.SetupException;
import dev.idem.jdbc.Move;
import dev.idem.jdbc.Transitions;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import dev.idem.store.Digest;
import dev.idem.store.Store;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import javax.sql.DataSource;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Transactional;

/** What a guarded transaction promises with one database behind ShardingSphere, and with several. */
class PromiseTest {

    private static final String PURCHASE = "CREATE TABLE purchase (id INT PRIMARY KEY, status VARCHAR(16))";

    private static final String SHARDED_PURCHASES = Server.SINGLE_TABLES + """
            - !SHARDING
              tables:
                purchase:
                  actualDataNodes: ds${0..1}.purchase
                  databaseStrategy:
                    standard: {shardingColumn: id, shardingAlgorithmName: by_id}
              shardingAlgorithms:
                by_id:
                  type: INLINE
                  props: {algorithm-expression: "ds${id % 2}"}
            """;

    enum Status {
        CREATED,
        PAID
    }

    @EnableAutoConfiguration
    static class Application {}

    static class Shop {
        private final JdbcTemplate jdbc;
        private volatile Runnable beforeCommit = () -> {};

        Shop(JdbcTemplate jdbc) {
            this.jdbc = jdbc;
        }

        public void beforeCommit(Runnable action) {
            beforeCommit = action;
        }

        @Idempotent(key = "#id", waitFor = "0s")
        @Transactional
        public String buy(int id) {
            jdbc.update("INSERT INTO purchase (id, status) VALUES (?, 'CREATED')", id);
            beforeCommit.run();
            return "bought " + id;
        }

        @Idempotent(key = "#id")
        @Transactional(isolation = Isolation.SERIALIZABLE)
        public String buySerializably(int id) {
            return buy(id);
        }
    }

    private final List<ConfigurableApplicationContext> instances = new ArrayList<>();

    @AfterEach
    void close() {
        instances.forEach(ConfigurableApplicationContext::close);
    }

    @ParameterizedTest
    @EnumSource
    void withOneDatabaseACommitThatFailsLeavesTheKeyFree(Server server) throws IOException {
        String url = withPurchases(server);
        try (FaultyLink link = new FaultyLink(server.running().port())) {
            ConfigurableApplicationContext app =
                    start(Server.SINGLE_TABLES, server.running().through(link.port(), url));

            assertExactlyOnceDespite(link, app);
        }
    }

    @Test
    void soItDoesWithAPrimaryAndItsReplica() throws IOException {
        Server server = Server.MARIADB;
        String url = withPurchases(server);
        server.createRecordTable(url);
        try (FaultyLink link = new FaultyLink(server.running().port())) {
            ConfigurableApplicationContext app =
                    start(Server.SINGLE_TABLES + """
                    - !READWRITE_SPLITTING
                      dataSourceGroups:
                        both: {writeDataSourceName: ds0, readDataSourceNames: [ds1]}
                    """, server.running().through(link.port(), url), url);

            assertExactlyOnceDespite(link, app);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aRepeatDoesNotWaitForTheRunningTransaction(Server server) {
        String url = withPurchases(server);
        Shop shop = start(Server.SINGLE_TABLES, url).getBean(Shop.class);
        Shop other = start(Server.SINGLE_TABLES, url).getBean(Shop.class);
        shop.beforeCommit(() -> assertThatThrownBy(
                        () -> CompletableFuture.supplyAsync(() -> other.buy(1)).get(20, TimeUnit.SECONDS))
                .hasCauseInstanceOf(IdemException.InProgress.class));

        assertThat(shop.buy(1)).isEqualTo("bought 1");
        assertThat(other.buy(1)).isEqualTo("bought 1");
    }

    @ParameterizedTest
    @EnumSource
    void serializableCallsTransitionsAndThePurgeWork(Server server) {
        ConfigurableApplicationContext app = start(Server.SINGLE_TABLES, withPurchases(server));
        Shop shop = app.getBean(Shop.class);
        Transitions<Status> orders = Transitions.of(
                        app.getBean(DataSource.class), "purchase", "id", "status", Status.class)
                .allow(Status.CREATED, Status.PAID);
        app.getBean(Store.class).issue(new Digest(1, 1), 0);
        app.getBean(Store.class).issue(new Digest(2, 2), 0);

        assertThat(List.of(shop.buySerializably(1), shop.buySerializably(1))).containsOnly("bought 1");
        assertThat(orders.move(1, Status.PAID)).isEqualTo(new Move.Applied<>());
        assertThat(orders.move(1, Status.PAID)).isEqualTo(new Move.AlreadyThere<>());
        app.getBean(Store.class).purge();
        assertThat(app.getBean(JdbcTemplate.class).queryForList("SELECT state FROM idem_record", String.class))
                .containsOnly("D");
    }

    /** The records are in ds0, which commits. The odd purchases are in ds1, which does not. */
    @ParameterizedTest
    @EnumSource
    void withShardsACommitThatFailsInPartLeavesTheKeyInDoubtAndIsNeverReplayed(Server server) throws IOException {
        String home = withPurchases(server);
        server.createRecordTable(home);
        try (FaultyLink link = new FaultyLink(server.running().port())) {
            ConfigurableApplicationContext app =
                    start(SHARDED_PURCHASES, home, server.running().through(link.port(), withPurchases(server)));
            Shop shop = app.getBean(Shop.class);
            assertThat(List.of(shop.buy(1), shop.buy(2), shop.buy(1)))
                    .containsExactly("bought 1", "bought 2", "bought 1");

            shop.beforeCommit(link::cut);
            assertThat(catchThrowable(() -> shop.buy(3))).isNotNull();

            assertThatThrownBy(() -> shop.buy(3)).isInstanceOf(IdemException.OutcomeUnknown.class);
            assertThat(app.getBean(Idem.class).keysInDoubt(10))
                    .map(KeyInDoubt::key)
                    .containsExactly("3");
        }
    }

    @Test
    void withShardsAMissingOrBroadcastTableIsRefused() {
        Server server = Server.MARIADB;
        String[] urls = {withPurchases(server), withPurchases(server)};
        assertThatThrownBy(() -> start(SHARDED_PURCHASES, urls))
                .rootCause()
                .isInstanceOf(SetupException.class)
                .hasMessageContaining("idem_record in 0 places");

        List.of(urls).forEach(server::createRecordTable);
        assertThatThrownBy(() -> start(SHARDED_PURCHASES + "- !BROADCAST\n  tables: [idem_record]\n", urls))
                .rootCause()
                .isInstanceOf(SetupException.class)
                .hasMessageContaining("idem_record in 2 places");
    }

    private static void assertExactlyOnceDespite(FaultyLink link, ConfigurableApplicationContext app) {
        Shop shop = app.getBean(Shop.class);
        shop.beforeCommit(link::cut);
        assertThat(catchThrowable(() -> shop.buy(1))).isNotNull();
        shop.beforeCommit(() -> {});

        // The pools give out their other broken connections first.
        Machine.until("a retry to succeed", () -> shop.buy(1).equals("bought 1"));
        assertThat(shop.buy(1)).isEqualTo("bought 1");
        assertThat(app.getBean(JdbcTemplate.class).queryForList("SELECT id FROM purchase", Integer.class))
                .containsExactly(1);
    }

    private static String withPurchases(Server server) {
        String url = server.create();
        Database.execute(url, PURCHASE);
        return url;
    }

    private ConfigurableApplicationContext start(String rules, String... urls) {
        ConfigurableApplicationContext app = new SpringApplicationBuilder(Application.class, Shop.class)
                .properties(
                        "spring.application.name=shop",
                        "spring.main.banner-mode=off",
                        "logging.level.root=warn",
                        "spring.datasource.driver-class-name=org.apache.shardingsphere.driver.ShardingSphereDriver",
                        "spring.datasource.url=" + Server.shardingSphere(rules, urls))
                .run();
        instances.add(app);
        return app;
    }
}
