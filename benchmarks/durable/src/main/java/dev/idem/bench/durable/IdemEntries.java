package dev.idem.bench.durable;

import dev.idem.Outbox;
import dev.idem.spring.OutboxHandler;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/** An insert and one entry of Idem's outbox. Its subclasses vary the entry or its handler. */
@Import(Application.WithIdem.class)
class IdemEntries implements Work {

    /** The handler writes a row, which commits with the end of its entry. */
    static class WithTransactionalHandler extends IdemEntries {
        WithTransactionalHandler(JdbcTemplate jdbc, Outbox outbox, Receiver receiver) {
            super(jdbc, outbox, receiver);
        }

        @Transactional
        @Override
        public void perform(Order order) {
            jdbc.update(INSERT, order.id(), "");
            outbox.add("charge", order);
        }

        @OutboxHandler("charge")
        @Transactional
        public void charge(Order order) {
            jdbc.update(UPDATE, receiver.receive(order), order.id());
        }
    }

    /** Each entry has an order key of its own, as most have when the key is an order's number. */
    static class WithNewKeys extends IdemEntries {
        WithNewKeys(JdbcTemplate jdbc, Outbox outbox, Receiver receiver) {
            super(jdbc, outbox, receiver);
        }

        @Transactional
        @Override
        public void perform(Order order) {
            jdbc.update(INSERT, order.id(), "paid");
            outbox.add("receipt", order, "order-" + order.id());
        }
    }

    /** The entries of each calling thread share an order key, and one that overtakes another is never counted as arrived. */
    static class WithBusyKeys extends IdemEntries {
        record Event(String key, Order order) {}

        private final Map<String, Long> lastIds = new ConcurrentHashMap<>();

        WithBusyKeys(JdbcTemplate jdbc, Outbox outbox, Receiver receiver) {
            super(jdbc, outbox, receiver);
        }

        @Transactional
        @Override
        public void perform(Order order) {
            String key = Thread.currentThread().getName();
            jdbc.update(INSERT, order.id(), "paid");
            outbox.add("event", new Event(key, order), key);
        }

        @OutboxHandler("event")
        public void publish(Event event) {
            if (lastIds.merge(event.key, event.order.id(), Math::max) == event.order.id()) {
                receiver.receive(event.order);
            }
        }
    }

    final JdbcTemplate jdbc;
    final Outbox outbox;
    final Receiver receiver;

    IdemEntries(JdbcTemplate jdbc, Outbox outbox, Receiver receiver) {
        this.jdbc = jdbc;
        this.outbox = outbox;
        this.receiver = receiver;
    }

    @Transactional
    @Override
    public void perform(Order order) {
        jdbc.update(INSERT, order.id(), "paid");
        outbox.add("receipt", order);
    }

    @OutboxHandler("receipt")
    public void send(Order order) {
        receiver.receive(order);
    }

    /** Truncating {@code idem_work} would take away the empty pages that its script gives it. */
    @Override
    public String tables() {
        return "idem_record";
    }

    @Override
    public String unfinished() {
        return "idem_work";
    }
}
