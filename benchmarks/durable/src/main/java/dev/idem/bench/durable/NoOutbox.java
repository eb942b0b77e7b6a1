package dev.idem.bench.durable;

import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/** The insert alone, which no outbox can beat. */
@Import(Application.Plain.class)
class NoOutbox implements Work {
    /** One more round trip that writes nothing. No outbox can beat this if it has a statement of its own. */
    static class WithEmptyStatement extends NoOutbox {
        WithEmptyStatement(JdbcTemplate jdbc, Receiver receiver) {
            super(jdbc, receiver);
        }

        @Transactional
        @Override
        public void perform(Order order) {
            super.perform(order);
            jdbc.queryForObject("SELECT ?", Integer.class, 1);
        }
    }

    final JdbcTemplate jdbc;
    private final Receiver receiver;

    NoOutbox(JdbcTemplate jdbc, Receiver receiver) {
        this.jdbc = jdbc;
        this.receiver = receiver;
    }

    @Transactional
    @Override
    public void perform(Order order) {
        jdbc.update(INSERT, order.id(), "paid");
        receiver.receive(order);
    }

    @Override
    public String tables() {
        return "purchase";
    }

    @Override
    public String unfinished() {
        return "purchase WHERE FALSE";
    }
}
