package dev.idem.it.operations;

import static dev.idem.spring.Idempotent.Effects.STEPS;

import dev.idem.Outbox;
import dev.idem.Steps;
import dev.idem.spring.Idempotent;
import dev.idem.spring.OutboxHandler;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/** Operations with steps, and outbox handlers. Each effect is a row, with the number of its order. */
class Payments {
    static final String SECRET = "not-for-operators";

    record Sms(String id) {}

    record Receipt(String charge, String sms) {}

    record Mail(String orderNo, String text) {}

    private final JdbcTemplate jdbc;
    private final Outbox outbox;
    private final Map<String, String> chargedOrders = new ConcurrentHashMap<>();
    private final Set<String> broken = ConcurrentHashMap.newKeySet();

    Payments(JdbcTemplate jdbc, Outbox outbox) {
        this.jdbc = jdbc;
        this.outbox = outbox;
    }

    @Idempotent(name = "pay", key = "#orderNo", effects = STEPS, resumeWithin = "1h")
    public String pay(String orderNo) {
        Steps steps = Steps.current();
        steps.transaction("order", () -> write(orderNo, "order"));
        String charge = steps.remote("charge", String.class, key -> charge(key, orderNo));
        steps.transaction("paid", () -> outbox.add("receipt", new Mail(orderNo, SECRET)));
        return charge;
    }

    @Idempotent(name = "pay-and-text", key = "#orderNo", effects = STEPS, resumeWithin = "1h")
    public Receipt payAndText(String orderNo) {
        Steps steps = Steps.current();
        String charge = steps.remote("charge", String.class, key -> charge(key, orderNo));
        Sms sms = steps.once("sms", Sms.class, () -> {
            write(orderNo, "sms");
            return new Sms("sent");
        });
        steps.transaction("paid", () -> write(orderNo, "paid"));
        return new Receipt(charge, sms.id());
    }

    @Idempotent(name = "careless", key = "#orderNo", effects = STEPS, resumeWithin = "1h")
    public void payCarelessly(String orderNo) {
        Steps.current().transaction("order", () -> write(orderNo, "order"));
        write(orderNo, "coupon");
        Steps.current().remote("charge", String.class, key -> charge(key, orderNo));
    }

    @Idempotent(name = "refund", key = "#orderNo", recover = "findRefund", resumeWithin = "1h")
    public String refund(String orderNo) {
        write(orderNo, "refund");
        requireWorking(orderNo);
        return "refunded";
    }

    public Optional<String> findRefund(String orderNo) {
        requireWorking(orderNo);
        return effectsOf(orderNo).stream().findAny();
    }

    @Transactional
    public void send(String name, String orderNo) {
        outbox.add(name, new Mail(orderNo, SECRET), orderNo);
    }

    @OutboxHandler("receipt")
    @Transactional
    public void storeReceipt(Mail mail) {
        write(mail.orderNo(), "receipt");
    }

    @OutboxHandler("mail")
    public void sendMail(Mail mail) {
        requireWorking(mail.orderNo());
        write(mail.orderNo(), "mail");
    }

    /** Returns the orders whose gateway and mail server are down. */
    public Set<String> broken() {
        return broken;
    }

    /** Returns the order that the gateway has charged under a key. */
    public String chargedUnder(String key) {
        return chargedOrders.get(key);
    }

    public List<String> effectsOf(String orderNo) {
        return jdbc.queryForList("SELECT id FROM effect WHERE stub_id = ? ORDER BY id", String.class, orderNo);
    }

    private String charge(String key, String orderNo) {
        if (chargedOrders.putIfAbsent(key, orderNo) == null) {
            write(orderNo, "charge");
        }
        requireWorking(orderNo);
        return SECRET;
    }

    private void requireWorking(String orderNo) {
        if (broken.contains(orderNo)) {
            throw new IllegalStateException("The receiver is down");
        }
    }

    private void write(String orderNo, String effect) {
        jdbc.update("INSERT INTO effect VALUES (?, ?)", orderNo, effect);
    }
}
