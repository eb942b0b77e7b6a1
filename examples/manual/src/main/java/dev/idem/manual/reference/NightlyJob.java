package dev.idem.manual.reference;

import dev.idem.Caller;
import dev.idem.Idem;
import java.time.LocalDate;
import java.util.List;
import org.springframework.stereotype.Service;

/** Works for one tenant after another. */
@Service
class NightlyJob {

    private final Idem idem;
    private final Payouts payouts;

    NightlyJob(Idem idem, Payouts payouts) {
        this.idem = idem;
        this.payouts = payouts;
    }

    public void sendStatements(List<String> merchants, LocalDate day) {
        for (String merchant : merchants) {
            idem.runAs(new Caller("nightly-job", merchant), () -> payouts.sendStatement(day));
        }
    }
}
