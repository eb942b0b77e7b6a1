package dev.idem.it.failures;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** After an Error the attempt has ended, and its transaction is off the thread that the next request gets. */
class FatalErrorTest {

    @RegisterExtension
    static final Apps APPS = new Apps(FatalErrorTest::withOneThread);

    /** Runs its stub when it is serialised. */
    public record Report(String stubId) {
        public int getRun() throws Exception {
            return Stub.run(stubId);
        }
    }

    /** Runs out of memory when its elements are read to be stored. */
    @SuppressWarnings("serial")
    static class Rows extends ArrayList<String> {
        @Override
        public Object[] toArray() {
            throw new OutOfMemoryError("Thrown by the test");
        }
    }

    @RestController
    static class Reports {
        private final Effects effects;

        Reports(Effects effects) {
            this.effects = effects;
        }

        @PostMapping("/report")
        @Idempotent
        @Transactional
        public Report handle(@RequestBody Effects.Job job) throws Exception {
            effects.make(job.stubId());
            return new Report(job.stubId());
        }

        @Idempotent(key = "#stubId")
        @Transactional
        public Rows make(String stubId) throws Exception {
            effects.make(stubId);
            return new Rows();
        }

        @PostMapping("/export")
        @Idempotent
        @Transactional
        public void export(@RequestParam int megabytes, HttpServletResponse response) throws IOException {
            byte[] megabyte = new byte[1 << 20];
            for (int i = 0; i < megabytes; i++) {
                response.getOutputStream().write(megabyte);
            }
        }
    }

    /** The method is the stub's first run, and the encoding of its result the second. */
    @ParameterizedTest
    @CsvSource({"POSTGRESQL, 1", "POSTGRESQL, 2", "REDIS, 1", "REDIS, 2"})
    void anErrorInAHandlerOrItsResponseEndsTheAttempt(Backend backend, int failingRun) {
        App app = APPS.on(backend);
        Stub stub = outOfMemoryIn(failingRun);
        Http request = app.keyed("/report", stub);

        assertThat(request.send().status()).isEqualTo(500);

        assertThatAnUnguardedRequestCommits(app, app.port());
        assertThat(request.send().outcome()).isIn("200", "500 replayed", "409 duplicate");
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void anErrorInAServiceRollsBackAndFreesTheKey(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Reports reports = app.bean(Reports.class);
        Stub stub = outOfMemoryIn(1);

        assertThatThrownBy(() -> reports.make(stub.id())).isInstanceOf(OutOfMemoryError.class);

        assertThat(TransactionSynchronizationManager.getResourceMap()).isEmpty();
        assertThat(reports.make(stub.id()).isEmpty()).isTrue();
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    /** Only Idem encodes a service's result, so a failure there must not cost the first caller that result. */
    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void anErrorWhileAServicesResultIsEncodedCostsOnlyTheReplay(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Reports reports = app.bean(Reports.class);
        Stub stub = Stub.plain();

        assertThat(reports.make(stub.id()).isEmpty()).isTrue();

        assertThat(TransactionSynchronizationManager.getResourceMap()).isEmpty();
        assertThatThrownBy(() -> reports.make(stub.id())).isInstanceOf(IdemException.Duplicate.class);
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    /** A few copies of such a response would exhaust this heap. */
    @Test
    @Tag("once")
    @Tag("patient")
    void aLargeResponseNeitherExhaustsASmallHeapNorLeavesATransactionOnItsThread() {
        Setup setup = withOneThread(Backend.POSTGRESQL).jvm("-Xmx96m").set("idem.wait-for", "100ms");
        try (App observer = setup.start();
                Forked small = setup.fork()) {
            List<Integer> statuses = new ArrayList<>();
            for (int megabytes = 8; megabytes <= 32; megabytes *= 2) {
                Http export = Http.post(small.port(), "/export?megabytes=" + megabytes)
                        .user("alice")
                        .key("export-" + megabytes);

                statuses.add(export.sendAndDiscardBody().status());

                assertThatAnUnguardedRequestCommits(observer, small.port());
                assertThat(export.sendAndDiscardBody().header("Retry-After"))
                        .as("a sign that the attempt goes on")
                        .isNull();
            }
            assertThat(statuses).containsOnly(200);
        }
    }

    private static Setup withOneThread(Backend backend) {
        return backend.setup(Reports.class, Handlers.class)
                .set("server.tomcat.threads.max", 1)
                .set("server.tomcat.threads.min-spare", 1);
    }

    private static Stub outOfMemoryIn(int failingRun) {
        return Stub.of(run -> {
            if (run == failingRun) {
                throw new OutOfMemoryError("Thrown by the test");
            }
        });
    }

    private static void assertThatAnUnguardedRequestCommits(App observer, int port) {
        Stub stub = Stub.plain();
        assertThat(observer.post("/unguarded", stub).at(port).send().status()).isEqualTo(200);
        assertThat(observer.rows(stub)).as("rows of an unguarded request").isEqualTo(1);
    }
}
