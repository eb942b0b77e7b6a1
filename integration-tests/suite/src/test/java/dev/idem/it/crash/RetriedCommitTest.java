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
import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.retry.annotation.Backoff;
import org.springframework.retry.annotation.EnableRetry;
import org.springframework.retry.annotation.Retryable;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/** Retry advice sees only an exception, and cannot tell what became of the transaction. Idem can. */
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

    @ParameterizedTest
    @CsvSource({"jdbc, false", "jdbc, true", "memory, false", "memory, true"})
    void aHookThatFailsAfterTheCommitDoesNotMakeTheMethodRunAgain(String store, boolean checked) {
        try (App app = billing().set("idem.store", store).start()) {
            Exception failure =
                    checked ? new IOException("No mail server") : new IllegalStateException("No mail server");
            Stub stub = Stub.of(
                    run -> TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                        @Override
                        public void afterCommit() {
                            throwAsKotlinDoes(failure);
                        }
                    }));

            assertThatThrownBy(() -> app.bean(Billing.class).pay(stub.id())).isSameAs(failure);
            assertThat(app.rows(stub)).isEqualTo(1);
        }
    }

    @Test
    void aRetryInATransactionThatTheFirstTryBrokeGetsThatTrysException() {
        try (App app = billing().start()) {
            Billing billing = app.bean(Billing.class);
            Stub stub = Stub.of(run -> app.bean(JdbcTemplate.class).execute("SELECT 1 / 0"));

            app.bean(TransactionTemplate.class).executeWithoutResult(status -> {
                assertThatThrownBy(() -> billing.pay(stub.id())).isInstanceOf(DataIntegrityViolationException.class);
                status.setRollbackOnly();
            });
            assertThat(stub.runs()).isEqualTo(1);
        }
    }

    @SuppressWarnings("unchecked")
    private static <E extends Exception> void throwAsKotlinDoes(Exception failure) throws E {
        throw (E) failure;
    }

    private static Setup billing() {
        return Backend.POSTGRESQL.setup(Billing.class).withoutWeb();
    }

    private static Setup billingBehind(FaultyLink link, Database server) {
        return billing()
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
