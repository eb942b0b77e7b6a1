package dev.idem.it.tenants;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

/** Requests whose tenant is in the header that idem.tenant-header names, on Spring MVC and on WebFlux. */
class TenantHandlerTest {
    private static final String TENANT = "Tenant-Id";

    @RegisterExtension
    static final WebApps APPS = new WebApps(
            server -> Backend.H2.setup(PayoutHandlers.class, Payouts.class).set("idem.tenant-header", TENANT));

    @RestController
    static class PayoutHandlers {
        private final Payouts payouts;

        PayoutHandlers(Payouts payouts) {
            this.payouts = payouts;
        }

        @PostMapping("/client-key")
        @Idempotent
        int clientKey(@RequestBody Effects.Job job) throws Exception {
            return Stub.run(job.stubId());
        }

        @PostMapping("/business-key")
        @Idempotent(key = "#job.stubId")
        Mono<Integer> businessKey(@RequestBody Effects.Job job) {
            return Mono.fromCallable(() -> Stub.run(job.stubId()));
        }

        @PostMapping("/service")
        Mono<Integer> service(@RequestBody Effects.Job job) {
            return payouts.payLater(job.stubId());
        }

        @PostMapping("/merchants/{merchant}")
        @Idempotent(from = Idempotent.From.HEADER, tenant = "#merchant")
        int forMerchant(@PathVariable String merchant, @RequestBody Effects.Job job) throws Exception {
            return payouts.pay(job.stubId());
        }

        @PostMapping("/global")
        @Idempotent(key = "#job.stubId", global = true)
        int global(@RequestBody Effects.Job job) throws Exception {
            return Stub.run(job.stubId());
        }

        @PostMapping("/locked")
        @DistributedLock(key = "#job.stubId")
        int locked(@RequestBody Effects.Job job) throws Exception {
            return Stub.run(job.stubId());
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void eachTenantHasItsOwnKeys(Web server) {
        for (String path : List.of("/client-key", "/business-key", "/service")) {
            Http payout = APPS.on(server).keyed(path, Stub.plain());

            assertThat(Stream.of("acme", "globex", "acme")
                            .map(tenant -> payout.header(TENANT, tenant).send().body()))
                    .as(path)
                    .containsExactly("1", "2", "1");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aRequestWithNoTenantRunsNothing(Web server) {
        Stub stub = Stub.plain();
        for (String path : List.of("/client-key", "/business-key", "/service", "/locked")) {
            Http payout = APPS.on(server).keyed(path, stub);

            assertThat(List.of(
                            payout.send().outcome(),
                            payout.header(TENANT, "").send().outcome()))
                    .as(path)
                    .containsOnly("400 tenant-unknown");
        }
        assertThat(stub.runs()).isZero();
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void theAnnotationNamesTheTenantOfAHandlerAndOfTheServicesThatItCalls(Web server) {
        Http payout = APPS.on(server).keyed("/merchants", Stub.plain());

        assertThat(Stream.of("acme", "globex", "acme")
                        .map(merchant ->
                                payout.path("/merchants/" + merchant).send().toString()))
                .containsExactly("200 1", "200 2", "200 replayed 1");
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aGlobalKeyRunsOnceAndItsResponseStaysWithItsCaller(Web server) {
        Stub stub = Stub.plain();
        Http payout = APPS.on(server).post("/global", stub);

        assertThat(payout.send().outcome()).isEqualTo("200");
        assertThat(payout.send().outcome()).isEqualTo("200 replayed");
        // Another tenant's user of the same name is someone else.
        assertThat(payout.header(TENANT, "globex").send().outcome()).isEqualTo("409 duplicate");
        assertThat(stub.runs()).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void eachTenantHasItsOwnLocks(Web server) {
        Stub stub = Stub.blocking(run -> {});
        Http withdrawal = APPS.on(server).post("/locked", stub);
        CompletableFuture<Http.Reply> holder = withdrawal.header(TENANT, "acme").start();
        stub.awaitEntered();

        List<String> outcomes = Stream.of("acme", "globex")
                .map(tenant -> withdrawal.header(TENANT, tenant).send().outcome())
                .toList();
        stub.unblock();

        assertThat(outcomes).containsExactly("409 locked", "200");
        assertThat(holder.join().outcome()).isEqualTo("200");
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aTokenNeedsATenantAndIsGoodOnlyThere(Web server) {
        App app = APPS.on(server);
        Http endpoint = Http.get(app.port(), "/idempotent-token").user("alice");
        assertThat(endpoint.send().outcome()).isEqualTo("400 tenant-unknown");

        Http payout = app.post("/client-key", Stub.plain())
                .token(endpoint.header(TENANT, "acme").send().field("token"));

        assertThat(payout.send().outcome()).isEqualTo("400 tenant-unknown");
        assertThat(payout.header(TENANT, "globex").send().outcome()).isEqualTo("400 token-invalid");
        assertThat(payout.header(TENANT, "acme").send().outcome()).isEqualTo("200");
    }
}
