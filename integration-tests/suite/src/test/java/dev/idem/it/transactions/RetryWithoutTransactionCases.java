package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.beans.factory.annotation.Autowired;

/** With no rollback to free its key, a retried try must still not be taken for a repeat of the one before it. */
abstract class RetryWithoutTransactionCases {

    /** The work, which a subclass guards and puts under its library's retry advice. */
    abstract static class Orders {
        @Autowired
        private Effects effects;

        public Effects.Done place(String stubId) throws Exception {
            Stub.run(stubId);
            return effects.make(stubId);
        }
    }

    abstract App app(Backend backend);

    @ParameterizedTest
    @CsvSource({"POSTGRESQL, false", "POSTGRESQL, true", "REDIS, false", "REDIS, true"})
    void aHandlerThatThrowsOnceSucceeds(Backend backend, boolean token) {
        App app = app(backend);
        Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));
        Http order = token ? app.post("/orders", stub).token(app.token("alice")) : app.keyed("/orders", stub);

        assertThat(order.send().outcome()).isEqualTo("200");

        assertThat(order.send().outcome()).isEqualTo(token ? "409 duplicate" : "200 replayed");
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void aServiceThatThrowsOnceSucceeds(Backend backend) throws Exception {
        App app = app(backend);
        Orders orders = app.bean(Orders.class);
        Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));

        Effects.Done first = orders.place(stub.id());

        assertThat(orders.place(stub.id())).isEqualTo(first);
        assertThat(app.rows(stub)).isEqualTo(1);
    }
}
