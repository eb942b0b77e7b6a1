package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.transaction.annotation.Transactional;

/** A service whose work and transaction are on another thread. */
@EnableAsync
public class AsyncService extends Neighbour {

    @Idempotent(key = KEY)
    @Async
    @Transactional
    public CompletableFuture<Receipt> async(Order order) throws IOException {
        return CompletableFuture.completedFuture(work.run(order));
    }
}
