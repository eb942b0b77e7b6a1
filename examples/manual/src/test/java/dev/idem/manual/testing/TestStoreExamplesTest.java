package dev.idem.manual.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.test.TestStore;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.SpringBootTest.WebEnvironment;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.test.annotation.DirtiesContext;

/** The examples that replace the application's store with a {@link TestStore}. */
@SpringBootTest(webEnvironment = WebEnvironment.NONE)
@DirtiesContext
class TestStoreExamplesTest {

    @Configuration
    @ImportAutoConfiguration(IdemAutoConfiguration.class)
    @Import({Refunds.class, Notices.class, FakeGateway.class, FakeSmsProvider.class})
    static class Application {}

    @TestConfiguration
    static class StoreConfiguration {
        @Bean
        TestStore store() {
            return new TestStore();
        }
    }

    @Autowired
    private TestStore store;

    @Autowired
    private Refunds refunds;

    @Autowired
    private Notices notices;

    @Autowired
    private FakeGateway gateway;

    @Autowired
    private FakeSmsProvider sms;

    @Test
    void aRefundThatCrashedIsFoundAndNotPaidAgain() throws Exception {
        store.crashDuring(() -> refunds.refund("A1"));

        refunds.refund("A1");

        assertThat(gateway.refundsFor("A1")).isOne();
    }

    @Test
    void aReminderIsSentAtMostOnceADay() {
        notices.remind("A1");
        notices.remind("A1");
        assertThat(sms.messagesFor("A1")).isOne();

        store.advance(Duration.ofHours(25));
        notices.remind("A1");
        assertThat(sms.messagesFor("A1")).isEqualTo(2);
    }
}
