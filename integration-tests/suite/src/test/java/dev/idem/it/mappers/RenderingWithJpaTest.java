package dev.idem.it.mappers;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Stub;
import dev.idem.spring.Idempotent;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.core.MethodParameter;
import org.springframework.http.MediaType;
import org.springframework.http.converter.HttpMessageConverter;
import org.springframework.http.server.ServerHttpRequest;
import org.springframework.http.server.ServerHttpResponse;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.mvc.method.annotation.ResponseBodyAdvice;

/** A body is rendered before the commit, and that must write what it would write afterwards and no more. */
class RenderingWithJpaTest {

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
        public Ticket sell(@PathVariable String seat) {
            return tickets.save(ticketFor(seat));
        }
    }

    @ControllerAdvice
    static class Rendering implements ResponseBodyAdvice<Ticket> {
        private final Tickets tickets;

        Rendering(Tickets tickets) {
            this.tickets = tickets;
        }

        @Override
        public boolean supports(MethodParameter result, Class<? extends HttpMessageConverter<?>> converter) {
            return result.getParameterType() == Ticket.class;
        }

        @Override
        public Ticket beforeBodyWrite(
                Ticket body,
                MethodParameter result,
                MediaType type,
                Class<? extends HttpMessageConverter<?>> converter,
                ServerHttpRequest request,
                ServerHttpResponse response) {
            if (!body.seat.equals("masked")) {
                tickets.save(ticketFor("receipt for " + body.seat));
            }
            if (!body.seat.equals("plain")) {
                body.seat = "***";
            }
            return body;
        }
    }

    @Test
    void aRowThatRenderingSavesIsWrittenAndAFieldThatItMasksIsNot() {
        try (App app = Backend.POSTGRESQL
                .setup(BoxOffice.class, Rendering.class)
                .with("jpa")
                .set("spring.jpa.hibernate.ddl-auto", "update")
                .start()) {
            assertThat(app.keyed("/tickets/masked", Stub.plain()).send().field("seat"))
                    .isEqualTo("***");
            assertThat(app.keyed("/tickets/plain", Stub.plain()).send().field("seat"))
                    .isEqualTo("plain");
            assertThat(app.keyed("/tickets/both", Stub.plain()).send().field("seat"))
                    .isEqualTo("***");

            assertThat(app.bean(Tickets.class).findAll())
                    .extracting(ticket -> ticket.seat)
                    .containsExactlyInAnyOrder("masked", "plain", "receipt for plain", "both", "receipt for both");
        }
    }

    private static Ticket ticketFor(String seat) {
        Ticket ticket = new Ticket();
        ticket.id = UUID.randomUUID().toString();
        ticket.seat = seat;
        return ticket;
    }
}
