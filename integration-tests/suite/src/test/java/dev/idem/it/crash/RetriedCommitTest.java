package dev.idem.it.crash;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Servers;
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
                App app = Backend.POSTGRESQL
                        .setup(Billing.class)
                        .withoutWeb()
                        .set(
                                "spring.datasource.url",
                                server.through(link.port(), server.create()) + "?prepareThreshold=0")
                        .start()) {
            Stub stub = Stub.of(run -> {
                if (run == 1) {
                    link.loseReplyTo("COMMIT");
                }
            });

            assertThat(app.bean(Billing.class).pay(stub.id()).run()).isEqualTo(1);
            assertThat(app.rows(stub)).isEqualTo(1);
        }
    }
}
