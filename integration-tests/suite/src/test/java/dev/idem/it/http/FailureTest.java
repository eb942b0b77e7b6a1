package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import org.springframework.web.server.ResponseStatusException;

/** The rows for exceptions in the table of what a repeat gets. */
class FailureTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Handlers.class, More.class, Errors.class));

    static class Declined extends RuntimeException {
        private static final long serialVersionUID = 1L;
    }

    @RestControllerAdvice
    static class Errors {
        private final AtomicInteger handled = new AtomicInteger();

        @ExceptionHandler(Declined.class)
        ResponseEntity<String> declined() {
            return ResponseEntity.status(402).body("declined " + handled.incrementAndGet());
        }

        @ExceptionHandler(IOException.class)
        ResponseEntity<String> broken() {
            return ResponseEntity.status(502).body("broken " + handled.incrementAndGet());
        }
    }

    @RestController
    static class More {
        private final Effects effects;

        More(Effects effects) {
            this.effects = effects;
        }

        @PostMapping("/after-commit")
        @Idempotent
        void afterCommit(@RequestBody Effects.Job job) throws Exception {
            effects.makeInTransaction(job.stubId());
            throw new Declined();
        }

        @PostMapping("/after-commit-by-business-key")
        @Idempotent(key = "#job.stubId")
        void afterCommitByBusinessKey(@RequestBody Effects.Job job) throws Exception {
            afterCommit(job);
        }

        @PostMapping("/rules")
        @Idempotent(key = "#job.stubId", retryOn = IOException.class)
        Effects.Done retries(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId());
        }

        @PostMapping("/final")
        @Idempotent(keepOn = Declined.class)
        @Transactional
        Effects.Done keeps(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId());
        }

        @PostMapping("/envelope")
        @Idempotent(key = "#job.stubId", unless = "#result.startsWith('error')")
        String envelope(@RequestBody Effects.Job job) throws Exception {
            try {
                return "ok " + effects.makeInTransaction(job.stubId()).run();
            } catch (Declined e) {
                return "error";
            }
        }

        @PostMapping("/rollback-only")
        @Idempotent
        @Transactional
        String rollbackOnly(@RequestBody Effects.Job job) throws Exception {
            if (effects.make(job.stubId()).run() == 1) {
                TransactionAspectSupport.currentTransactionStatus().setRollbackOnly();
                return "error";
            }
            return "ok";
        }

        @PostMapping("/unwritable")
        @Idempotent
        @Transactional
        Unwritable unwritable(@RequestBody Effects.Job job) throws Exception {
            return new Unwritable(effects.make(job.stubId()).run());
        }
    }

    public record Unwritable(int run) {
        @Override
        public int run() {
            if (run == 1) {
                throw new UnsupportedOperationException();
            }
            return run;
        }
    }

    @OnEachStore
    void withNoTransactionAClientsKeyGetsTheSameError(Backend backend) {
        Stub stub = Stub.of(Stub.failingOnce(new Declined()));
        Http order = APPS.on(backend).keyed("/no-transaction", stub);

        Http.Reply first = order.send();
        Http.Reply repeat = order.send();

        assertThat(repeat.outcome()).isEqualTo("402 replayed");
        assertThat(repeat.body()).startsWith("declined").isEqualTo(first.body());
        assertThat(stub.runs()).isEqualTo(1);
    }

    @OnEachStore
    void anErrorThatTheContainerRendersIsRepeatedToo(Backend backend) {
        Map<Exception, String> outcomes =
                Map.of(new IllegalStateException(), "500", new ResponseStatusException(HttpStatus.GONE, "gone"), "410");
        outcomes.forEach((failure, status) -> {
            Stub stub = Stub.of(Stub.failingOnce(failure));
            Http order = APPS.on(backend).keyed("/no-transaction", stub);

            assertThat(order.send().field("status")).isEqualTo(status);
            Http.Reply repeat = order.send();
            assertThat(repeat.outcome()).isEqualTo(status + " replayed");
            assertThat(repeat.field("path")).isEqualTo("/no-transaction");
            assertThat(stub.runs()).isEqualTo(1);
        });
    }

    @OnEachStore
    void withNoTransactionABusinessKeyRunsAgainOnlyAfterA4xx(Backend backend) {
        assertThat(twice(backend, "/business-key", new Declined())).containsExactly("402", "201");
        assertThat(twice(backend, "/business-key", new SocketTimeoutException()))
                .containsExactly("502", "409 outcome-unknown");
    }

    @OnEachStore
    void aThrowAfterACommitNeverRunsAgain(Backend backend) {
        App app = APPS.on(backend);
        Stub stub = Stub.plain();
        Http byClient = app.keyed("/after-commit", stub);
        Http byBusiness = app.post("/after-commit-by-business-key", stub);

        assertThat(Stream.of(byClient, byClient, byBusiness, byBusiness)
                        .map(request -> request.send().outcome()))
                .containsExactly("402", "402 replayed", "402", "409 outcome-unknown");
        assertThat(app.rows(stub)).isEqualTo(2);
    }

    @OnEachStore
    void aCheckedExceptionCommitsAndSoIsFinal(Backend backend) {
        assertThat(twice(backend, "/own-transaction", new IOException())).containsExactly("502", "502 replayed");
        assertThat(twice(backend, "/service-transaction", new IOException())).containsExactly("502", "502 replayed");
    }

    @OnEachStore
    void retryOnAndKeepOnOverruleTheTable(Backend backend) {
        assertThat(twice(backend, "/rules", new SocketTimeoutException())).containsExactly("502", "200");
        assertThat(twice(backend, "/final", new Declined())).containsExactly("402", "402 replayed");
        assertThat(twice(backend, "/final", new IllegalStateException())).containsExactly("500", "200");
    }

    @OnEachStore
    void anErrorInAnEnvelopeFreesTheKeyWithUnless(Backend backend) {
        Http pay = APPS.on(backend).post("/envelope", Stub.of(Stub.failingOnce(new Declined())));

        assertThat(Stream.generate(() -> pay.send().body()).limit(3)).containsExactly("error", "ok 2", "ok 2");
    }

    @OnEachStore
    void aMethodThatMarksItsOwnRollbackIsAnsweredAndRunsAgain(Backend backend) {
        Stub stub = Stub.plain();
        Http order = APPS.on(backend).keyed("/rollback-only", stub);

        assertThat(Stream.generate(() -> order.send().body()).limit(3)).containsExactly("error", "ok", "ok");
        assertThat(APPS.on(backend).rows(stub)).isEqualTo(1);
    }

    @OnEachStore
    void aResponseThatCannotBeWrittenNeverLeadsToTwoRows(Backend backend) {
        Stub stub = Stub.plain();
        Http order = APPS.on(backend).keyed("/unwritable", stub);

        assertThat(order.send().status()).isGreaterThanOrEqualTo(500);

        assertThat(order.send().outcome()).isEqualTo(backend.isDatabase() ? "200" : "409 duplicate");
        assertThat(APPS.on(backend).rows(stub)).isEqualTo(1);
    }

    private static List<String> twice(Backend backend, String path, Exception firstFailure) {
        Http request = APPS.on(backend).keyed(path, Stub.of(Stub.failingOnce(firstFailure)));
        return List.of(request.send().outcome(), request.send().outcome());
    }
}
