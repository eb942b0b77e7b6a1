package dev.idem.shop;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.servers.Http;
import dev.idem.test.Race;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.util.HexFormat;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.core.JdbcTemplate;

@ParameterizedClass
@ValueSource(strings = {"default", "redis"})
class PaymentCallbackTest {
    private static final String SECRET = "demo";
    private static final String SUCCESS = "200 success";

    enum Format {
        FORM("application/x-www-form-urlencoded", "orderNo=%s&status=%s&nonce=%s&sign=%s"),
        JSON("application/json", "{\"orderNo\":\"%s\",\"status\":\"%s\",\"nonce\":\"%s\",\"sign\":\"%s\"}"),
        XML("text/xml", "<xml><orderNo>%s</orderNo><status>%s</status><nonce>%s</nonce><sign>%s</sign></xml>");

        final String type;
        final String template;

        Format(String type, String template) {
            this.type = type;
            this.template = template;
        }
    }

    private static RunningShop shop;

    @Parameter
    String profile;

    private final String user = UUID.randomUUID().toString();
    private final Http.Reply order = shop.post(user, "/orders")
            .json("{'sku':'book','quantity':1}")
            .key(user)
            .send();
    private final String orderNo = order.field("orderNo");
    private final Http poll = shop.post(user, order.header("Location") + "/poll");

    @BeforeParameterizedClassInvocation
    static void open(String profile) {
        shop = new RunningShop(profile);
    }

    @AfterParameterizedClassInvocation
    static void close() {
        shop.close();
    }

    @ParameterizedTest
    @EnumSource
    void fiveDeliveriesWithNewSignaturesAllSucceedAndBookOnePayment(Format format) {
        assertThat(Stream.generate(() -> deliver(format)).limit(5)).hasSize(5).containsOnly(SUCCESS);

        assertThat(bookings()).containsExactly("callback");
        assertThat(shop.get(user, order.header("Location")).send().field("status"))
                .isEqualTo("PAID");
    }

    @ParameterizedTest
    @EnumSource
    void aForgedDeliveryDoesNothingAndDoesNotBlockTheRealOne(Format format) {
        String altered = notice(format, "FAILED", SECRET).replace("FAILED", "PAID");
        String unsigned = notice(format, "PAID", SECRET).replace("sign", "other");

        for (String forged : List.of(notice(format, "PAID", "a guess"), altered, unsigned)) {
            assertThat(send(format, forged).status()).isEqualTo(403);
        }
        assertThat(bookings()).isEmpty();
        assertThat(deliver(format)).isEqualTo(SUCCESS);
        assertThat(bookings()).containsExactly("callback");
    }

    @ParameterizedTest
    @EnumSource
    void aDeliveryThatFailsInTheShopDoesNotBlockTheNext(Format format) {
        shop.execute("ALTER TABLE booking RENAME TO away");
        try {
            assertThat(deliver(format)).startsWith("500");
        } finally {
            shop.execute("ALTER TABLE away RENAME TO booking");
        }

        assertThat(deliver(format)).isEqualTo(SUCCESS);
        assertThat(bookings()).containsExactly("callback");
    }

    @Test
    void aNoticeOfAFailedPaymentDoesNotBlockThatOfALaterSuccess() {
        assertThat(send(Format.FORM, notice(Format.FORM, "FAILED", SECRET))).hasToString(SUCCESS);
        assertThat(bookings()).isEmpty();

        assertThat(deliver(Format.FORM)).isEqualTo(SUCCESS);
        assertThat(bookings()).containsExactly("callback");
    }

    @ParameterizedTest
    @EnumSource
    void theCallbackSucceedsAfterTheBuyersPollHasBookedThePayment(Format format) {
        assertThat(poll.send().field("status")).isEqualTo("CREATED");
        assertThat(payAndLoseTheAnswer()).isEqualTo(409);
        assertThat(poll.send().field("status")).isEqualTo("PAID");

        assertThat(Stream.generate(() -> deliver(format)).limit(5)).containsOnly(SUCCESS);
        assertThat(bookings()).containsExactly("poll");
    }

    @Test
    void pollsAndDeliveriesAtOnceAllSucceedAndSoDoesTheBuyersRetry() {
        assertThat(payAndLoseTheAnswer()).isEqualTo(409);

        assertThat(Race.of(12, i -> i % 4 == 3 ? poll.send().field("status") : deliver(Format.values()[i % 4])))
                .containsOnly("PAID", SUCCESS);
        assertThat(payAndLoseTheAnswer()).isEqualTo(201);
        assertThat(bookings()).hasSize(1);
    }

    @Test
    void xmlWithAnExternalEntityIsRefusedThoughItsSignatureWouldMatch(@TempDir Path directory) throws IOException {
        Path file = Files.writeString(directory.resolve("order-number"), orderNo);
        String xml = "<!DOCTYPE xml [<!ENTITY number SYSTEM \"" + file.toUri() + "\">]>"
                + notice(Format.XML, "PAID", SECRET).replace(orderNo, "&number;");

        assertThat(send(Format.XML, xml).status()).isEqualTo(400);
        assertThat(bookings()).isEmpty();
    }

    @Test
    void xmlThatIsMalformedOrTooLongIsRefused() {
        String tooLong = "<xml>" + " ".repeat(70_000) + "</xml>";

        assertThat(Stream.of("", "<xml>", "<?xml version='1.0' encoding='none'?><xml/>", tooLong)
                        .map(xml -> send(Format.XML, xml).status()))
                .containsOnly(400);
    }

    private int payAndLoseTheAnswer() {
        return shop.post(user, "/payments")
                .json("{'orderNo':'" + orderNo + "','amount':10,'card':'times-out'}")
                .send()
                .status();
    }

    private String deliver(Format format) {
        return send(format, notice(format, "PAID", SECRET)).toString();
    }

    private static Http.Reply send(Format format, String body) {
        return Http.post(shop.port, "/payments/callback")
                .body(format.type, body)
                .send();
    }

    private String notice(Format format, String status, String secret) {
        String nonce = UUID.randomUUID().toString();
        try {
            Mac mac = Mac.getInstance("HmacSHA256");
            mac.init(new SecretKeySpec(secret.getBytes(UTF_8), "HmacSHA256"));
            byte[] sign = mac.doFinal(("orderNo=" + orderNo + "&status=" + status + "&nonce=" + nonce).getBytes(UTF_8));
            return format.template.formatted(
                    orderNo, status, nonce, HexFormat.of().formatHex(sign));
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException(e);
        }
    }

    private List<String> bookings() {
        return shop.context
                .getBean(JdbcTemplate.class)
                .queryForList("SELECT reported_by FROM booking WHERE order_no = ?", String.class, orderNo);
    }
}
