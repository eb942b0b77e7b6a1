package dev.idem.manual.guarantees;

import dev.idem.Idem;
import dev.idem.KeyInDoubt;
import org.springframework.stereotype.Service;

@Service
public class RefundReconciler {
    private final Idem idem;
    private final Gateway gateway;

    public RefundReconciler(Idem idem, Gateway gateway) {
        this.idem = idem;
        this.gateway = gateway;
    }

    public void settleRefunds() {
        for (KeyInDoubt key : idem.keysInDoubt(100)) {
            if (!key.operation().equals("refund")) {
                continue;
            }
            if (gateway.findRefund(key.derivedKey("refund")).isPresent()) {
                idem.settleAsDone(key);
            } else {
                idem.settleAsNotDone(key);
            }
        }
    }
}
