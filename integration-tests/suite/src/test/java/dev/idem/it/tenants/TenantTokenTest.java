package dev.idem.it.tenants;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Tokens for handlers that need no tenant from the request, whose clients may have none to give the token endpoint. */
class TenantTokenTest {
    private static final String TENANT = "Tenant-Id";

    @RegisterExtension
    static final WebApps APPS =
            new WebApps(server -> Backend.H2.setup(PayoutHandlers.class).set("idem.tenant-header", TENANT));

    @RestController
    static class PayoutHandlers {
        @PostMapping("/merchants/{merchant}")
        @Idempotent(tenant = "#merchant")
        int forMerchant(@PathVariable String merchant, @RequestBody Effects.Job job) throws Exception {
            return Stub.run(job.stubId());
        }

        @PostMapping("/global")
        @Idempotent(global = true)
        int global(@RequestBody Effects.Job job) throws Exception {
            return Stub.run(job.stubId());
        }
    }

    @ParameterizedTest
    @CsvSource({"/merchants/acme, ''", "/merchants/acme, acme", "/global, ''", "/global, acme"})
    void aTokenIsGoodForOneRequestWithOrWithoutATenantOfItsOwn(String path, String tenant) {
        App app = APPS.on(Web.TOMCAT);
        Stub stub = Stub.plain();
        String token = Http.get(app.port(), "/idempotent-token")
                .user("alice")
                .header(TENANT, tenant)
                .send()
                .field("token");
        Http payout = app.post(path, stub).header(TENANT, tenant).token(token);

        assertThat(payout.send().outcome()).isEqualTo("200");

        assertThat(payout.send().outcome()).isEqualTo("409 duplicate");
        assertThat(payout.path("/merchants/globex").send().status()).isBetween(400, 499);
        assertThat(stub.runs()).isEqualTo(1);
    }
}
