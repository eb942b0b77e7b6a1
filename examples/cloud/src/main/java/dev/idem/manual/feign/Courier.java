package dev.idem.manual.feign;

import dev.idem.spring.client.IdempotencyCapability;
import org.springframework.cloud.openfeign.FeignClient;
import org.springframework.context.annotation.Bean;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;

@FeignClient(name = "courier", configuration = Courier.Keys.class)
public interface Courier {

    record Pickup(String orderNo, String address) {}

    @PostMapping("/pickups")
    String book(@RequestBody Pickup pickup);

    class Keys {
        @Bean
        IdempotencyCapability idempotency() {
            return new IdempotencyCapability();
        }
    }
}
