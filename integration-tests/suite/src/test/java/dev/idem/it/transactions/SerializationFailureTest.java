package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.dao.ConcurrencyFailureException;
import org.springframework.http.ResponseEntity;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Applications retry on Spring's concurrency exceptions, so one must reach them even if Idem's statement meets it. */
class SerializationFailureTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Queue.class));

    @RestController
    static class Queue {
        private final Effects effects;

        Queue(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(key = "#stubId")
        @Transactional(isolation = Isolation.SERIALIZABLE)
        public int join(String stubId) throws Exception {
            return readThenWrite(stubId);
        }

        @PostMapping("/queue")
        @Idempotent
        @Transactional(isolation = Isolation.SERIALIZABLE)
        public int handle(@RequestBody Effects.Job job) throws Exception {
            return readThenWrite(job.stubId());
        }

        @Transactional(isolation = Isolation.SERIALIZABLE)
        public int readThenWrite(String stubId) throws Exception {
            int before = effects.count(stubId);
            effects.make(stubId);
            return before + 1;
        }

        @ExceptionHandler(ConcurrencyFailureException.class)
        public ResponseEntity<String> conflict() {
            return ResponseEntity.status(412).body("conflict");
        }
    }

    private final App app = APPS.on(Backend.POSTGRESQL);

    @Test
    void aServicesCallerGetsSpringsExceptionAndCanRetry() throws Exception {
        Queue queue = app.bean(Queue.class);
        Stub stub = overtaken();

        assertThatThrownBy(() -> queue.join(stub.id())).isInstanceOf(ConcurrencyFailureException.class);

        assertThat(queue.join(stub.id())).isEqualTo(2);
    }

    @Test
    void aHandlersExceptionHandlerGetsSpringsExceptionAndTheClientCanRetry() {
        Http request = app.keyed("/queue", overtaken());

        assertThat(request.send()).hasToString("412 conflict");

        assertThat(request.send()).hasToString("200 2");
    }

    /** A rival commits after the first run's last statement, so PostgreSQL fails whichever statement comes next. */
    private Stub overtaken() {
        AtomicReference<String> id = new AtomicReference<>();
        Stub stub = Stub.of(run -> {
            if (run == 1) {
                Race.of(1, i -> app.bean(Queue.class).readThenWrite(id.get()));
            }
        });
        id.set(stub.id());
        return stub;
    }
}
