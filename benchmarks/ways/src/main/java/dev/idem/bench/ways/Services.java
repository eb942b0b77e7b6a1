package dev.idem.bench.ways;

import dev.idem.bench.Testbed;
import dev.idem.bench.app.Business;
import dev.idem.spring.Idempotent;
import java.util.List;
import org.springframework.context.annotation.Import;
import reactor.core.publisher.Mono;

/** Service methods that are called directly. The unguarded calls go to instances that have no proxy. */
@Import(Suspending.class)
class Services {

    @Idempotent(key = "#key")
    Business.Receipt order(String key) {
        return Business.work();
    }

    @Idempotent(key = "#key")
    Mono<Business.Receipt> later(String key) {
        return Mono.fromSupplier(Business::work);
    }

    static List<Way> ways(Testbed testbed) {
        Services plain = new Services();
        Services guarded = testbed.bean(Services.class);
        Suspending plainKotlin = new Suspending();
        Suspending guardedKotlin = testbed.bean(Suspending.class);
        return List.of(
                Way.of("service", testbed, plain::order, guarded::order),
                Way.of(
                        "Mono",
                        testbed,
                        key -> plain.later(key).block(),
                        key -> guarded.later(key).block()),
                Way.of(
                        "suspend",
                        testbed,
                        key -> Suspending.call(plainKotlin, key),
                        key -> Suspending.call(guardedKotlin, key)));
    }
}
