package dev.idem.it.mappers;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.net.URI;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.http.ResponseEntity;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Spring Data JPA with open-in-view, on a pool of one connection, which no thread may ask a second of. */
class JpaTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(BoxOffice.class)
            .with("jpa")
            .set("spring.jpa.open-in-view", true)
            .set("spring.jpa.hibernate.ddl-auto", "update")
            .set("spring.datasource.hikari.maximum-pool-size", 1)
            .set("spring.datasource.hikari.connection-timeout", 10_000));

    @RestController
    @AutoConfigurationPackage
    static class BoxOffice {
        private final Tickets tickets;

        BoxOffice(Tickets tickets) {
            this.tickets = tickets;
        }

        @PostMapping("/tickets/{seat}")
        @Idempotent
        @Transactional
        ResponseEntity<Ticket> sell(@PathVariable String seat, @RequestBody Effects.Job job) throws Exception {
            Ticket ticket = save("draft " + seat);
            ticket.seat = seat;
            Stub.run(job.stubId());
            return ResponseEntity.created(URI.create("/tickets/" + ticket.id)).body(ticket);
        }

        @PostMapping("/repository/{seat}")
        @Idempotent
        Ticket save(@PathVariable String seat) {
            Ticket ticket = new Ticket();
            ticket.id = UUID.randomUUID().toString();
            ticket.seat = seat;
            return tickets.save(ticket);
        }

        @ExceptionHandler(DataIntegrityViolationException.class)
        ResponseEntity<String> taken() {
            return ResponseEntity.status(412).body("taken");
        }
    }

    @OnEachStore
    void theStoredResponseShowsWhatTheFlushAssigned(Backend backend) {
        App app = APPS.on(backend);
        Http sale = app.keyed("/tickets/1A", Stub.plain());

        Http.Reply first = sale.send();

        Ticket row = app.bean(Tickets.class).findById(first.field("id")).orElseThrow();
        assertThat(first.field("version")).isEqualTo(row.version.toString()).isEqualTo("1");
        assertThat(sale.send().body()).isEqualTo(first.body());
    }

    @OnEachStore
    void aRollbackTakesTheEntityAndFreesTheKey(Backend backend) {
        App app = APPS.on(backend);
        Http sale = app.keyed("/tickets/2A", Stub.of(Stub.failingOnce(new IllegalStateException())));

        assertThat(sale.send().status()).isEqualTo(500);
        assertThat(sale.send().outcome()).isEqualTo("201");
        assertThat(app.bean(Tickets.class).countBySeat("2A")).isEqualTo(1);
    }

    @OnEachStore
    void aFailedFlushSendsNoSuccessIsNoDuplicateAndFreesTheKey(Backend backend) {
        App app = APPS.on(backend);
        for (String path : List.of("/tickets/3A", "/repository/3B")) {
            String holder = app.keyed(path, Stub.plain()).send().field("id");
            Http sale = app.keyed(path, Stub.plain());

            Http.Reply refused = sale.send();
            app.bean(Tickets.class).deleteById(holder);

            assertThat(refused.toString()).isEqualTo("412 taken");
            assertThat(refused.header("Location")).isNull();
            assertThat(sale.send().field("seat")).isEqualTo(path.substring(path.length() - 2));
        }
    }

    @OnEachStore
    void manyRequestsShareTheOneConnection(Backend backend) {
        App app = APPS.on(backend);

        List<Integer> statuses = Race.of(
                12,
                i -> app.post("/repository/4-" + i / 2, Stub.plain())
                        .json("{}")
                        .key("4-" + i / 2)
                        .send()
                        .status());

        assertThat(statuses).containsOnly(200);
    }
}
