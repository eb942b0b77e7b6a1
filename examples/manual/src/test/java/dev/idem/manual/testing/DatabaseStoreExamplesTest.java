package dev.idem.manual.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.springframework.test.web.servlet.request.MockMvcRequestBuilders.post;

import dev.idem.Idem;
import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.test.Crash;
import dev.idem.test.DueWork;
import dev.idem.test.Race;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.test.autoconfigure.jdbc.AutoConfigureJdbc;
import org.springframework.boot.test.autoconfigure.web.servlet.AutoConfigureMockMvc;
import org.springframework.boot.test.autoconfigure.web.servlet.AutoConfigureWebMvc;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.test.jdbc.JdbcTestUtils;
import org.springframework.test.web.servlet.MockMvc;

/** The examples that run on the application's own store, which is its database. */
@SpringBootTest(properties = "spring.sql.init.schema-locations=classpath:testing/schema.sql")
@AutoConfigureMockMvc
@DirtiesContext
class DatabaseStoreExamplesTest {

    @Configuration
    @AutoConfigureJdbc
    @AutoConfigureWebMvc
    @ImportAutoConfiguration(IdemAutoConfiguration.class)
    @Import({OrderController.class, Payments.class, Notices.class, FakeGateway.class, FakeSmsProvider.class})
    static class Application {}

    @Autowired
    private MockMvc mvc;

    @Autowired
    private JdbcTemplate jdbc;

    @Autowired
    private Idem idem;

    @Autowired
    private Payments payments;

    @Autowired
    private Notices notices;

    @Autowired
    private FakeGateway gateway;

    @Autowired
    private FakeSmsProvider sms;

    @Test
    void aRepeatedRequestCreatesOneOrder() {
        Race.assertOneEffect(
                () -> mvc.perform(post("/orders?sku=tea")
                        .header("Idempotency-Key", "order-1")
                        .principal(() -> "alice")),
                () -> JdbcTestUtils.countRowsInTable(jdbc, "orders"));
    }

    @Test
    void aPaymentSurvivesACrashAtEveryPoint() {
        Crash.assertSurvivedAtEveryPoint(idem, orderNo -> payments.pay(orderNo), orderNo -> {
            assertThat(gateway.chargesFor(orderNo)).isOne();
            assertThat(countRows("payment", orderNo)).isOne();
            assertThat(countRows("receipt", orderNo)).isOne();
        });
    }

    @Test
    void anOperatorSettlesATextMessageThatIsInDoubt() {
        Crash.assertSurvivedAtEveryPoint(
                idem,
                orderNo -> notices.announceShipment(orderNo),
                orderNo -> assertThat(sms.messagesFor(orderNo)).isOne(),
                (orderNo, operation) -> operation.settleStep(String.class, "sms-1"));
    }

    @Test
    void aPaymentThatCrashesAfterItsChargeIsFinished() {
        Crash.at(idem, "charge", Crash.Moment.DURING, () -> payments.pay("A1"));

        DueWork.run(idem);

        assertThat(gateway.chargesFor("A1")).isOne();
        assertThat(countRows("receipt", "A1")).isOne();
    }

    private int countRows(String table, String orderNo) {
        return jdbc.queryForObject("SELECT COUNT(*) FROM " + table + " WHERE order_no = ?", Integer.class, orderNo);
    }
}
