package dev.idem.it.operations;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Output;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Stub;
import dev.idem.redis.RedisStore;
import dev.idem.servers.Http;
import dev.idem.spring.IdemEvent;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Label;
import dev.idem.store.Store;
import dev.idem.store.StoreTrial;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationHandler;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/** Metrics, traces, events and the log's advice. */
class MetricsTest {
    @RegisterExtension
    static final Apps APPS = new Apps(backend ->
            backend.setup(Handlers.class, Watch.class).with("actuator").set("idem.lease", "300ms"));

    @RegisterExtension
    static final Apps OWN_STORE = new Apps(backend -> backend.setup(OwnStore.class)
            .withoutWeb()
            .bean("meters", new SimpleMeterRegistry())
            .set("idem.lock.store", "jdbc"));

    @RegisterExtension
    final Output output = new Output();

    static class OwnStore {
        @Bean
        Store store(RedisConnectionFactory factory) {
            return new RedisStore(factory, RedisStore.Options.DEFAULTS);
        }
    }

    static class Watch implements ObservationHandler<Observation.Context> {
        final List<IdemEvent> events = new CopyOnWriteArrayList<>();
        final List<Observation.Context> observations = new CopyOnWriteArrayList<>();

        @org.springframework.context.event.EventListener
        void on(IdemEvent event) {
            events.add(event);
            throw new IllegalStateException("A listener's failure must not reach the call");
        }

        @Override
        public boolean supportsContext(Observation.Context context) {
            return true;
        }

        @Override
        public void onStop(Observation.Context context) {
            observations.add(context);
        }
    }

    private final App app = APPS.on(Backend.REDIS);
    private final MeterRegistry meters = app.bean(MeterRegistry.class);
    private final Watch watch = app.bean(Watch.class);

    @Test
    void eachOutcomeIsCountedAndTracedAndNoKeyOrUserIsATag() {
        Stub stub = Stub.plain();
        Http request = app.keyed("/own-transaction/7", stub);
        Stream.of(
                        request,
                        request,
                        request.json("{}"),
                        request.key(""),
                        request.user(""),
                        request.json("[".repeat(2000)))
                .forEach(each -> {
                    each.send();
                    app.awaitCompletions();
                });

        assertThat(meters.get("idem.calls").tag("operation", "POST /own-transaction/{id}").counters().stream()
                        .map(counter -> counter.getId().getTag("outcome") + " " + (int) counter.count()))
                .containsExactlyInAnyOrder(
                        "executed 1", "replayed 1", "key-reused 1", "key-missing 1", "caller-unknown 1", "too-large 1");
        assertThat(meters.get("idem.store")
                        .tags("store", "redis", "step", "claim")
                        .timer()
                        .count())
                .isGreaterThanOrEqualTo(3);
        assertThat(meters.getMeters().stream()
                        .map(meter -> meter.getId().toString())
                        .filter(id -> id.contains("idem.")))
                .noneMatch(id -> id.contains("alice") || id.contains(stub.id()));
        assertThat(watch.observations)
                .filteredOn(seen -> "idem POST /own-transaction/{id}".equals(seen.getContextualName()))
                .allMatch(seen -> seen.getParentObservation() != null)
                .extracting(seen -> seen.getLowCardinalityKeyValue("outcome").getValue())
                .containsExactly("executed", "replayed", "key-reused");
        assertThat(watch.events).contains(new IdemEvent.Replayed("POST /own-transaction/{id}", stub.id(), "alice"));
        assertThat(output.toString()).contains("Principal", "idem.caller-header", "CallerResolver");
    }

    @Test
    void aDoubtIsAnEventAndIsCountedAndTheLogNamesRetryOn() {
        Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));
        app.post("/business-key", stub).send();

        assertThat(watch.events).contains(new IdemEvent.InDoubt("POST /business-key", stub.id(), "alice"));
        assertThat(output.toString())
                .contains("If java.lang.IllegalStateException means that nothing happened, name it in retryOn");
        await().atMost(Duration.ofSeconds(60))
                .until(() -> meters.get("idem.keys.in.doubt").gauge().value() == 1);
    }

    @Test
    void theKeyOfAWorkerThatHasVanishedIsLoggedAndPublishedWithNoRepeat() {
        String namespace = app.context().getEnvironment().getRequiredProperty("idem.namespace");
        Claim.Times times = new Claim.Times(1, 60_000, 60_000);
        Label label = new Label(namespace, "pay", "alice", "A1");
        Claim claim = new Claim(StoreTrial.newClaim().id(), 7, Digest.NONE, Digest.NONE, false, false, times, label);

        app.bean(Store.class).claim(claim);

        await().atMost(Duration.ofSeconds(60))
                .until(() -> watch.events.contains(new IdemEvent.InDoubt("pay", "A1", "alice")));
        assertThat(output.toString())
                .contains(label + " has been in doubt since", claim.id().toString());
        app.bean(Store.class).release(claim);
    }

    @Test
    void eachPoolAndQueueHasAMeter() {
        for (String name : List.of("idem.threads.busy", "idem.tasks.queued")) {
            assertThat(meters.get(name).gauges())
                    .extracting(gauge -> gauge.getId().getTag("pool"))
                    .containsExactlyInAnyOrder("worker", "call", "renewal", "resume", "redis");
        }
        await().pollDelay(Duration.ZERO)
                .until(() -> meters.get("idem.tasks.queued").gauges().stream().allMatch(gauge -> gauge.value() == 0));
        assertThat(meters.get("idem.buffers.used").gauges())
                .extracting(gauge -> gauge.getId().getTag("budget"))
                .containsExactlyInAnyOrder("memory", "disk", "client-memory", "client-disk");
        assertThat(meters.get("idem.buffers.waiters").gauge().value()).isZero();
        assertThat(meters.get("idem.writes.queued").gauge().value()).isZero();
        await().until(() -> meters.get("idem.writes.unconfirmed").gauge().value() == 0);
        assertThat(meters.get("idem.waiters.refused").functionCounter().count()).isZero();
    }

    @Test
    @Tag("once")
    void aDatabaseStoreAndAStoreThatIsTheApplicationsOwnBeanHaveMetersToo() {
        assertThat(OWN_STORE
                        .on(Backend.REDIS)
                        .bean(MeterRegistry.class)
                        .get("idem.threads.busy")
                        .gauges())
                .extracting(gauge -> gauge.getId().getTag("pool"))
                .contains("redis", "jdbc");
    }

    @Test
    void aRunningAttemptAndItsLostLeaseAreSeen() {
        Stub stub = Stub.blocking(run -> {});
        CompletableFuture<Http.Reply> first = app.keyed("/no-transaction", stub).start();
        stub.awaitEntered();
        assertThat(meters.get("idem.attempts.running").gauge().value()).isEqualTo(1);
        assertThat(meters.get("idem.leases.held").gauge().value()).isEqualTo(1);

        Servers.REDIS
                .get()
                .cli(
                        "EVAL",
                        "for _, key in ipairs(redis.call('KEYS', 'idem:*')) do if redis.call('TYPE', key).ok == 'string' and string.find(redis.call('GET', key), ARGV[1], 1, true) then redis.call('DEL', key) end end",
                        "0",
                        stub.id());
        await().until(() -> watch.events.contains(new IdemEvent.LeaseLost("POST /no-transaction", stub.id(), "alice")));
        stub.unblock();
        first.join();

        assertThat(meters.get("idem.leases.lost").counter().count()).isEqualTo(1);
        assertThat(meters.get("idem.attempts.running").gauge().value()).isZero();
    }
}
