package dev.idem.manual.clients;

import dev.idem.Attempt;
import dev.idem.spring.Idempotent;
import java.util.List;
import org.springframework.stereotype.Service;
import org.springframework.web.client.RestClient;
import org.springframework.web.client.RestClientException;

@Service
public class Payouts {

    public record Payout(String payoutNo, String merchant, int cents) {}

    private final RestClient gateway;

    public Payouts(RestClient gateway) {
        this.gateway = gateway;
    }

    // Running the method again after a failed request is safe, because the gateway recognises each payout's key.
    @Idempotent(key = "#batchNo", retryOn = RestClientException.class)
    public void payAll(String batchNo, List<Payout> payouts) {
        for (Payout payout : payouts) {
            String key = Attempt.current().derivedKey("pay " + payout.payoutNo());
            gateway.post()
                    .uri("/payouts")
                    .header("Idempotency-Key", '"' + key + '"')
                    .body(payout)
                    .retrieve()
                    .toBodilessEntity();
        }
    }
}
