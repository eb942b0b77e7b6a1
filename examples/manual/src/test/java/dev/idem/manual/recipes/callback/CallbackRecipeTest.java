package dev.idem.manual.recipes.callback;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.manual.Walkthrough;
import dev.idem.manual.recipes.PrintedRecipe;
import dev.idem.servers.Http;
import dev.idem.test.Race;
import java.security.GeneralSecurityException;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;

class CallbackRecipeTest {

    private static final PrintedRecipe RECIPE = new PrintedRecipe("payment-callback", Map.of());

    private static ConfigurableApplicationContext shop;

    private final JdbcTemplate jdbc = shop.getBean(JdbcTemplate.class);
    private final String orderNo = UUID.randomUUID().toString();

    @BeforeAll
    static void start() {
        shop = RECIPE.start(Bookings.class, GatewaySignatures.class, CallbackController.class);
    }

    @AfterAll
    static void stop() {
        shop.close();
    }

    @BeforeEach
    void placeAnOrder() {
        jdbc.update("DELETE FROM booking");
        jdbc.update("INSERT INTO online_order VALUES (?, 900, 'NEW')", orderNo);
    }

    @Test
    void thePagesCommandsGiveThePagesOutput() {
        try (Walkthrough reader = RECIPE.reader()) {
            reader.follow("Try it");
        }
    }

    @Test
    void racingDeliveriesAllSucceedAndOneIsBooked() {
        assertThat(Race.of(8, i -> deliver().body())).containsOnly("success");

        assertThat(reporters()).containsExactly("callback");
        assertThat(status()).isEqualTo("PAID");
    }

    @Test
    void aDeliveryAfterTheBuyersPollSucceedsAndBooksNothing() throws GeneralSecurityException {
        Runnable poll = () -> shop.getBean(Bookings.class).markPaid(orderNo, 900, "poll");
        shop.getBean(Idem.class).runAs(Caller.of("alice"), poll);

        assertThat(deliver().body()).isEqualTo("success");
        assertThat(reporters()).containsExactly("poll");
    }

    @Test
    void aDeliveryThatFailsHalfWayIsBookedByTheNextOne() throws GeneralSecurityException {
        jdbc.execute("ALTER TABLE online_order ADD CONSTRAINT never_paid CHECK (status <> 'PAID') NOCHECK");
        Http.Reply failed = deliver();
        jdbc.execute("ALTER TABLE online_order DROP CONSTRAINT never_paid");

        assertThat(failed.status()).isEqualTo(500);
        assertThat(reporters()).isEmpty();
        assertThat(deliver().body()).isEqualTo("success");
        assertThat(reporters()).containsExactly("callback");
    }

    @Test
    void aPaymentForACancelledOrderIsBookedAndTheOrderStaysCancelled() throws GeneralSecurityException {
        jdbc.update("UPDATE online_order SET status = 'CANCELLED' WHERE order_no = ?", orderNo);

        assertThat(deliver().body()).isEqualTo("success");
        assertThat(reporters()).containsExactly("callback");
        assertThat(status()).isEqualTo("CANCELLED");
    }

    private Http.Reply deliver() throws GeneralSecurityException {
        String fields = "cents=900&nonce=%s&orderNo=%s&status=PAID".formatted(UUID.randomUUID(), orderNo);
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec("demo".getBytes(UTF_8), "HmacSHA256"));
        String sign = HexFormat.of().formatHex(mac.doFinal(fields.getBytes(UTF_8)));
        return Http.post(RECIPE.port(), "/payments/callback")
                .body("application/x-www-form-urlencoded", fields + "&sign=" + sign)
                .send();
    }

    private List<String> reporters() {
        return jdbc.queryForList("SELECT reported_by FROM booking WHERE order_no = ?", String.class, orderNo);
    }

    private String status() {
        return jdbc.queryForObject("SELECT status FROM online_order WHERE order_no = ?", String.class, orderNo);
    }
}
