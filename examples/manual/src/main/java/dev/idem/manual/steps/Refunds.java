package dev.idem.manual.steps;

import static dev.idem.spring.Idempotent.Effects.STEPS;

import dev.idem.Steps;
import dev.idem.spring.Idempotent;
import org.springframework.stereotype.Service;

@Service
public class Refunds {
    private final Bank bank;

    public Refunds(Bank bank) {
        this.bank = bank;
    }

    @Idempotent(name = "refund", key = "#refundNo", effects = STEPS, resumeWithin = "1h")
    public String refund(String refundNo, String account, long amount) {
        Steps steps = Steps.current();
        return steps.remote("transfer", String.class, key -> bank.transfer(key, account, amount), bank::findTransfer);
    }
}
