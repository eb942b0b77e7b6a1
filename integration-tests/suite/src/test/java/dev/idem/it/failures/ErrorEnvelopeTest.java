package dev.idem.it.failures;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Output;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** An application with one exception class, which answers everything with HTTP 200 and a code in the body. */
class ErrorEnvelopeTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Orders.class)
            .set("idem.retry-on", BusinessException.class.getName())
            .set("idem.unless", "#result.code > 200"));

    @RegisterExtension
    final Output output = new Output();

    static class BusinessException extends RuntimeException {
        private static final long serialVersionUID = 1L;
    }

    public record Envelope(int code, int run) {}

    @RestController
    static class Orders {
        private final Effects effects;

        Orders(Effects effects) {
            this.effects = effects;
        }

        @PostMapping("/checked-first")
        @Idempotent
        public Envelope checkedFirst(@RequestBody Effects.Job job) throws Exception {
            Stub.run(job.stubId());
            return new Envelope(200, effects.makeInTransaction(job.stubId()).run());
        }

        @PostMapping("/failing-after-commit")
        @Idempotent
        public Envelope failingAfterCommit(@RequestBody Effects.Job job) throws Exception {
            effects.makeInTransaction(job.stubId());
            throw new BusinessException();
        }

        @PostMapping("/own-retry-on")
        @Idempotent(retryOn = BusinessException.class)
        public Envelope ownRetryOn(@RequestBody Effects.Job job) throws Exception {
            return failingAfterCommit(job);
        }

        @PostMapping("/declined")
        @Idempotent
        public Envelope declined(@RequestBody Effects.Job job) throws Exception {
            return declinedOnce(Stub.run(job.stubId()));
        }

        @PostMapping("/declined-in-map")
        @Idempotent
        public Map<String, Integer> declinedInMap(@RequestBody Effects.Job job) throws Exception {
            return Map.of("code", declined(job).code());
        }

        @PostMapping("/declined-after-commit")
        @Idempotent
        public Envelope declinedAfterCommit(@RequestBody Effects.Job job) throws Exception {
            return declinedOnce(effects.makeInTransaction(job.stubId()).run());
        }

        @PostMapping("/declined-in-transaction")
        @Idempotent
        @Transactional
        public Envelope declinedInTransaction(@RequestBody Effects.Job job) throws Exception {
            return declinedOnce(effects.make(job.stubId()).run());
        }

        @PostMapping("/own-unless")
        @Idempotent(unless = "#result.code != 200")
        public Map<String, Integer> ownUnless(@RequestBody Effects.Job job) throws Exception {
            return Map.of("code", declinedAfterCommit(job).code());
        }

        @Idempotent(key = "#stubId")
        public Envelope place(String stubId) throws Exception {
            return declinedOnce(Stub.run(stubId));
        }

        @Idempotent(key = "#stubId")
        public Effects.Done withoutCode(String stubId) throws Exception {
            return effects.make(stubId);
        }

        @Idempotent(key = "#stubId")
        public Map<String, String> withTextCode(String stubId) throws Exception {
            return Map.of("code", "OK", "id", effects.make(stubId).id());
        }

        @Idempotent(key = "#stubId", unless = "#result.run / 0 > 1")
        @Transactional
        public Effects.Done dividingByZero(String stubId) throws Exception {
            return effects.make(stubId);
        }

        @ExceptionHandler(BusinessException.class)
        public Envelope outOfStock() {
            return new Envelope(409, 0);
        }

        private static Envelope declinedOnce(int run) {
            return new Envelope(run == 1 ? 409 : 200, run);
        }
    }

    private final App app = APPS.on(Backend.POSTGRESQL);
    private final Orders orders = app.bean(Orders.class);

    @Test
    void theSharedRetryOnFreesATokenIfNothingHasCommitted() {
        Stub stub = Stub.of(Stub.failingOnce(new BusinessException()));
        Http order = app.post("/checked-first", stub).token(app.token("alice"));

        assertThat(codesOfThree(order)).containsExactly("409", "200", "duplicate");
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @Test
    void theSharedRetryOnFreesNoTokenAfterACommit() {
        Stub stub = Stub.plain();
        Http order = app.post("/failing-after-commit", stub).token(app.token("alice"));

        List<String> codes = codesOfThree(order);

        assertThat(app.rows(stub)).isEqualTo(1);
        assertThat(codes).containsExactly("409", "duplicate", "duplicate");
    }

    @Test
    void aMethodsOwnRetryOnIsObeyedAfterACommit() {
        Stub stub = Stub.plain();

        assertThat(codesOfThree(app.keyed("/own-retry-on", stub))).containsOnly("409");
        assertThat(app.rows(stub)).isEqualTo(3);
    }

    @Test
    void aMethodsOwnUnlessReadsAMapsEntriesAndIsObeyedAfterACommit() {
        Stub stub = Stub.plain();

        assertThat(codesOfThree(app.keyed("/own-unless", stub))).containsExactly("409", "200", "200");
        assertThat(stub.runs()).isEqualTo(2);
    }

    @ParameterizedTest
    @ValueSource(strings = {"/declined", "/declined-in-map"})
    void theSharedUnlessFreesAHandlersKeyIfNothingHasCommitted(String path) {
        Stub stub = Stub.plain();

        assertThat(codesOfThree(app.keyed(path, stub))).containsExactly("409", "200", "200");
        assertThat(stub.runs()).isEqualTo(2);
    }

    @Test
    void theSharedUnlessFreesAServicesKey() throws Exception {
        String stubId = Stub.plain().id();

        assertThat(List.of(orders.place(stubId), orders.place(stubId), orders.place(stubId)))
                .containsExactly(new Envelope(409, 1), new Envelope(200, 2), new Envelope(200, 2));
    }

    @ParameterizedTest
    @ValueSource(strings = {"/declined-after-commit", "/declined-in-transaction"})
    void theSharedUnlessFreesNoKeyAfterACommit(String path) {
        Stub stub = Stub.plain();

        assertThat(codesOfThree(app.keyed(path, stub))).containsOnly("409");
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @Test
    void theSharedUnlessQuietlyKeepsAResultThatLacksItsProperty() throws Exception {
        String stubId = Stub.plain().id();

        assertThat(orders.withoutCode(stubId)).isEqualTo(orders.withoutCode(stubId));
        assertThat(output.toString()).doesNotContain("withoutCode");
    }

    @Test
    void aSharedUnlessThatFailsKeepsTheResultAndSaysWhy() throws Exception {
        String stubId = Stub.plain().id();

        assertThat(orders.withTextCode(stubId)).isEqualTo(orders.withTextCode(stubId));
        assertThat(output.toString()).contains("unless", "Cannot compare");
    }

    @Test
    void aMethodsOwnUnlessThatFailsKeepsTheResultAndSaysWhy() throws Exception {
        Stub stub = Stub.plain();

        assertThat(orders.dividingByZero(stub.id())).isEqualTo(orders.dividingByZero(stub.id()));
        assertThat(app.rows(stub)).isEqualTo(1);
        assertThat(output.toString()).contains("unless", "by zero");
    }

    /** Sends the request three times, and returns the code of each envelope or problem. */
    private static List<String> codesOfThree(Http request) {
        return Stream.generate(() -> request.send().field("code")).limit(3).toList();
    }
}
