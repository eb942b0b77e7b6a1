package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.Idempotent;
import jakarta.validation.constraints.Null;
import java.io.IOException;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.validation.annotation.Validated;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Bean validation, whose advice Spring puts inside the transaction. */
@Validated
public class Validation extends Neighbour {

    @RestController
    public static class Handlers extends Validation {}

    @PostMapping("/validArgument")
    @Idempotent(key = KEY)
    @Transactional
    public Receipt validArgument(@RequestBody @Recorded Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/invalidArgument")
    @Idempotent(key = KEY)
    @Transactional
    public Receipt invalidArgument(@RequestBody @Null Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/invalidResult")
    @Idempotent(key = KEY)
    @Transactional
    @Null
    public Receipt invalidResult(@RequestBody Order order) throws IOException {
        return work.run(order);
    }
}
