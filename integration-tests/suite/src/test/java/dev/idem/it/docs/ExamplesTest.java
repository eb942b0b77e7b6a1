package dev.idem.it.docs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Caller;
import dev.idem.HeldLock;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.KeyInDoubt;
import dev.idem.TokenService;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.CallerResolver;
import dev.idem.spring.Idempotent;
import dev.idem.spring.TenantResolver;
import dev.idem.store.MemoryStore;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;
import org.springframework.util.Assert;

/** The manual's examples that the shop does not hold. */
class ExamplesTest {

    record Receipt(String id) {}

    record Refund(String number, long amount) {}

    static class Logins {
        @Bean
        CallerResolver callers() {
            return request -> Caller.of(request.header("User-Id"));
        }

        @Bean
        TenantResolver tenants() {
            return request -> request.header("Tenant-Id");
        }
    }

    static class Payouts {
        @Idempotent(key = "#day", tenant = "#merchant")
        public String payOut(String merchant, String day) {
            return UUID.randomUUID().toString();
        }

        @Idempotent(key = "#day")
        public String close(String day) {
            return UUID.randomUUID().toString();
        }
    }

    private final List<Object> done = new ArrayList<>();

    @Test
    void theLambdasDoWhatTheManualSays() {
        try (App app = Backend.MEMORY.setup().withoutWeb().start()) {
            Idem idem = app.bean(Idem.class);
            Refund refund = new Refund("r-1", 10);
            List<Refund> refunds = List.of(refund, refund);
            for (int i = 0; i < 2; i++) {
                Receipt receipt =
                        idem.guard("refund", refund.number()).content(refund).call(Receipt.class, () -> pay(refund));
                idem.forEachNew("import", refunds, Refund::number, this::saveAll);
                assertThat(receipt.id()).isEqualTo("1");
            }
            idem.lock("report", "daily")
                    .waitFor(Duration.ofSeconds(5))
                    .run(() -> publish(HeldLock.current().fencingNumber()));
            TokenService tokens = app.bean(TokenService.class);
            String token = tokens.createToken("alice");
            tokens.validateAndConsumeToken(token, "alice");

            assertThat(done).containsExactly(refund, List.of(refund), 1L);
        }
    }

    @Test
    void anOperatorSettlesEveryKeyInDoubt() {
        try (Idem idem = Idem.builder("shop", new MemoryStore()).build()) {
            assertThatThrownBy(() -> idem.guard("pay", "1").run(() -> Assert.state(false, "timed out")))
                    .hasMessage("timed out");

            for (KeyInDoubt key : idem.keysInDoubt(100)) {
                if (gatewayHasCharge(key.derivedKey("charge"))) {
                    idem.settleAsDone(key);
                } else {
                    idem.settleAsNotDone(key);
                }
            }

            assertThat(idem.guard("pay", "1").call(String.class, () -> "ran")).isEqualTo("ran");
        }
    }

    @Test
    void aResolverKeepsTenantsApart() {
        try (App app = Backend.MEMORY.setup(Handlers.class, Logins.class).start()) {
            Http pay = app.post("/business-key", Stub.plain());
            String northsToken = Http.get(app.port(), "/idempotent-token")
                    .user("alice")
                    .header("Tenant-Id", "north")
                    .send()
                    .field("token");

            assertThat(Stream.of("north", "south", "north")
                            .map(tenant ->
                                    pay.header("Tenant-Id", tenant).send().outcome()))
                    .containsExactly("201", "201", "201 replayed");
            assertThat(pay.path("/own-transaction")
                            .token(northsToken)
                            .header("Tenant-Id", "south")
                            .send()
                            .outcome())
                    .isEqualTo("400 token-invalid");
        }
    }

    @Test
    void aJobMustNameItsTenant() {
        try (App app =
                Backend.MEMORY.setup(Payouts.class, Logins.class).withoutWeb().start()) {
            Idem idem = app.bean(Idem.class);
            Payouts payouts = app.bean(Payouts.class);
            String day = "monday";
            List<String> paid = new ArrayList<>();
            List<String> closed = new ArrayList<>();
            for (String merchant : List.of("north", "south", "north")) {
                paid.add(payouts.payOut(merchant, day));
                String report = idem.runAs(new Caller("nightly-job", merchant), () -> payouts.close(day));
                closed.add(report);
            }

            assertThat(List.of(paid, closed))
                    .allSatisfy(results ->
                            assertThat(results.get(0)).isEqualTo(results.get(2)).isNotEqualTo(results.get(1)));
            assertThatThrownBy(() -> payouts.close(day)).isInstanceOf(IdemException.TenantUnknown.class);
        }
    }

    private Receipt pay(Refund refund) {
        done.add(refund);
        return new Receipt(String.valueOf(done.size()));
    }

    private void saveAll(List<Refund> refunds) {
        done.add(refunds);
    }

    private void publish(long fencingNumber) {
        done.add(fencingNumber);
    }

    private boolean gatewayHasCharge(String key) {
        return done.contains(key);
    }
}
