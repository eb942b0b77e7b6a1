package dev.idem.manual.locks;

import dev.idem.HeldLock;
import dev.idem.Idem;
import java.time.Duration;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;

@Service
public class PriceList {
    private final Idem idem;
    private final JdbcTemplate jdbc;

    public PriceList(Idem idem, JdbcTemplate jdbc) {
        this.idem = idem;
        this.jdbc = jdbc;
    }

    public void publish(String prices) {
        idem.lock("price-list", "current")
                .waitFor(Duration.ofSeconds(5))
                .run(() -> write(prices, HeldLock.current().fencingNumber()));
    }

    void write(String prices, long fencingNumber) {
        String sql = "UPDATE price_list SET prices = ?, fencing_number = ? WHERE fencing_number <= ?";
        if (jdbc.update(sql, prices, fencingNumber, fencingNumber) == 0) {
            throw new IllegalStateException("A later holder of the lock has written the price list");
        }
    }
}
