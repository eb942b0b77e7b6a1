package dev.idem.manual.testing;

import static dev.idem.spring.Idempotent.Effects.STEPS;

import dev.idem.Steps;
import dev.idem.spring.Idempotent;
import org.springframework.stereotype.Service;

@Service
public class Notices {
    private final SmsProvider sms;

    public Notices(SmsProvider sms) {
        this.sms = sms;
    }

    @Idempotent(key = "#orderNo", ttl = "24h")
    public void remind(String orderNo) {
        sms.send(orderNo, "Your order is waiting for its payment");
    }

    @Idempotent(name = "announce-shipment", key = "#orderNo", effects = STEPS, resumeWithin = "1h")
    public String announceShipment(String orderNo) {
        return Steps.current().once("sms", String.class, () -> sms.send(orderNo, "Your order is on its way"));
    }
}
