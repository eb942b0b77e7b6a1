package dev.idem.bench.durable;

import dev.idem.Steps;
import dev.idem.spring.Idempotent;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.JdbcTemplate;

/** An insert, a remote call and an update, as Idem's steps. */
@Import(Application.WithIdem.class)
class IdemSteps implements Work {

    private final JdbcTemplate jdbc;
    private final Receiver gateway;
    private final ObjectProvider<IdemSteps> self;

    IdemSteps(JdbcTemplate jdbc, Receiver gateway, ObjectProvider<IdemSteps> self) {
        this.self = self;
        this.jdbc = jdbc;
        this.gateway = gateway;
    }

    @Idempotent(name = "checkout", key = "#order.id", effects = Idempotent.Effects.STEPS, resumeWithin = "1h")
    public String checkout(Order order) {
        Steps steps = Steps.current();
        steps.transaction("order", Integer.class, () -> jdbc.update(INSERT, order.id(), ""));
        String charge = steps.remote("charge", String.class, key -> gateway.receive(order));
        steps.transaction("paid", Integer.class, () -> jdbc.update(UPDATE, charge, order.id()));
        return charge;
    }

    @Override
    public void perform(Order order) {
        self.getObject().checkout(order);
    }

    @Override
    public String tables() {
        return "idem_record";
    }

    @Override
    public String unfinished() {
        return "idem_work";
    }
}
