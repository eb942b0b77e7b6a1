package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Stub;
import dev.idem.spring.Idempotent;
import java.net.ConnectException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.core.JdbcTemplate;

/** Guarded calls whose verdict is reached while their caller's transaction is still open. */
class CallersTransactionTest {

    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> backend.setup(Gateway.class).withoutWeb().set("idem.wait-for", "1s"));

    static class Gateway {
        @Idempotent(key = "#stubId", recover = "find", retryOn = ConnectException.class)
        public CompletableFuture<Integer> charge(String stubId) {
            try {
                return CompletableFuture.completedFuture(Stub.run(stubId));
            } catch (Exception e) {
                return CompletableFuture.failedFuture(e);
            }
        }

        public Optional<Integer> find(String stubId) {
            return Optional.empty();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void aFutureThatFreesItsKeyLetsItsCallerCommit(Backend backend) {
        App app = APPS.on(backend);
        Gateway gateway = app.bean(Gateway.class);
        Stub charge = Stub.of(Stub.failingOnce(new ConnectException()));
        Stub note = Stub.plain();

        app.transactions().executeWithoutResult(status -> {
            assertThatThrownBy(gateway.charge(charge.id())::join).hasCauseInstanceOf(ConnectException.class);
            app.bean(JdbcTemplate.class).update("INSERT INTO effect VALUES (?, '')", note.id());
        });

        assertThat(app.rows(note)).isEqualTo(1);
        assertThat(gateway.charge(charge.id()).join()).isEqualTo(2);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void aSecondBatchSkipsAKeyOfTheFirstAndARollbackFreesBoth(Backend backend) {
        App app = APPS.on(backend);
        List<List<String>> handled = new ArrayList<>();
        Consumer<List<String>> batch =
                keys -> app.bean(Idem.class).forEachNew("import", keys, key -> key, handled::add);

        for (boolean rollBack : List.of(true, false)) {
            handled.clear();
            app.transactions().executeWithoutResult(status -> {
                batch.accept(List.of("a", "b"));
                batch.accept(List.of("b", "c"));
                if (rollBack) {
                    status.setRollbackOnly();
                }
            });
            assertThat(handled).containsExactly(List.of("a", "b"), List.of("c"));
        }

        batch.accept(List.of("a", "b", "c", "d"));
        assertThat(handled).last().isEqualTo(List.of("d"));
    }
}
