package dev.idem.it.failures;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** A controller over a transactional service, which says that it has no other effects, and fails. */
class EffectsInTransactionsTest {
    private static final int POOL_SIZE = 2;

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Orders.class)
            .set("spring.datasource.hikari.maximum-pool-size", POOL_SIZE)
            .set("spring.datasource.hikari.connection-timeout", 500));

    /** Each handler leaves all of its work to the stub. */
    @RestController
    static class Orders {
        @PostMapping("/client-key")
        @Idempotent(effects = Idempotent.Effects.TRANSACTIONS)
        int clientKey(@RequestBody Effects.Job job) throws Exception {
            return Stub.run(job.stubId());
        }

        @PostMapping("/business-key")
        @Idempotent(key = "#job.stubId", effects = Idempotent.Effects.TRANSACTIONS)
        int businessKey(@RequestBody Effects.Job job) throws Exception {
            return Stub.run(job.stubId());
        }
    }

    @ParameterizedTest
    @CsvSource({"POSTGRESQL, /client-key", "POSTGRESQL, /business-key", "REDIS, /client-key", "REDIS, /business-key"})
    void failuresBeforeAnyCommitFreeTheKey(Backend backend, String path) {
        App app = APPS.on(backend);
        Stub order = Stub.of(Stub.failingOnce(new IllegalStateException("The transaction rolls back")));
        TransactionTemplate readOnly = app.transactions();
        readOnly.setReadOnly(true);
        Http request = app.keyed(path, Stub.of(run -> {
            if (run == 2) {
                readOnly.execute(status -> app.rows(order));
            }
            if (run <= 2) {
                throw new IllegalStateException("Nothing has been written yet");
            }
            app.bean(Effects.class).makeInTransaction(order.id());
        }));

        assertThat(Stream.generate(() -> request.send().outcome()).limit(5))
                .containsExactly("500", "500", "500", "200", "200 replayed");
        assertThat(app.rows(order)).isEqualTo(1);
    }

    @ParameterizedTest
    @CsvSource({
        "POSTGRESQL, /client-key, 500 replayed",
        "POSTGRESQL, /business-key, 409 outcome-unknown",
        "REDIS, /client-key, 500 replayed",
        "REDIS, /business-key, 409 outcome-unknown"
    })
    void aRollbackAfterAnEarlierCommitFreesNothing(Backend backend, String path, String repeat) {
        App app = APPS.on(backend);
        Stub order = Stub.plain();
        Stub invoice = Stub.of(Stub.failingOnce(new IllegalStateException()));
        Http request = app.keyed(path, Stub.of(run -> {
            app.bean(Effects.class).makeInTransaction(order.id());
            app.bean(Effects.class).makeInTransaction(invoice.id());
        }));

        assertThat(List.of(request.send().outcome(), request.send().outcome())).containsExactly("500", repeat);
        assertThat(app.rows(order)).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void afterThePoolTimesOutTheRetryMakesOneOrder(Backend backend) throws SQLException {
        App app = APPS.on(backend);
        Stub order = Stub.plain();
        Stub handler = Stub.blocking(run -> app.bean(Effects.class).makeInTransaction(order.id()));
        Http request = app.keyed("/business-key", handler);
        CompletableFuture<Http.Reply> first = request.start();
        handler.awaitEntered();

        try (Connection one = app.bean(DataSource.class).getConnection();
                Connection other = app.bean(DataSource.class).getConnection()) {
            assertThat(List.of(one, other)).hasSize(POOL_SIZE);
            handler.unblock();
            assertThat(first.join().status()).isGreaterThanOrEqualTo(500);
        }

        assertThat(request.send().outcome()).isEqualTo("200");
        assertThat(app.rows(order)).isEqualTo(1);
    }
}
