package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;

import com.baomidou.lock.annotation.Lock4j;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Servers;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.aspectj.lang.ProceedingJoinPoint;
import org.aspectj.lang.annotation.Around;
import org.aspectj.lang.annotation.Aspect;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.core.annotation.Order;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** Another library's lock around a guarded handler protects its writes only if the commit comes before the unlock. */
class LockAspectTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Counters.class, RedissonLocks.class)
            .withLock4j()
            .set("lock4j.retry-interval", 2)
            .set("lock4j.acquire-timeout", 30_000));

    @Retention(RetentionPolicy.RUNTIME)
    @interface RedissonLocked {}

    @Aspect
    @Order(0)
    static class RedissonLocks implements AutoCloseable {
        private final RedissonClient redisson;

        RedissonLocks() {
            Config config = new Config();
            config.useSingleServer()
                    .setAddress("redis://" + Machine.LOOPBACK + ":"
                            + Servers.REDIS.get().port())
                    .setConnectionMinimumIdleSize(1);
            redisson = Redisson.create(config);
        }

        @Around("@annotation(dev.idem.it.transactions.LockAspectTest.RedissonLocked) && args(counter)")
        Object lock(ProceedingJoinPoint call, String counter) throws Throwable {
            RLock lock = redisson.getLock(counter);
            lock.lock();
            try {
                return call.proceed();
            } finally {
                lock.unlock();
            }
        }

        @Override
        public void close() {
            redisson.shutdown(0, 5, TimeUnit.SECONDS);
        }
    }

    @RestController
    static class Counters {
        private final JdbcTemplate jdbc;

        Counters(JdbcTemplate jdbc) {
            this.jdbc = jdbc;
            jdbc.execute("CREATE TABLE counter (id VARCHAR(64) PRIMARY KEY, total INT)");
        }

        @PostMapping("/lock4j/{counter}")
        @Idempotent
        @Lock4j(keys = "#counter")
        @Transactional
        public int underLock4j(@PathVariable String counter) {
            return increment(counter);
        }

        @PostMapping("/redisson/{counter}")
        @Idempotent
        @RedissonLocked
        @Transactional
        public int underRedisson(@PathVariable String counter) {
            return increment(counter);
        }

        public int total(String counter) {
            return jdbc.queryForObject("SELECT total FROM counter WHERE id = ?", Integer.class, counter);
        }

        private int increment(String counter) {
            int next = total(counter) + 1;
            jdbc.update("UPDATE counter SET total = ? WHERE id = ?", next, counter);
            return next;
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"/lock4j/", "/redisson/"})
    void aHundredIncrementsLeaveAHundred(String path) {
        App app = APPS.on(Backend.POSTGRESQL);
        String counter = UUID.randomUUID().toString();
        app.bean(JdbcTemplate.class).update("INSERT INTO counter VALUES (?, 0)", counter);
        Http increment = Http.post(app.port(), path + counter).user("alice");

        List<List<String>> outcomes = Race.of(
                10,
                client -> IntStream.range(0, 10)
                        .mapToObj(
                                i -> increment.key(counter + client + i).send().outcome())
                        .toList());

        assertThat(outcomes.stream().flatMap(List::stream)).containsOnly("200");
        assertThat(app.bean(Counters.class).total(counter)).isEqualTo(100);
    }
}
