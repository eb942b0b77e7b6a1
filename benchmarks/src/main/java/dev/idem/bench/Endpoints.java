package dev.idem.bench;

import com.fasterxml.jackson.databind.JsonNode;
import dev.idem.spring.Idempotent;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;

@RestController
class Endpoints {

    private final Recipes recipes;
    private final Business business;

    Endpoints(Recipes recipes, Business business) {
        this.recipes = recipes;
        this.business = business;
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
        return recipes.twoScripts(key);
    }

    @PostMapping("/pig4cloud")
    @com.pig4cloud.plugin.idempotent.annotation.Idempotent(key = "#key", expireTime = 86_400)
    Business.Receipt pig4cloud(@RequestHeader("Idempotency-Key") String key, @RequestBody JsonNode order) {
        return Business.work();
    }

    @PostMapping("/unguarded-insert")
    Business.Receipt unguardedInsert(@RequestBody JsonNode order) {
        return business.insert("order");
    }

    @PostMapping("/idem-insert")
    @Idempotent
    @Transactional
    Business.Receipt idemInsert(@RequestBody JsonNode order) {
        return business.insert("order");
    }

    @PostMapping("/unguarded-echo")
    JsonNode unguardedEcho(@RequestBody JsonNode order) {
        Business.work();
        return order;
    }

    @PostMapping("/idem-echo")
    @Idempotent
    JsonNode idemEcho(@RequestBody JsonNode order) {
        return unguardedEcho(order);
    }
}
