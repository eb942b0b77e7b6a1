package dev.idem.it.steps;

import static dev.idem.spring.Idempotent.Effects.STEPS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.Steps;
import dev.idem.it.mappers.Ticket;
import dev.idem.it.mappers.Tickets;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

@Timeout(60)
class StepsWithJpaTest {
    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(BoxOffice.class)
            .with("jpa")
            .set("spring.jpa.open-in-view", true)
            .set("spring.jpa.hibernate.ddl-auto", "update"));

    @RestController
    @AutoConfigurationPackage(basePackageClasses = Ticket.class)
    static class BoxOffice {
        /** The results of the two transaction steps, as each run has seen them. */
        static final List<String> SEEN = new CopyOnWriteArrayList<>();

        private final Tickets tickets;

        BoxOffice(Tickets tickets) {
            this.tickets = tickets;
        }

        @PostMapping("/tickets/{id}")
        @Idempotent(effects = STEPS)
        long sell(@PathVariable String id) throws Exception {
            Steps steps = Steps.current();
            Ticket issued = steps.transaction("issue", Ticket.class, () -> {
                Ticket ticket = new Ticket();
                ticket.id = id;
                return tickets.save(ticket);
            });
            Ticket seated = steps.transaction("seat", Ticket.class, () -> {
                Ticket ticket = tickets.findById(id).orElseThrow();
                ticket.seat = id;
                return ticket;
            });
            SEEN.add(issued.seat + " " + issued.version + ", " + id.equals(seated.seat) + " " + seated.version);
            steps.remote("charge", key -> Stub.run(id));
            return steps.transaction("print", Ticket.class, () -> {
                        seated.seat = "printed " + id;
                        return tickets.save(seated);
                    })
                    .version;
        }
    }

    private final App app = APPS.on(Backend.H2);

    private Http sale(Stub gateway) {
        return Http.post(app.port(), "/tickets/" + gateway.id()).user("alice").key(gateway.id());
    }

    @Test
    void anEntityIsTheSameInTheFirstRunAndInAResumedOneAndCanBeSavedAgain() {
        BoxOffice.SEEN.clear();
        Http sale = sale(Stub.of(Stub.failingOnce(new SocketTimeoutException())));

        assertThat(sale.send().status()).isEqualTo(500);
        assertThat(sale.send().body()).isEqualTo("2");

        assertThat(BoxOffice.SEEN).containsExactly("null 0, true 1", "null 0, true 1");
    }

    @Test
    void anOpenSessionHoldsNoConnectionDuringARemoteStep() {
        var pool = app.bean(HikariDataSource.class).getHikariPoolMXBean();
        Stub gateway =
                Stub.of(run -> await().atMost(Duration.ofSeconds(3)).until(() -> pool.getActiveConnections() == 0));

        assertThat(sale(gateway).send().body()).isEqualTo("2");
    }
}
