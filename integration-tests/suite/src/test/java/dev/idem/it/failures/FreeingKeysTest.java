package dev.idem.it.failures;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.KeyInDoubt;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.net.SocketTimeoutException;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

/** A method in no transaction may have had any effect, so its failure frees its key only with proof that it had none. */
class FreeingKeysTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Payments.class, Ledger.class));

    /** Each method's row stands for a card's charge: no transaction covers it. Its stub is what comes after that. */
    @RestController
    static class Payments {
        private final Effects effects;

        Payments(Effects effects) {
            this.effects = effects;
        }

        @PostMapping("/client-key")
        @Idempotent
        public Effects.Done clientKey(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId());
        }

        @PostMapping("/business-key")
        @Idempotent(key = "#job.stubId")
        public Effects.Done businessKey(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId());
        }

        @Idempotent(key = "#stubId")
        public Effects.Done pay(String stubId) throws Exception {
            return effects.make(stubId);
        }

        @PostMapping("/recovering")
        @Idempotent(recover = "find", onDuplicate = Idempotent.OnDuplicate.REPLAY)
        public String recovering(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId()).id();
        }

        public Optional<String> find(Effects.Job job) {
            return effects.count(job.stubId()) > 0 ? Optional.of("found") : Optional.empty();
        }
    }

    static class Ledger {
        private final JdbcTemplate jdbc;

        Ledger(JdbcTemplate jdbc) {
            this.jdbc = jdbc;
        }

        @Transactional
        public void save() {
            jdbc.update("INSERT INTO effect VALUES ('ledger', '')");
        }

        @Transactional
        public void failToSave(RuntimeException failure) {
            save();
            throw failure;
        }

        @Idempotent(key = "#entry")
        @Transactional
        public int book(String entry, int amount) {
            return amount;
        }

        @DistributedLock(name = "ledger", key = "#entry")
        public void edit(String entry) {}
    }

    @ParameterizedTest
    @CsvSource({
        "POSTGRESQL, /client-key, 500 replayed",
        "POSTGRESQL, /business-key, 409 outcome-unknown",
        "REDIS, /client-key, 500 replayed",
        "REDIS, /business-key, 409 outcome-unknown"
    })
    void aRollbackFurtherInThatIsAnsweredWith500FreesNothing(Backend backend, String path, String repeat) {
        App app = APPS.on(backend);
        Stub stub = Stub.of(run -> {
            if (run <= 3) {
                app.bean(Ledger.class).failToSave(new IllegalStateException());
            }
        });
        Http payment = app.keyed(path, stub);

        List<String> outcomes =
                Stream.generate(() -> payment.send().outcome()).limit(4).toList();

        assertThat(app.rows(stub)).isEqualTo(1);
        assertThat(outcomes).containsExactly("500", repeat, repeat, repeat);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void aRollbackFurtherInLeavesAServicesKeyInDoubt(Backend backend) {
        App app = APPS.on(backend);
        Payments payments = app.bean(Payments.class);
        Stub stub = Stub.of(run -> app.bean(Ledger.class).failToSave(new IllegalStateException()));

        assertThatThrownBy(() -> payments.pay(stub.id())).isInstanceOf(IllegalStateException.class);

        assertThatThrownBy(() -> payments.pay(stub.id())).isInstanceOf(IdemException.OutcomeUnknown.class);
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void aRollbackFurtherInThatIsAnsweredWithA4xxFreesTheKey(Backend backend) {
        App app = APPS.on(backend);
        for (String path : List.of("/client-key", "/business-key", "/recovering")) {
            Http payment = app.keyed(path, Stub.of(run -> {
                if (run == 1) {
                    app.bean(Ledger.class).failToSave(new ResponseStatusException(HttpStatus.PAYMENT_REQUIRED));
                }
            }));

            assertThat(List.of(payment.send().outcome(), payment.send().outcome()))
                    .as(path)
                    .containsExactly("402", "200");
        }
    }

    @ParameterizedTest
    @CsvSource({"POSTGRESQL, false", "POSTGRESQL, true", "REDIS, false", "REDIS, true"})
    void withRecoverATimeoutAfterACommitLeavesAClientsKeyInDoubt(Backend backend, boolean token) {
        App app = APPS.on(backend);
        Stub stub = Stub.of(run -> {
            app.bean(Ledger.class).save();
            throw new SocketTimeoutException();
        });
        Http payment = token ? app.post("/recovering", stub).token(app.token("alice")) : app.keyed("/recovering", stub);
        assertThat(payment.send().outcome()).isEqualTo("500");

        assertThat(app.bean(Idem.class).keysInDoubt(100))
                .extracting(KeyInDoubt::operation)
                .containsOnlyOnce("POST /recovering");
        assertThat(payment.send()).hasToString("200 found");
        assertThat(payment.send()).hasToString("200 replayed found");
        assertThat(stub.runs()).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void withRecoverA4xxAfterACommitIsStillReplayed(Backend backend) {
        App app = APPS.on(backend);
        Http payment = app.keyed("/recovering", Stub.of(run -> {
            app.bean(Ledger.class).save();
            throw new ResponseStatusException(HttpStatus.PAYMENT_REQUIRED);
        }));

        assertThat(List.of(payment.send().outcome(), payment.send().outcome())).containsExactly("402", "402 replayed");
    }

    @ParameterizedTest
    @CsvSource({
        "POSTGRESQL, /client-key, 422 key-reused replayed",
        "POSTGRESQL, /business-key, 409 outcome-unknown",
        "REDIS, /client-key, 422 key-reused replayed",
        "REDIS, /business-key, 409 outcome-unknown"
    })
    void theRefusalOfAGuardedTransactionFurtherInFreesNothing(Backend backend, String path, String repeat) {
        App app = APPS.on(backend);
        Ledger ledger = app.bean(Ledger.class);
        String entry = UUID.randomUUID().toString();
        // The entry is booked in a request, so that it has the same caller as the one that is refused.
        app.keyed(path, Stub.of(run -> ledger.book(entry, 1))).send();
        Stub stub = Stub.of(run -> ledger.book(entry, 2));
        Http payment = app.keyed(path, stub);
        assertThat(payment.send().outcome()).isEqualTo("422 key-reused");

        String outcome = payment.send().outcome();

        assertThat(app.rows(stub)).isEqualTo(1);
        assertThat(outcome).isEqualTo(repeat);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void aBusyLockFurtherInFreesNothing(Backend backend) {
        App app = APPS.on(backend);
        String entry = UUID.randomUUID().toString();
        Stub stub = Stub.of(run -> app.bean(Ledger.class).edit(entry));
        Http payment = app.keyed("/business-key", stub);

        Http.Reply refused = app.bean(Idem.class).lock("ledger", entry).call(payment::send);

        assertThat(refused.outcome()).isEqualTo("409 locked");
        assertThat(payment.send().outcome()).isEqualTo("409 outcome-unknown");
        assertThat(app.rows(stub)).isEqualTo(1);
    }
}
