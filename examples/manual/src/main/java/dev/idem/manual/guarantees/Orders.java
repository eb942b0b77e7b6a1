package dev.idem.manual.guarantees;

import dev.idem.spring.Idempotent;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Orders {
    private final JdbcTemplate jdbc;

    public Orders(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Idempotent(key = "#orderNo")
    @Transactional
    public void place(String orderNo, long amount) {
        jdbc.update("insert into orders (order_no, amount) values (?, ?)", orderNo, amount);
    }
}
