package dev.idem.cloud;

import dev.idem.spring.client.IdempotencyCapability;
import org.springframework.cloud.openfeign.FeignClient;
import org.springframework.context.annotation.Bean;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;

@FeignClient(name = "payments", configuration = Payments.Keys.class)
public interface Payments {

    @PostMapping("/charges")
    String charge(@RequestBody Order order);

    class Keys {
        @Bean
        IdempotencyCapability idempotency() {
            return new IdempotencyCapability();
        }
    }
}
