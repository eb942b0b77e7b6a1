package dev.idem.manual.locks;

import static java.util.Objects.requireNonNull;

import dev.idem.spring.DistributedLock;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class GiftCards {
    private final JdbcTemplate jdbc;

    public GiftCards(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @DistributedLock(name = "gift-card", key = "#cardNo", waitFor = "5s")
    @Transactional
    public boolean spend(String cardNo, long amount) {
        long balance = balanceOf(cardNo);
        if (balance < amount) {
            return false;
        }
        jdbc.update("UPDATE gift_card SET balance = ? WHERE card_no = ?", balance - amount, cardNo);
        return true;
    }

    public long balanceOf(String cardNo) {
        return requireNonNull(
                jdbc.queryForObject("SELECT balance FROM gift_card WHERE card_no = ?", Long.class, cardNo));
    }
}
