package dev.idem.manual.locks;

import dev.idem.jdbc.Move;
import dev.idem.jdbc.Transitions;
import javax.sql.DataSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class OrderStatuses {
    enum Status {
        CREATED,
        PAID,
        SHIPPED,
        CANCELLED
    }

    private final JdbcTemplate jdbc;
    private final Transitions<Status> statuses;

    public OrderStatuses(JdbcTemplate jdbc, DataSource dataSource) {
        this.jdbc = jdbc;
        this.statuses = Transitions.of(dataSource, "orders", "id", "status", Status.class)
                .allow(Status.CREATED, Status.PAID)
                .allow(Status.CREATED, Status.CANCELLED)
                .allow(Status.PAID, Status.SHIPPED);
    }

    @Transactional
    public Move<Status> cancel(long orderId) {
        Move<Status> move = statuses.move(orderId, Status.CANCELLED);
        if (move.applied()) {
            jdbc.update("INSERT INTO cancellation (order_id) VALUES (?)", orderId);
        }
        return move;
    }
}
