package dev.idem.manual.web;

import dev.idem.spring.Idempotent;
import java.net.URI;
import java.util.UUID;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.servlet.function.ServerRequest;
import org.springframework.web.servlet.function.ServerResponse;

@Component
public class PaymentHandler {

    public record Payment(int cents) {}

    private final JdbcTemplate jdbc;

    public PaymentHandler(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Idempotent(key = "#request.pathVariable('orderNo')")
    @Transactional
    public ServerResponse pay(ServerRequest request) throws Exception {
        Payment payment = request.body(Payment.class);
        String id = UUID.randomUUID().toString();
        jdbc.update("INSERT INTO payment VALUES (?, ?, ?)", id, request.pathVariable("orderNo"), payment.cents());
        return ServerResponse.created(URI.create("/payments/" + id)).body(payment);
    }
}
