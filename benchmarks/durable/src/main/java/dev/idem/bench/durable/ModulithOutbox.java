package dev.idem.bench.durable;

import org.springframework.context.ApplicationEventPublisher;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.scheduling.annotation.Async;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.event.TransactionalEventListener;

/** An insert and one event in Spring Modulith's registry. Its settings are in {@code application.properties}. */
@Import(Application.WithModulith.class)
class ModulithOutbox implements Work {
    private final JdbcTemplate jdbc;
    private final ApplicationEventPublisher events;
    private final Receiver receiver;

    ModulithOutbox(JdbcTemplate jdbc, ApplicationEventPublisher events, Receiver receiver) {
        this.jdbc = jdbc;
        this.events = events;
        this.receiver = receiver;
    }

    @Transactional
    @Override
    public void perform(Order order) {
        jdbc.update(INSERT, order.id(), "paid");
        events.publishEvent(order);
    }

    /** This is {@code @ApplicationModuleListener} without the transaction, which this handler does not need. */
    @Async
    @TransactionalEventListener
    public void send(Order order) {
        receiver.receive(order);
    }

    @Override
    public String tables() {
        return "event_publication";
    }
}
