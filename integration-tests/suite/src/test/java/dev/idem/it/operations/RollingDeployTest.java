package dev.idem.it.operations;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Instances are told to stop while they work, some of it for clients that have already given up. */
@Tag("once")
class RollingDeployTest {

    @RestController
    static class Slow {
        private final Effects effects;

        Slow(Effects effects) {
            this.effects = effects;
        }

        @PostMapping("/slow")
        @Idempotent
        Effects.Done slow(@RequestBody Effects.Job job) throws Exception {
            // The work takes time, so that the shutdown always finds some of it running.
            Thread.sleep(100);
            return effects.make(job.stubId());
        }

        /** Its request times out first, so the web server's graceful shutdown does not wait for it. */
        @PostMapping("/outlives")
        @Idempotent
        CompletableFuture<Effects.Done> outlives(@RequestBody Effects.Job job) {
            return CompletableFuture.supplyAsync(
                    () -> new Effects.Done(1, job.stubId()), CompletableFuture.delayedExecutor(5, TimeUnit.SECONDS));
        }
    }

    @Test
    void aRollingDeployUnderLoadLeavesNoKeyInDoubt() {
        deploy(Backend.REDIS);
    }

    @Test
    @Tag("soak")
    void norDoesItOnADatabase() {
        deploy(Backend.POSTGRESQL);
    }

    private static void deploy(Backend backend) {
        Setup setup = backend.setup(Slow.class)
                .set("server.shutdown", "graceful")
                .set("spring.mvc.async.request-timeout", "100ms")
                .set("idem.lease", "1s");
        Stub stub = Stub.plain();
        try (Forked old = setup.fork();
                App next = setup.start()) {
            Http request = next.post("/slow", stub);
            Http outlives = request.path("/outlives").key("outlives");
            assertThat(outlives.at(old.port()).send().status()).isEqualTo(503);
            CompletableFuture<Void> stopped = CompletableFuture.runAsync(() -> {
                Machine.until("some load", () -> next.rows(stub) >= 32);
                old.process().terminate();
            });

            List<List<Integer>> statuses = Race.of(
                    16,
                    client -> IntStream.range(0, 25)
                            .mapToObj(i -> request.key(client + "/" + i))
                            .map(each -> each.at(old.port())
                                    .start()
                                    .exceptionally(gone -> null)
                                    .thenApply(reply -> reply == null || reply.status() == 503
                                            ? each.send().status()
                                            : reply.status())
                                    .join())
                            .toList());
            stopped.join();
            // A lease that the old instance left behind must lapse on the store's own clock to show as in doubt.
            Machine.sleep(1200);

            assertThat(statuses).allSatisfy(each -> assertThat(each).containsOnly(200));
            assertThat(next.rows(stub)).isEqualTo(400);
            assertThat(next.bean(Idem.class).keysInDoubt(10)).isEmpty();
            assertThat(outlives.send().outcome()).isEqualTo("409 duplicate");
        }
    }
}
