package dev.idem.manual.feign;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletResponse;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.cloud.openfeign.EnableFeignClients;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.util.ContentCachingResponseWrapper;

@Timeout(60)
class CourierTest {

    private static final AtomicInteger REQUESTS = new AtomicInteger();

    @EnableFeignClients
    @EnableAutoConfiguration(excludeName = "org.springframework.boot.autoconfigure.jdbc.DataSourceAutoConfiguration")
    @Import(Pickups.class)
    static class ShopAndCourier {

        /** Stands for a proxy that loses the first response after the courier has done its work. */
        @Bean
        Filter lossyProxy() {
            return (request, response, chain) -> {
                HttpServletResponse http = (HttpServletResponse) response;
                if (REQUESTS.incrementAndGet() > 1) {
                    chain.doFilter(request, http);
                    return;
                }
                chain.doFilter(request, new ContentCachingResponseWrapper(http));
                http.reset();
                http.setStatus(503);
            };
        }
    }

    @RestController
    static class Pickups {
        private final AtomicInteger booked = new AtomicInteger();

        @Idempotent(anonymous = true)
        @PostMapping("/pickups")
        public String book(@RequestBody Courier.Pickup pickup) {
            return "Pickup " + booked.incrementAndGet() + " for " + pickup.orderNo();
        }
    }

    @Test
    void aBookingWhoseResponseIsLostIsFetchedAgainUnderTheSameKey() {
        try (ConfigurableApplicationContext shop = start(Machine.freePort())) {
            Courier courier = shop.getBean(Courier.class);

            assertThat(courier.book(new Courier.Pickup("A1", "1 Mill Lane"))).isEqualTo("Pickup 1 for A1");
            assertThat(REQUESTS).hasValue(2);
            assertThat(courier.book(new Courier.Pickup("A2", "1 Mill Lane"))).isEqualTo("Pickup 2 for A2");
        }
    }

    private static ConfigurableApplicationContext start(int port) {
        return SpringApplication.run(
                ShopAndCourier.class,
                "--idem.store=memory",
                "--server.address=" + Machine.LOOPBACK,
                "--server.port=" + port,
                "--spring.cloud.stream.function.autodetect=false",
                "--spring.cloud.openfeign.client.config.courier.url=http://" + Machine.LOOPBACK + ":" + port);
    }
}
