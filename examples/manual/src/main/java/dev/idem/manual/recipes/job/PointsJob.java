package dev.idem.manual.recipes.job;

import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.time.LocalDate;
import java.time.ZoneOffset;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

@Component
@EnableScheduling
public class PointsJob {

    private static final Logger LOG = LoggerFactory.getLogger(PointsJob.class);

    private final DailyPoints points;

    public PointsJob(DailyPoints points) {
        this.points = points;
    }

    @Scheduled(cron = "${shop.points-cron}", zone = "UTC")
    @Idempotent(name = "points-job")
    @DistributedLock(name = "points-job", key = "'all'")
    public void run() {
        LOG.info("This instance runs the tick");
        points.add(LocalDate.now(ZoneOffset.UTC));
    }
}
