package dev.idem.manual.operations;

import dev.idem.Idem;
import dev.idem.UnfinishedOperation;

public class SupportDesk {

    public record Sms(String id) {}

    private final Idem idem;

    public SupportDesk(Idem idem) {
        this.idem = idem;
    }

    public void confirmSms(String orderNo, Sms sent) {
        for (UnfinishedOperation each : idem.backlog().operations(100)) {
            boolean thisPayment = each.operation().equals("pay") && each.key().equals(orderNo);
            if (thisPayment && each.openStep().orElse("").equals("sms")) {
                each.settleStep(Sms.class, sent);
            }
        }
    }
}
