package dev.idem.it.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.stripe.StripeClient;
import com.stripe.model.Charge;
import com.stripe.param.ChargeCreateParams;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import dev.idem.spring.client.IdempotencyInterceptor;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.MediaType;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;

/** Whole journeys between a caller and a guarded service. */
@Tag("once")
class ChainTest {
    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Handlers.class, Charges.class));

    @RestController
    static class Charges {
        private final Effects effects;

        Charges(Effects effects) {
            this.effects = effects;
        }

        @PostMapping("/v1/charges")
        @Idempotent(anonymous = true)
        @Transactional
        Map<String, Object> charge(@RequestParam long amount, @RequestParam String description) throws Exception {
            return Map.of("object", "charge", "id", effects.make(description).id(), "amount", amount);
        }
    }

    @RestController
    static class Front {
        private final Effects effects;
        private final RestClient payments;

        Front(Effects effects, @Value("${test.payments}") String address) {
            this.effects = effects;
            payments = RestClient.builder()
                    .baseUrl(address)
                    .requestInterceptor(new IdempotencyInterceptor())
                    .build();
        }

        @PostMapping("/order")
        @Idempotent
        @Transactional
        String order(@RequestBody Effects.Job job, @RequestHeader(defaultValue = "false") boolean stall)
                throws Exception {
            effects.make(job.stubId());
            String payment = payments.post()
                    .uri("/own-transaction")
                    .header("User-Id", "front")
                    .contentType(MediaType.APPLICATION_JSON)
                    .body(job)
                    .retrieve()
                    .body(String.class);
            if (stall) {
                System.out.println("Paid, and not yet committed");
                Forked.hangUntilKilled();
            }
            return payment;
        }
    }

    @Test
    void stripesClientMakesOneChargeThoughItsFirstResponseIsSwallowed() throws Exception {
        App app = APPS.on(Backend.POSTGRESQL);
        Stub stub = Stub.plain();
        try (FaultyLink link = new FaultyLink(app.port())) {
            // It retries after a timeout, but not after a closed connection.
            link.swallowReplyTo(stub.id());
            StripeClient stripe = StripeClient.builder()
                    .setApiKey("none")
                    .setApiBase("http://127.0.0.1:" + link.port())
                    .setMaxNetworkRetries(2)
                    .setReadTimeout(1500)
                    .build();

            Charge charge = stripe.v1()
                    .charges()
                    .create(ChargeCreateParams.builder()
                            .setAmount(1999L)
                            .setDescription(stub.id())
                            .build());

            assertThat(charge.getAmount()).isEqualTo(1999);
            assertThat(charge.getLastResponse().headers().firstValue("Idempotent-Replayed"))
                    .hasValue("true");
        }
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @Test
    void aServiceKilledBetweenItsDownstreamCallAndItsCommitLeavesOneEffectInEach() {
        App back = APPS.on(Backend.POSTGRESQL);
        Setup front = Backend.POSTGRESQL.setup(Front.class).set("test.payments", "http://127.0.0.1:" + back.port());
        Stub stub = Stub.plain();
        try (Forked doomed = front.fork();
                App successor = front.start()) {
            Http order = successor.keyed("/order", stub);
            CompletableFuture<Http.Reply> lost =
                    order.at(doomed.port()).header("stall", "true").start();
            Machine.until("the payment", () -> doomed.process().output().contains("Paid, and not yet committed"));
            doomed.process().kill();

            assertThatThrownBy(lost::join).hasCauseInstanceOf(IOException.class);
            assertThat(order.send().toString()).startsWith("200 {\"run\":1");
            assertThat(List.of(successor.rows(stub), back.rows(stub))).containsExactly(1, 1);
        }
    }
}
