package dev.idem.manual.outbox;

import dev.idem.spring.OutboxHandler;
import dev.idem.spring.client.IdempotencyInterceptor;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.MediaType;
import org.springframework.stereotype.Component;
import org.springframework.web.client.RestClient;

@Component
public class PartnerWebhook {
    private final RestClient partner;

    public PartnerWebhook(RestClient.Builder builder, @Value("${partner.url}") String url) {
        this.partner = builder.baseUrl(url)
                .requestInterceptor(new IdempotencyInterceptor())
                .build();
    }

    @OutboxHandler("partner-webhook")
    public void notifyPartner(OrderEvent event) {
        partner.post()
                .uri("/order-events")
                .contentType(MediaType.APPLICATION_JSON)
                .body(event)
                .retrieve()
                .toBodilessEntity();
    }
}
