package dev.idem.manual.clients;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.manual.web.ShopServer;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.http.ResponseEntity;
import org.springframework.web.client.RestClient;
import org.springframework.web.client.RestClientException;

class ClientExamplesTest extends ShopServer {

    @Autowired
    private RestClient gateway;

    @Autowired
    private Payouts payouts;

    @Autowired
    private LossyProxy proxy;

    @Test
    void theInterceptorRetriesALostResponseWithTheSameKey() {
        proxy.replaceNextResponseWith(503);

        ResponseEntity<Void> response = gateway.post()
                .uri("/payouts")
                .body(new Payouts.Payout("P-1", "florist", 700))
                .retrieve()
                .toBodilessEntity();

        assertThat(response.getHeaders().getFirst("Idempotent-Replayed")).isEqualTo("true");
        assertThat(rows("payout", "merchant", "florist")).isEqualTo(1);
    }

    @Test
    void aBatchThatRunsAgainPaysEachMerchantOnce() {
        List<Payouts.Payout> batch =
                List.of(new Payouts.Payout("P-2", "baker", 100), new Payouts.Payout("P-3", "grocer", 200));
        proxy.replaceNextResponseWith(502);
        assertThatThrownBy(() -> payouts.payAll("B-1", batch)).isInstanceOf(RestClientException.class);
        assertThat(rows("payout", "merchant", "baker")).isEqualTo(1);

        payouts.payAll("B-1", batch);

        assertThat(rows("payout", "merchant", "baker")).isEqualTo(1);
        assertThat(rows("payout", "merchant", "grocer")).isEqualTo(1);
    }
}
