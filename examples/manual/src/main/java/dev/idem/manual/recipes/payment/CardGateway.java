package dev.idem.manual.recipes.payment;

import java.time.Duration;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.MediaType;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.stereotype.Component;
import org.springframework.web.client.RestClient;

@Component
public class CardGateway {

    public record Charge(String id, String status) {
        public boolean succeeded() {
            return "succeeded".equals(status);
        }
    }

    record NewCharge(String orderNo, String card, long cents) {}

    private final RestClient http;

    public CardGateway(@Value("${shop.gateway-url}") String url) {
        JdkClientHttpRequestFactory requests = new JdkClientHttpRequestFactory();
        requests.setReadTimeout(Duration.ofSeconds(10));
        this.http = RestClient.builder().baseUrl(url).requestFactory(requests).build();
    }

    /** Returns only a definite answer: the charge has succeeded or was declined. Anything else is an exception. */
    public Charge charge(String key, String orderNo, String card, long cents) {
        Charge charge = http.post()
                .uri("/charges")
                .header("Idempotency-Key", key)
                .contentType(MediaType.APPLICATION_JSON)
                .body(new NewCharge(orderNo, card, cents))
                .retrieve()
                // The gateway sends a decline with the status 402, so read that body like any other.
                .onStatus(status -> status.value() == 402, (request, response) -> {})
                .body(Charge.class);
        if (charge == null || !(charge.succeeded() || "declined".equals(charge.status()))) {
            throw new IllegalStateException("The gateway gave no definite answer: " + charge);
        }
        return charge;
    }
}
