package dev.idem.it.http;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.test.Race;
import java.time.Duration;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** It needs JDK 25, which {@code ./dev soak} names in JDK25_HOME. */
@Tag("soak")
@Tag("once")
class VirtualThreadsTest {

    @RestController
    static class Pins {
        /** The recorder delivers events late but in order. When a marker has arrived, so have all earlier pins. */
        @Name("idem.test.Marker")
        static class Marker extends Event {}

        private final Queue<RecordedEvent> pins = new ConcurrentLinkedQueue<>();
        private final Semaphore markers = new Semaphore(0);

        Pins() {
            RecordingStream events = new RecordingStream();
            events.enable("jdk.VirtualThreadPinned").withStackTrace().withThreshold(Duration.ZERO);
            events.enable(Marker.class);
            events.onEvent("jdk.VirtualThreadPinned", pins::add);
            events.onEvent("idem.test.Marker", marker -> markers.release());
            events.startAsync();
        }

        @GetMapping("/pins")
        String pins() throws InterruptedException {
            awaitEarlierEvents();
            return pins.stream()
                    .map(pin -> pin.getStackTrace().getFrames().stream()
                            .map(frame -> frame.getMethod().getType().getName())
                            .toList()
                            .toString())
                    .collect(Collectors.joining("\n"));
        }

        /** A thread that sleeps in a class initialiser is pinned, which shows that pins are seen. */
        @PostMapping("/pin")
        String pin() throws InterruptedException {
            awaitEarlierEvents();
            pins.clear();
            return Slow.NAME + Thread.currentThread();
        }

        private void awaitEarlierEvents() throws InterruptedException {
            new Marker().commit();
            assertThat(markers.tryAcquire(30, TimeUnit.SECONDS)).isTrue();
        }
    }

    static class Slow {
        static final String NAME = name();

        private static String name() {
            // This sleep is the pin that the recorder must report.
            Machine.sleep(20);
            return "slow";
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRESQL"})
    void noCallPinsItsCarrier(Backend backend) {
        Setup setup = backend.setup(Handlers.class, Pins.class)
                .set("spring.threads.virtual.enabled", true)
                .java(requireNonNull(System.getenv("JDK25_HOME"), "Set JDK25_HOME") + "/bin/java");
        try (Forked app = setup.fork()) {
            Http pins = Http.get(app.port(), "/pins");
            // Loading a class can pin any code, so the first round only warms up.
            load(app);
            assertThat(Http.post(app.port(), "/pin").send().body()).contains("VirtualThread");
            load(app);

            assertThat(pins.send().body().lines())
                    .isNotEmpty()
                    .allMatch(trace -> trace.contains("VirtualThreadsTest$Slow"));
        }
    }

    private static void load(Forked app) {
        String run = UUID.randomUUID().toString();
        assertThat(Race.of(
                        64,
                        thread -> IntStream.range(0, 30)
                                .mapToObj(
                                        i -> Http.post(app.port(), i % 2 == 0 ? "/own-transaction" : "/no-transaction")
                                                .user("alice")
                                                .key(run + i + "/" + thread / 4)
                                                .json("{'stubId':'any'}")
                                                .send()
                                                .status())
                                .toList()))
                .allSatisfy(statuses -> assertThat(statuses).containsOnly(201));
    }
}
