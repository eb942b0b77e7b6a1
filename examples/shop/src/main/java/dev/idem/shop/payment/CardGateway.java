package dev.idem.shop.payment;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.web.server.ResponseStatusException;

/** Stands for a card company. It keeps its own books, takes idempotency keys, signs notices, and can lose an answer. */
@Component
class CardGateway {

    /** The card on which a charge goes through but its first answer is lost. */
    static final String TIMES_OUT = "times-out";

    /** The same, but the first request takes a minute to fail, which is time enough to kill the shop. */
    static final String HANGS = "hangs";

    /** The card that is always declined. */
    static final String DECLINED = "declined";

    record Charge(String id, long amount) {}

    /** What the gateway tells the shop about an order. Each delivery has a new nonce, and so a new signature. */
    record Notice(
            @Nullable String orderNo,
            @Nullable String status,
            @Nullable String nonce,
            @Nullable String sign) {}

    private record Request(String orderNo, String card, long amount) {}

    /** The gateway's final answer that nothing was charged. */
    static class Declined extends RuntimeException {
        private static final long serialVersionUID = 1;

        Declined() {
            super("The card was declined");
        }
    }

    private final JdbcClient jdbc;
    private final SecretKeySpec secret;

    CardGateway(JdbcClient jdbc, @Value("${shop.gateway-secret}") String secret) {
        this.jdbc = jdbc;
        this.secret = new SecretKeySpec(secret.getBytes(UTF_8), "HmacSHA256");
    }

    Charge charge(String key, Payment payment) {
        return charge(key, payment.orderNo(), payment.card(), payment.amount());
    }

    Charge charge(String key, String orderNo, @Nullable String card, long amount) {
        Request request = new Request(orderNo, Objects.requireNonNullElse(card, ""), amount);
        if (!request.equals(firstUnder(key, request))) {
            throw new ResponseStatusException(
                    HttpStatus.BAD_GATEWAY, "The card gateway knows that key with other content");
        }
        if (DECLINED.equals(card)) {
            throw new Declined();
        }
        int charged = jdbc.sql(
                        "INSERT INTO card_charge SELECT ?, ?, ? WHERE NOT EXISTS (SELECT 1 FROM card_charge WHERE request_key = ?)")
                .params(key, UUID.randomUUID().toString(), amount, key)
                .update();
        if (charged == 1 && HANGS.equals(card)) {
            hang();
        }
        if (charged == 1 && (TIMES_OUT.equals(card) || HANGS.equals(card))) {
            throw new ResponseStatusException(HttpStatus.GATEWAY_TIMEOUT, "The card gateway did not answer");
        }
        return find(key).orElseThrow();
    }

    Optional<Charge> find(String key) {
        return jdbc.sql("SELECT id, amount FROM card_charge WHERE request_key = ?")
                .param(key)
                .query(Charge.class)
                .optional();
    }

    boolean hasCharged(String orderNo) {
        return jdbc.sql(
                        "SELECT COUNT(*) > 0 FROM card_request r JOIN card_charge c ON c.request_key = r.request_key WHERE order_no = ?")
                .param(orderNo)
                .query(Boolean.class)
                .single();
    }

    boolean hasSigned(Notice notice) {
        if (notice.orderNo() == null || notice.status() == null || notice.nonce() == null || notice.sign() == null) {
            return false;
        }
        String fields = "orderNo=%s&status=%s&nonce=%s"
                .formatted(
                        URLEncoder.encode(notice.orderNo(), UTF_8),
                        URLEncoder.encode(notice.status(), UTF_8),
                        URLEncoder.encode(notice.nonce(), UTF_8));
        return MessageDigest.isEqual(
                signatureOf(fields).getBytes(UTF_8), notice.sign().getBytes(UTF_8));
    }

    private static void hang() {
        try {
            TimeUnit.MINUTES.sleep(1);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private String signatureOf(String fields) {
        try {
            Mac mac = Mac.getInstance(secret.getAlgorithm());
            mac.init(secret);
            return HexFormat.of().formatHex(mac.doFinal(fields.getBytes(UTF_8)));
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException(e);
        }
    }

    private Request firstUnder(String key, Request request) {
        jdbc.sql(
                        "INSERT INTO card_request SELECT ?, ?, ?, ? WHERE NOT EXISTS (SELECT 1 FROM card_request WHERE request_key = ?)")
                .params(key, request.orderNo(), request.card(), request.amount(), key)
                .update();
        return jdbc.sql("SELECT * FROM card_request WHERE request_key = ?")
                .param(key)
                .query(Request.class)
                .single();
    }
}
