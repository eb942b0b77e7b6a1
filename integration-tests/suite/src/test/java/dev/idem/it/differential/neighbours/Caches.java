package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.context.annotation.Import;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Spring's cache advice. */
@Import(RecordedCaches.class)
public class Caches extends Neighbour {

    @RestController
    public static class Handlers extends Caches {}

    @PostMapping("/cacheable")
    @Idempotent(key = KEY)
    @Cacheable("immediate")
    @Transactional
    public Receipt cacheable(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/cacheableAtCommit")
    @Idempotent(key = KEY)
    @Cacheable("deferred")
    @Transactional
    public Receipt cacheableAtCommit(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/cacheEvict")
    @Idempotent(key = KEY)
    @CacheEvict("immediate")
    @Transactional
    public Receipt cacheEvict(@RequestBody Order order) throws IOException {
        return work.run(order);
    }
}
