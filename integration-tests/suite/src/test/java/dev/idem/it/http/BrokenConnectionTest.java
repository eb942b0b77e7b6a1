package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.io.EOFException;
import java.net.SocketException;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.transaction.TransactionSystemException;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** Failures that look like a client that has hung up, while the client still waits. */
class BrokenConnectionTest {

    @RegisterExtension
    static final WebApps APPS = new WebApps(server -> Backend.H2.setup(Fragile.class, Gateway.class));

    static class Gateway {

        @Idempotent(from = Idempotent.From.HEADER)
        String charge() {
            throw new IllegalStateException(new EOFException());
        }

        @Idempotent(key = "#orderNo")
        String chargeOrder(String orderNo) {
            throw new IllegalStateException(new EOFException());
        }
    }

    @RestController
    static class Fragile {

        private final Gateway gateway;

        Fragile(Gateway gateway) {
            this.gateway = gateway;
        }

        @PostMapping("/business-key-cut")
        String businessKeyCut() {
            return gateway.chargeOrder(UUID.randomUUID().toString());
        }

        @PostMapping("/service-cut")
        String serviceCut() {
            return gateway.charge();
        }

        @PostMapping("/commit-cut")
        @Idempotent
        @Transactional
        String commitCut() {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void beforeCommit(boolean readOnly) {
                    throw new TransactionSystemException("The commit failed", new SocketException("Broken pipe"));
                }
            });
            return "paid";
        }

        @PostMapping("/gateway-cut")
        @Idempotent
        String gatewayCut() {
            throw new IllegalStateException(new EOFException());
        }
    }

    @ParameterizedTest
    @EnumSource
    void neitherIsAnsweredOrStoredAsASuccess(Web server) {
        Http commit = APPS.on(server).keyed("/commit-cut", Stub.plain());
        Http gateway = commit.path("/gateway-cut");

        assertThat(Stream.of(commit, gateway, gateway)
                        .map(request -> request.send().outcome()))
                .containsExactly("500", "500", "500 replayed");
    }

    @ParameterizedTest
    @EnumSource
    void theFailureOfAGuardedServiceIsNoSuccessEither(Web server) {
        Http request = APPS.on(server).keyed("/service-cut", Stub.plain());

        assertThat(request.send().outcome()).isEqualTo("500");
        assertThat(request.path("/business-key-cut").send().outcome()).isEqualTo("500");
    }
}
