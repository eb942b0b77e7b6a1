package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachServer;
import dev.idem.it.rig.Web;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.spring.IdemEvent;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.springframework.context.event.EventListener;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** Handlers on one route that only Spring 7's API versions tell apart. */
class ApiVersionTest {
    @RestController
    static class Versions {
        @PostMapping(path = "/pay", version = "1")
        @Idempotent
        String first() {
            return "first";
        }

        @PostMapping(path = "/pay", version = "2")
        @Idempotent
        String second() {
            return "second";
        }
    }

    static class Replays {
        final List<String> operations = new CopyOnWriteArrayList<>();

        @EventListener
        void note(IdemEvent.Replayed event) {
            operations.add(event.operation());
        }
    }

    @OnEachServer
    void eachVersionIsAnOperationOfItsOwn(Web server) {
        try (App app = Backend.MEMORY
                .setup(Versions.class, Replays.class)
                .on(server)
                .set("spring.mvc.apiversion.use.header", "Version")
                .set("spring.webflux.apiversion.use.header", "Version")
                .start()) {
            Http pay = Http.post(app.port(), "/pay").user("alice").key("k");
            List<String> replayed = app.bean(Replays.class).operations;

            assertThat(Stream.of("1", "2", "1", "2")
                            .map(version ->
                                    pay.header("Version", version).send().toString()))
                    .containsExactly("200 first", "200 second", "200 replayed first", "200 replayed second");
            Machine.until("both events", () -> replayed.size() == 2);
            assertThat(replayed).containsExactlyInAnyOrder("POST /pay [version 1]", "POST /pay [version 2]");
        }
    }
}
