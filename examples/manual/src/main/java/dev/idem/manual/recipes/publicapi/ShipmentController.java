package dev.idem.manual.recipes.publicapi;

import dev.idem.spring.Idempotent;
import jakarta.validation.Valid;
import jakarta.validation.constraints.NotBlank;
import java.util.Objects;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.support.GeneratedKeyHolder;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestAttribute;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

@RestController
class ShipmentController {

    record NewShipment(@NotBlank String address) {}

    record Shipment(long id, String partner, String address) {}

    private final JdbcClient jdbc;

    ShipmentController(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @PostMapping("/api/shipments")
    @Idempotent(name = "create-shipment", from = Idempotent.From.HEADER, ttl = "48h")
    @Transactional
    @ResponseStatus(HttpStatus.CREATED)
    Shipment create(
            @RequestAttribute(ApiKeyInterceptor.PARTNER) String partner, @Valid @RequestBody NewShipment shipment) {
        var keys = new GeneratedKeyHolder();
        jdbc.sql("INSERT INTO shipments (partner, address) VALUES (?, ?)")
                .params(partner, shipment.address())
                .update(keys, "id");
        return new Shipment(Objects.requireNonNull(keys.getKey()).longValue(), partner, shipment.address());
    }
}
