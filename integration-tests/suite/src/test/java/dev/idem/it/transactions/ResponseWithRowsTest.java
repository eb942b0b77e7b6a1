package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.OnEachServer;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.http.HttpStatus;
import org.springframework.retry.annotation.EnableRetry;
import org.springframework.retry.annotation.Retryable;
import org.springframework.stereotype.Controller;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.ResponseBody;
import org.springframework.web.bind.annotation.ResponseStatus;

/** A plain handler's response commits with its rows, so a crash just after the commit costs a repeat nothing. */
class ResponseWithRowsTest {

    @RegisterExtension
    static final WebApps APPS =
            new WebApps(server -> Backend.POSTGRESQL.setup(Orders.class).with("thymeleaf"));

    @Controller
    @EnableRetry(proxyTargetClass = true)
    static class Orders {

        /** A retry on one method of a class does not stand around the others. */
        @Retryable
        public void unrelated() {}

        @PostMapping("/body")
        @Idempotent
        @Transactional
        @ResponseBody
        @ResponseStatus(HttpStatus.CREATED)
        public Effects.Job body(@RequestBody Effects.Job job) {
            failAfterCommit();
            return job;
        }

        @PostMapping("/nothing")
        @Idempotent
        @Transactional
        @ResponseStatus(HttpStatus.NO_CONTENT)
        public void nothing() {
            failAfterCommit();
        }

        @PostMapping("/redirect")
        @Idempotent
        @Transactional
        public String redirect() {
            failAfterCommit();
            return "redirect:/thanks";
        }

        /** The request fails as a crash would, so only what the transaction holds can be replayed. */
        private void failAfterCommit() {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCommit() {
                    throw new IllegalStateException("after the commit");
                }
            });
        }
    }

    @OnEachServer
    void aBodyAStatusAndARedirectAreInTheTransaction(Web server) {
        App app = APPS.on(server);
        Stub stub = Stub.plain();

        assertThat(repeatAfterFailure(app.keyed("/body", stub)))
                .hasToString("201 replayed {\"stubId\":\"" + stub.id() + "\"}");
        assertThat(repeatAfterFailure(app.keyed("/nothing", stub)).outcome()).isEqualTo("204 replayed");
        Http.Reply redirect = repeatAfterFailure(app.keyed("/redirect", stub));
        assertThat(redirect.outcome()).isEqualTo(server == Web.NETTY ? "303 replayed" : "302 replayed");
        assertThat(redirect.header("Location")).endsWith("/thanks");
    }

    private static Http.Reply repeatAfterFailure(Http request) {
        assertThat(request.send().status()).isEqualTo(500);
        return request.send();
    }
}
