package dev.idem.it.crash;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.spring.Idempotent;
import org.junit.jupiter.api.Test;
import org.springframework.retry.annotation.Backoff;
import org.springframework.retry.annotation.EnableRetry;
import org.springframework.retry.annotation.Retryable;
import org.springframework.transaction.annotation.Transactional;

/** A retry cannot tell a commit whose answer was lost from one that failed, and the record can. */
class RetriedCommitTest {

    @EnableRetry
    static class Billing {
        private final Effects effects;

        Billing(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(key = "#stubId")
        @Retryable(backoff = @Backoff(1))
        @Transactional
        public Effects.Done pay(String stubId) throws Exception {
            return effects.make(stubId);
        }
    }

    @Test
    void aRetryAfterALostAnswerGetsTheCommittedResult() throws Exception {
        Database server = Servers.POSTGRESQL.get();
        try (FaultyLink link = new FaultyLink(server.port());
                App app = billingBehind(link, server).start()) {
            Stub stub = losingTheAnswerToItsFirstCommit(link);

            assertThat(app.bean(Billing.class).pay(stub.id()).run()).isEqualTo(1);
            assertThat(app.rows(stub)).isEqualTo(1);
        }
    }

    @Test
    void underALeaseTheRetryRunsNothingAndTheKeyIsInDoubt() throws Exception {
        Database server = Servers.POSTGRESQL.get();
        try (FaultyLink link = new FaultyLink(server.port());
                App app =
                        billingBehind(link, server).set("idem.store", "memory").start()) {
            Stub stub = losingTheAnswerToItsFirstCommit(link);
            Billing billing = app.bean(Billing.class);

            assertThatThrownBy(() -> billing.pay(stub.id())).isNotInstanceOf(IdemException.class);
            assertThatThrownBy(() -> billing.pay(stub.id())).isInstanceOf(IdemException.OutcomeUnknown.class);
            assertThat(app.rows(stub)).isEqualTo(1);
        }
    }

    private static Setup billingBehind(FaultyLink link, Database server) {
        return Backend.POSTGRESQL
                .setup(Billing.class)
                .withoutWeb()
                .set("spring.datasource.url", server.through(link.port(), server.create()) + "?prepareThreshold=0");
    }

    private static Stub losingTheAnswerToItsFirstCommit(FaultyLink link) {
        return Stub.of(run -> {
            if (run == 1) {
                link.loseReplyTo("COMMIT");
            }
        });
    }
}
