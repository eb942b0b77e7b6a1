package dev.idem.manual.steps;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.test.Crash;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.SpringBootTest.WebEnvironment;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.test.annotation.DirtiesContext;

@SpringBootTest(webEnvironment = WebEnvironment.NONE, properties = "idem.store=memory")
@DirtiesContext
class RefundsTest {

    @Configuration
    @ImportAutoConfiguration(IdemAutoConfiguration.class)
    @Import({Refunds.class, ListBank.class})
    static class Application {}

    record Transfer(String id, String reference, String account) {}

    static class ListBank implements Bank {
        private final List<Transfer> transfers = new CopyOnWriteArrayList<>();

        @Override
        public String transfer(String reference, String account, long amount) {
            Transfer transfer = new Transfer(UUID.randomUUID().toString(), reference, account);
            transfers.add(transfer);
            return transfer.id();
        }

        @Override
        public Optional<String> findTransfer(String reference) {
            return transfers.stream()
                    .filter(transfer -> transfer.reference().equals(reference))
                    .map(Transfer::id)
                    .findAny();
        }
    }

    @Test
    void aRefundIsTransferredOnceWhereverItCrashes(
            @Autowired Idem idem, @Autowired Refunds refunds, @Autowired ListBank bank) {
        Crash.assertSurvivedAtEveryPoint(
                idem,
                refundNo -> refunds.refund(refundNo, "account-" + refundNo, 30),
                refundNo -> assertThat(bank.transfers)
                        .extracting(Transfer::account)
                        .containsOnlyOnce("account-" + refundNo));
    }
}
