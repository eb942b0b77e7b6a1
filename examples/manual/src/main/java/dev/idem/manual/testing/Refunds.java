package dev.idem.manual.testing;

import dev.idem.spring.Idempotent;
import java.util.Optional;
import org.springframework.stereotype.Service;

@Service
public class Refunds {
    private final Gateway gateway;

    public Refunds(Gateway gateway) {
        this.gateway = gateway;
    }

    @Idempotent(key = "#orderNo", recover = "findRefund")
    public String refund(String orderNo) {
        return gateway.refund(orderNo);
    }

    public Optional<String> findRefund(String orderNo) {
        return gateway.findRefund(orderNo);
    }
}
