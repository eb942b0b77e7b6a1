package dev.idem.it.differential.neighbours;

import com.baomidou.dynamic.datasource.annotation.DS;
import com.baomidou.dynamic.datasource.annotation.DSTransactional;
import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** The transactions and routing of dynamic-datasource, which Spring does not manage. */
public class DynamicDataSource extends Neighbour {

    @RestController
    public static class Handlers extends DynamicDataSource {}

    @PostMapping("/dsTransactional")
    @Idempotent(key = KEY)
    @DSTransactional
    public Receipt dsTransactional(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/dsTransactionalWithAspect")
    @Idempotent(key = KEY)
    @Advised.High
    @DSTransactional
    public Receipt dsTransactionalWithAspect(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/routedTransaction")
    @Idempotent(key = KEY)
    @DS("master")
    @Transactional
    public Receipt routedTransaction(@RequestBody Order order) throws IOException {
        return work.run(order);
    }
}
