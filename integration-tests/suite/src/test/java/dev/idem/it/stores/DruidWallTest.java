package dev.idem.it.stores;

import static org.assertj.core.api.Assertions.assertThat;

import com.alibaba.druid.pool.DruidDataSource;
import dev.idem.HeldLock;
import dev.idem.Idem;
import dev.idem.KeyInDoubt;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.OnEachDatabase;
import dev.idem.it.rig.Stub;
import dev.idem.jdbc.Move;
import dev.idem.jdbc.Transitions;
import dev.idem.servers.Database;
import dev.idem.servers.Http;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import javax.sql.DataSource;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;

/** An application whose pool is Druid, with the wall filter at its defaults. */
@Tag("once")
@Tag("patient")
class DruidWallTest {

    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> backend.setup(Handlers.class, Pool.class).set("idem.wait-for", "0s"));

    static class Pool {
        @Bean
        DruidDataSource dataSource(@Value("${spring.datasource.url}") String url) throws SQLException {
            DruidDataSource pool = new DruidDataSource();
            pool.setUrl(url);
            pool.setUsername(Database.USER);
            pool.setFilters("wall");
            return pool;
        }
    }

    enum Status {
        CREATED,
        PAID
    }

    @OnEachDatabase
    void aRepeatIsInProgressWhileTheTransactionRunsAndIsThenReplayed(Backend backend) {
        App app = APPS.on(backend);
        Stub stub = Stub.blocking(run -> {});
        Http request = app.keyed("/own-transaction", stub);
        Http repeat = request.at(APPS.other(backend).port());

        CompletableFuture<Http.Reply> first = request.start();
        stub.awaitEntered();
        assertThat(repeat.send().outcome()).isEqualTo("409 in-progress");
        stub.unblock();

        assertThat(first.join().outcome()).isEqualTo("201");
        assertThat(repeat.send().outcome()).isEqualTo("201 replayed");
        assertThat(app.rows(stub)).isOne();
    }

    @OnEachDatabase
    void keysAndTokensWorkOnceWhereverTheTransactionIs(Backend backend) {
        App app = APPS.on(backend);
        for (String path : List.of("/own-transaction", "/service-transaction", "/no-transaction")) {
            Stub stub = Stub.plain();
            Http byKey = app.keyed(path, stub);
            Http byToken = app.post(path, stub).token(app.token("alice"));

            assertThat(List.of(byKey, byKey, byToken, byToken))
                    .map(request -> request.send().outcome())
                    .containsExactly("201", "201 replayed", "201", "409 duplicate");
            assertThat(app.rows(stub)).isEqualTo(2);
        }
    }

    @OnEachDatabase
    void aLockIsReleasedAndItsFencingNumberGrows(Backend backend) {
        List<Long> numbers = new ArrayList<>();
        for (App app : List.of(APPS.on(backend), APPS.other(backend))) {
            app.bean(Idem.class)
                    .lock("stock", "book")
                    .run(() -> numbers.add(HeldLock.current().fencingNumber()));
        }

        assertThat(numbers.get(1)).isGreaterThan(numbers.get(0));
    }

    @OnEachDatabase
    void aBatchRunsOnlyItsNewElements(Backend backend) {
        App app = APPS.on(backend);
        Idem idem = app.bean(Idem.class);
        List<String> saved = new ArrayList<>();

        idem.forEachNew("import", List.of("a", "b"), item -> item, saved::addAll);
        app.transactions()
                .executeWithoutResult(
                        status -> idem.forEachNew("import", List.of("b", "c", "d"), item -> item, saved::addAll));
        idem.forEachNew("import", List.of("a", "d", "e"), item -> item, saved::addAll);

        assertThat(saved).containsExactly("a", "b", "c", "d", "e");
    }

    @OnEachDatabase
    void thePurgeDeletesWhatHasExpiredAndTheOperatorSeesWhatIsInDoubt(Backend backend) {
        App app = APPS.on(backend);
        Store store = app.bean(Store.class);
        Label label = new Label(app.context().getEnvironment().getProperty("idem.namespace"), "pay", "", "order-1");
        Digest expired = new Digest(1, 1);
        store.issue(expired, 0);
        store.claim(new Claim(
                new Digest(2, 2),
                1,
                Digest.NONE,
                Digest.NONE,
                false,
                false,
                new Claim.Times(0, 60_000, 60_000),
                label));

        store.purge();

        assertThat(app.bean(JdbcTemplate.class)
                        .queryForList("SELECT id FROM idem_record WHERE id = ?", expired.bytes()))
                .isEmpty();
        assertThat(app.bean(Idem.class).keysInDoubt(10)).map(KeyInDoubt::key).containsExactly("order-1");
    }

    @OnEachDatabase
    void aTransitionIsAppliedOnce(Backend backend) {
        App app = APPS.on(backend);
        app.bean(JdbcTemplate.class).execute("CREATE TABLE purchase (id INT PRIMARY KEY, status VARCHAR(16))");
        app.bean(JdbcTemplate.class).update("INSERT INTO purchase VALUES (1, 'CREATED')");
        Transitions<Status> orders = Transitions.of(
                        app.bean(DataSource.class), "purchase", "id", "status", Status.class)
                .allow(Status.CREATED, Status.PAID);

        assertThat(orders.move(1, Status.PAID)).isEqualTo(new Move.Applied<>());
        assertThat(orders.move(1, Status.PAID)).isEqualTo(new Move.AlreadyThere<>());
    }
}
