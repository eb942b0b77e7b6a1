package dev.idem.manual.recipes.payment;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.manual.Walkthrough;
import dev.idem.manual.recipes.PrintedRecipe;
import dev.idem.servers.Daemon;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.test.Crash;
import dev.idem.test.DueWork;
import dev.idem.test.Race;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;

@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class PaymentRecipeTest {

    private static final int GATEWAY_PORT = Machine.freePort();
    private static final PrintedRecipe RECIPE =
            new PrintedRecipe("payment", Map.of("localhost:9090", Machine.LOOPBACK + ":" + GATEWAY_PORT));

    private static Daemon gateway;
    private static ConfigurableApplicationContext shop;

    private final JdbcTemplate jdbc = shop.getBean(JdbcTemplate.class);
    private final Idem idem = shop.getBean(Idem.class);
    private final Cashier cashier = shop.getBean(Cashier.class);

    @BeforeAll
    static void start() {
        gateway = Daemon.java(
                GATEWAY_PORT,
                List.of(Daemon.javaProgram()),
                Daemon.SMALL_JVM,
                StandInGateway.class.getName(),
                List.of(Integer.toString(GATEWAY_PORT)));
        shop = RECIPE.start(Cashier.class, CardGateway.class, Receipts.class, PaymentController.class);
    }

    @AfterAll
    static void stop() {
        shop.close();
        gateway.close();
    }

    /** This test comes first, since the page shows the whole ledger. */
    @Test
    @Order(1)
    void thePagesCommandsGiveThePagesOutput() {
        try (Walkthrough reader = RECIPE.reader()) {
            reader.type("pay() {");
            reader.type("pay P1");
            reader.type("pay P3");
            reader.typeUntilItMatches("/ledger");
        }

        assertThat(List.of(statusOf("A1"), statusOf("A2"))).containsOnly("PAID");
    }

    @Test
    void aCrashAtAnyPointLeavesOneChargeAndOneReceipt() {
        Crash.assertSurvivedAtEveryPoint(
                idem, orderNo -> cashier.pay("bob", orderNo, newOrder(orderNo), "visa"), this::assertPaidOnce);
    }

    @Test
    void aCrashAtAnyPointOfADeclinedPaymentLeavesTheOrderOpen() {
        Crash.assertSurvivedAtEveryPoint(
                idem, orderNo -> cashier.pay("bob", orderNo, newOrder(orderNo), "declined"), orderNo -> {
                    assertThat(statusOf(orderNo)).isEqualTo("NEW");
                    assertThat(ledgerOf(orderNo)).singleElement().asString().contains(" declined ");
                    assertThat(receiptsOf(orderNo)).isEmpty();
                });
    }

    @Test
    void racingPaymentsWithSeveralNumbersChargeTheOrderOnce() {
        newOrder("raced");

        List<Integer> statuses =
                Race.of(8, i -> pay("R" + i % 4, "raced", "visa").send().status());

        assertThat(statuses).contains(201).isSubsetOf(201, 409);
        DueWork.run(idem);
        assertPaidOnce("raced");
    }

    @Test
    void aDeclineIsReplayedAndAnotherCardNeedsANewNumber() {
        newOrder("second-card");

        assertThat(pay("D1", "second-card", "declined").send().status()).isEqualTo(402);
        assertThat(pay("D1", "second-card", "declined").send().status()).isEqualTo(402);
        assertThat(pay("D1", "second-card", "visa").send().outcome()).isEqualTo("422 key-reused");
        assertThat(pay("D2", "second-card", "visa").send().status()).isEqualTo(201);
        assertThat(ledgerOf("second-card")).hasSize(2);
    }

    @Test
    void aCustomerCannotPayForAnotherCustomersOrder() {
        newOrder("of-bob");

        assertThat(pay("X1", "of-bob", "visa").user("carol").send().status()).isEqualTo(409);
        assertThat(ledgerOf("of-bob")).isEmpty();
    }

    private static Http pay(String paymentNo, String orderNo, String card) {
        return Http.post(RECIPE.port(), "/payments?paymentNo=%s&orderNo=%s&card=%s".formatted(paymentNo, orderNo, card))
                .user("bob");
    }

    private String newOrder(String orderNo) {
        jdbc.update("INSERT INTO card_order VALUES (?, 'bob', 900, 'NEW')", orderNo);
        return orderNo;
    }

    private void assertPaidOnce(String orderNo) {
        assertThat(statusOf(orderNo)).isEqualTo("PAID");
        assertThat(ledgerOf(orderNo)).singleElement().asString().contains(" succeeded ");
        assertThat(receiptsOf(orderNo)).containsExactly(900L);
    }

    private String statusOf(String orderNo) {
        return jdbc.queryForObject("SELECT status FROM card_order WHERE order_no = ?", String.class, orderNo);
    }

    private List<Long> receiptsOf(String orderNo) {
        return jdbc.queryForList("SELECT cents FROM receipt WHERE order_no = ?", Long.class, orderNo);
    }

    private static List<String> ledgerOf(String orderNo) {
        return Http.get(GATEWAY_PORT, "/ledger")
                .send()
                .body()
                .lines()
                .filter(line -> line.contains('"' + orderNo + '"'))
                .toList();
    }
}
