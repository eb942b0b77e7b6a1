package dev.idem.it.tenants;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Caller;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.servers.Http;
import dev.idem.spring.CallerResolver;
import dev.idem.spring.TenantResolver;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Only a declaration lets Idem refuse the calls that have no tenant, so tenants without one are an error. */
class TenantDeclarationTest {

    static class CallersWithTenants implements CallerResolver {
        @Override
        public Caller resolve(Request request) {
            return new Caller("alice", "acme");
        }
    }

    static class TenantsByHost implements TenantResolver {
        @Override
        public String resolve(CallerResolver.Request request) {
            return request.header("X-Forwarded-Host");
        }
    }

    @Test
    void aCallerResolverThatGivesAnUndeclaredTenantFailsAndNamesTheUpgradeStep() {
        try (App app = Backend.MEMORY
                .setup(Payouts.class, CallersWithTenants.class)
                .withoutWeb()
                .start()) {
            Payouts payouts = app.bean(Payouts.class);
            Stub stub = Stub.plain();

            assertThatThrownBy(() -> payouts.pay(stub.id()))
                    .hasMessageContainingAll("TenantResolver", "idem.tenant-header");
            assertThatThrownBy(() -> payouts.withdraw("account", stub.id()))
                    .hasMessageContainingAll("TenantResolver", "idem.tenant-header");
            assertThat(stub.runs()).isZero();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aTenantResolverSeesTheRequest(Web server) {
        try (App app = Backend.MEMORY
                .setup(Handlers.class, TenantsByHost.class)
                .on(server)
                .start()) {
            Http payout = app.post("/business-key", Stub.plain());

            assertThat(Stream.of("acme.example", "globex.example", "acme.example", "")
                            .map(host -> payout.header("X-Forwarded-Host", host)
                                    .send()
                                    .outcome()))
                    .containsExactly("201", "201", "201 replayed", "400 tenant-unknown");
        }
    }
}
