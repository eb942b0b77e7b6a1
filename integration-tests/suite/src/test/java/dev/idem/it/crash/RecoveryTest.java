package dev.idem.it.crash;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Attempt;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.CallMonitor;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.net.SocketTimeoutException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.dao.DuplicateKeyException;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

class RecoveryTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Gateway.class, Coupons.class, CallMonitor.class));

    @RestController
    static class Gateway {
        static final Map<String, Integer> CHARGES = new ConcurrentHashMap<>();
        static final Map<String, Stub> LOOKUPS = new ConcurrentHashMap<>();

        @PostMapping("/charges")
        @Idempotent(key = "#job.stubId", recover = "find")
        ResponseEntity<Integer> charge(
                @RequestBody Effects.Job job, @RequestHeader(name = "Reaches", defaultValue = "true") boolean reaches)
                throws Exception {
            if (reaches) {
                CHARGES.merge(Attempt.current().derivedKey("charge"), 1, Integer::sum);
            }
            return ResponseEntity.status(201).body(Stub.run(job.stubId()));
        }

        Optional<ResponseEntity<Integer>> find(Effects.Job job, boolean reaches) throws Exception {
            Stub.run(LOOKUPS.get(job.stubId()).id());
            return Optional.ofNullable(CHARGES.get(Attempt.current().derivedKey("charge")))
                    .map(ResponseEntity::ok);
        }
    }

    static class Coupons {
        private final JdbcTemplate jdbc;

        Coupons(JdbcTemplate jdbc) {
            this.jdbc = jdbc;
            jdbc.execute("CREATE TABLE IF NOT EXISTS coupon (holder VARCHAR(64) PRIMARY KEY, code VARCHAR(64) UNIQUE)");
        }

        @Idempotent(key = "#holder", ignore = "code", recover = "find")
        @Transactional
        public String grant(String holder, String code) {
            jdbc.update("INSERT INTO effect VALUES (?, ?)", holder, code);
            jdbc.update("INSERT INTO coupon VALUES (?, ?)", holder, code);
            return code;
        }

        @Transactional(readOnly = true)
        public Optional<String> find(String holder, String code) {
            assertThat(TransactionSynchronizationManager.isActualTransactionActive())
                    .isTrue();
            return jdbc.queryForList("SELECT code FROM coupon WHERE holder = ?", String.class, holder).stream()
                    .findAny();
        }
    }

    @OnEachStore
    void oneCallerAtATimeRecoversAKeyAndAllGetWhatItFound(Backend backend) {
        Stub lookup = Stub.blocking(run -> {});
        Stub stub = timingOut(lookup);
        Http charge = APPS.on(backend).post("/charges", stub);
        List<Integer> ports =
                List.of(APPS.on(backend).port(), APPS.other(backend).port());
        assertThat(charge.send().status()).isEqualTo(500);

        CallMonitor here = APPS.on(backend).monitor();
        CallMonitor there = APPS.other(backend).monitor();
        int arrivedHere = here.arrivals();
        int arrivedThere = there.arrivals();

        CompletableFuture<List<String>> race = CompletableFuture.supplyAsync(() ->
                Race.of(20, i -> charge.at(ports.get(i % 2)).send().outcome()));
        lookup.awaitEntered();
        here.awaitArrivals(arrivedHere + 10);
        there.awaitArrivals(arrivedThere + 10);
        lookup.unblock();
        List<String> outcomes = race.join();

        assertThat(outcomes).containsOnlyOnce("200").containsOnly("200", "200 replayed");
        assertThat(List.of(stub.runs(), lookup.runs())).containsOnly(1);
    }

    @OnEachStore
    void whenRecoveryFindsNothingTheWorkRunsAgain(Backend backend) {
        Http charge = APPS.on(backend).post("/charges", timingOut(Stub.plain()));
        charge.header("Reaches", "false").send();

        assertThat(List.of(charge.send().toString(), charge.send().toString()))
                .containsExactly("201 2", "201 replayed 2");
    }

    @OnEachStore
    void aRecoveryThatFailsOrIsAnotherCallersLeavesTheKeyInDoubt(Backend backend) {
        Stub stub = timingOut(Stub.of(Stub.failingOnce(new ResponseStatusException(HttpStatus.NOT_FOUND))));
        Http charge = APPS.on(backend).post("/charges", stub);
        charge.send();

        assertThat(charge.send().status()).isEqualTo(404);
        assertThat(charge.user("bob").send().outcome()).isEqualTo("409 outcome-unknown");
        assertThat(charge.send().outcome()).isEqualTo("200");
        assertThat(stub.runs()).isEqualTo(1);
    }

    @OnEachStore
    void withNoRecordLeftTheUniqueIndexLeadsToTheExistingRow(Backend backend) {
        App app = APPS.on(backend);
        JdbcTemplate jdbc = app.bean(JdbcTemplate.class);
        Stub holder = Stub.plain();
        jdbc.update("INSERT INTO coupon VALUES (?, 'old')", holder.id());

        assertThat(app.bean(Coupons.class).grant(holder.id(), "new")).isEqualTo("old");

        assertThat(app.rows(holder)).isZero();
        jdbc.update("DELETE FROM coupon");
        assertThat(app.bean(Coupons.class).grant(holder.id(), "newer")).isEqualTo("old");
    }

    @OnEachStore
    void aViolationOfAnotherIndexIsNotCalledADuplicate(Backend backend) {
        Coupons coupons = APPS.on(backend).bean(Coupons.class);
        String holder = Stub.plain().id();
        coupons.grant(Stub.plain().id(), "taken");

        assertThatThrownBy(() -> coupons.grant(holder, "taken")).isInstanceOf(DuplicateKeyException.class);
        assertThat(coupons.grant(holder, "free")).isEqualTo("free");
    }

    private static Stub timingOut(Stub lookup) {
        Stub stub = Stub.of(Stub.failingOnce(new SocketTimeoutException()));
        Gateway.LOOKUPS.put(stub.id(), lookup);
        return stub;
    }
}
