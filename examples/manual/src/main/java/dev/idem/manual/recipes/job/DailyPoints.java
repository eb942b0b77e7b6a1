package dev.idem.manual.recipes.job;

import dev.idem.spring.Idempotent;
import java.time.LocalDate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class DailyPoints {

    private static final Logger LOG = LoggerFactory.getLogger(DailyPoints.class);

    private final JdbcClient jdbc;

    public DailyPoints(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @Idempotent(name = "daily-points", key = "#day", shared = true, ttl = "90d")
    @Transactional
    public void add(LocalDate day) {
        LOG.info("Adding the points for {}", day);
        jdbc.sql("UPDATE club_member SET points = points + 10").update();
    }
}
