package dev.idem.manual.guarantees;

import dev.idem.Attempt;
import dev.idem.manual.guarantees.Gateway.CardDeclined;
import dev.idem.manual.guarantees.Gateway.Charge;
import dev.idem.spring.Idempotent;
import java.util.Optional;
import org.springframework.stereotype.Service;

@Service
public class Payments {
    private final Gateway gateway;
    private final Declines declines;

    public Payments(Gateway gateway, Declines declines) {
        this.gateway = gateway;
        this.declines = declines;
    }

    @Idempotent(name = "pay", key = "#orderNo", recover = "findCharge", retryOn = CardDeclined.class)
    public Charge pay(String orderNo, String card, long amount) {
        String key = chargeKey(orderNo);
        try {
            return gateway.charge(key, card, amount);
        } catch (CardDeclined declined) {
            declines.add(orderNo, key);
            throw declined;
        }
    }

    public Optional<Charge> findCharge(String orderNo, String card, long amount) {
        return gateway.findCharge(chargeKey(orderNo));
    }

    private String chargeKey(String orderNo) {
        return Attempt.current().derivedKey("charge " + declines.count(orderNo));
    }
}
