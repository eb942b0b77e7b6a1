package dev.idem.bench.app;

import com.fasterxml.jackson.databind.JsonNode;
import dev.idem.spring.Idempotent;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class Endpoints {

    private final RedisRecipes redis;
    private final SqlRecipes sql;

    Endpoints(RedisRecipes redis, SqlRecipes sql) {
        this.redis = redis;
        this.sql = sql;
    }

    @PostMapping("/unguarded")
    Business.Receipt unguarded(@RequestBody JsonNode order) {
        return Business.work();
    }

    @PostMapping("/idem")
    @Idempotent
    Business.Receipt idem(@RequestBody JsonNode order) {
        return Business.work();
    }

    @PostMapping("/two-scripts")
    Business.Receipt twoScripts(@RequestHeader("Idempotency-Key") String key, @RequestBody JsonNode order) {
        return redis.twoScripts(key);
    }

    @PostMapping("/two-statements")
    Business.Receipt twoStatements(@RequestHeader("Idempotency-Key") String key, @RequestBody JsonNode order) {
        return sql.twoStatements(key);
    }

    @PostMapping("/pig4cloud")
    @com.pig4cloud.plugin.idempotent.annotation.Idempotent(key = "#key", expireTime = 86_400)
    Business.Receipt pig4cloud(@RequestHeader("Idempotency-Key") String key, @RequestBody JsonNode order) {
        return Business.work();
    }

    @PostMapping("/idem-mono")
    @Idempotent
    reactor.core.publisher.Mono<JsonNode> idemMono(@RequestBody JsonNode order) {
        return reactor.core.publisher.Mono.fromSupplier(() -> unguardedEcho(order));
    }

    @PostMapping("/unguarded-echo")
    JsonNode unguardedEcho(@RequestBody JsonNode order) {
        Business.work();
        return order;
    }

    @PostMapping("/idem-content")
    @Idempotent(content = "#order")
    JsonNode idemContent(@RequestBody JsonNode order) {
        return unguardedEcho(order);
    }

    @PostMapping("/idem-echo")
    @Idempotent
    JsonNode idemEcho(@RequestBody JsonNode order) {
        return unguardedEcho(order);
    }
}
