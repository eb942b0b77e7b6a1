package dev.idem.manual.jobs;

import dev.idem.spring.Idempotent;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

@Component
public class LateFees {
    private final JdbcTemplate jdbc;

    public LateFees(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Scheduled(cron = "0 30 2 * * *", zone = "Europe/Berlin")
    @Idempotent
    @Transactional
    public void charge() {
        jdbc.update("UPDATE invoice SET late_fee = late_fee + 1 WHERE NOT paid");
    }
}
