package dev.idem.shop;

import jakarta.validation.Valid;
import jakarta.validation.constraints.Max;
import jakarta.validation.constraints.NotBlank;
import jakarta.validation.constraints.Positive;
import jakarta.validation.constraints.Size;
import java.util.Map;
import org.springframework.http.HttpStatus;
import org.springframework.jms.core.JmsMessagingTemplate;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** Stands for a warehouse, which sends a delivery note again whenever it is unsure. */
@RestController
class RestockController {

    record Note(
            @NotBlank @Size(max = 64) String id,
            @NotBlank String sku,
            @Positive @Max(10_000) int units) {}

    private final JmsMessagingTemplate jms;

    RestockController(JmsMessagingTemplate jms) {
        this.jms = jms;
    }

    @PostMapping("/restock")
    @ResponseStatus(HttpStatus.ACCEPTED)
    void send(@Valid @RequestBody Note note) {
        jms.convertAndSend("restock", note.id(), Map.<String, Object>of("sku", note.sku(), "units", note.units()));
    }
}
