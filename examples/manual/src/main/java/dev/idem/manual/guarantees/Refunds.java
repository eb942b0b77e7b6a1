package dev.idem.manual.guarantees;

import dev.idem.Attempt;
import dev.idem.manual.guarantees.Gateway.Refund;
import dev.idem.spring.Idempotent;
import java.util.Optional;
import org.springframework.stereotype.Service;

@Service
public class Refunds {
    private final Gateway gateway;

    public Refunds(Gateway gateway) {
        this.gateway = gateway;
    }

    @Idempotent(name = "refund", key = "#refundNo", recover = "findRefund")
    public Refund refund(String refundNo, long amount) {
        return gateway.refund(Attempt.current().derivedKey("refund"), amount);
    }

    public Optional<Refund> findRefund(String refundNo, long amount) {
        return gateway.findRefund(Attempt.current().derivedKey("refund"));
    }
}
