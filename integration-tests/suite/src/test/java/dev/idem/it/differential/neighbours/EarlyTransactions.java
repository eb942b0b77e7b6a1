package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** An application that gives its transactions an order, which puts the low aspect inside them. */
@EnableTransactionManagement(order = 0, proxyTargetClass = true)
public class EarlyTransactions extends Neighbour {

    @RestController
    public static class Handlers extends EarlyTransactions {}

    @PostMapping("/earlyTransaction")
    @Idempotent(key = KEY)
    @Advised.High
    @Advised.Low
    @Advised.Unordered
    @Transactional
    public Receipt earlyTransaction(@RequestBody Order order) throws IOException {
        return work.run(order);
    }
}
