package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Scene;
import dev.idem.servers.Http;
import dev.idem.test.Race;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.jdbc.core.JdbcTemplate;

/** Calls with different keys that conflict in the database, and so succeed only if each retry has a new transaction. */
abstract class ContentionCases {
    static final int TRIES = 50;
    private static final int CALLS = 8;

    /** The work, which a subclass guards and puts under its library's retry advice, in services and in handlers. */
    @AutoConfigurationPackage
    abstract static class Bank {
        @Autowired
        private Accounts accounts;

        @Autowired
        private JdbcTemplate jdbc;

        public int deposit(String scene, String account) throws Exception {
            Account loaded = accounts.findById(account).orElseThrow();
            Scene.play(scene);
            return ++loaded.balance;
        }

        public int takeNextNumber(String scene, String queue) throws Exception {
            int taken = jdbc.queryForObject("SELECT COUNT(*) FROM effect WHERE scene = ?", Integer.class, queue);
            Scene.play(scene);
            jdbc.update("INSERT INTO effect VALUES (?, ?)", queue, scene);
            return taken + 1;
        }
    }

    static Apps appsWith(Class<? extends Bank> bank) {
        return new Apps(backend -> backend.setup(bank).with("jpa").set("spring.jpa.hibernate.ddl-auto", "update"));
    }

    abstract App app(Backend backend);

    @ParameterizedTest
    @CsvSource({"POSTGRESQL, false", "POSTGRESQL, true", "REDIS, false", "REDIS, true"})
    void eightDepositsToOneVersionedEntityAllSucceed(Backend backend, boolean handler) {
        App app = app(backend);
        String account = app.bean(Accounts.class).open();

        List<Object> balances = allAfterReading(scene -> handler
                ? send(app.keyed("/accounts/" + account, scene))
                : app.bean(Bank.class).deposit(scene.id(), account));

        assertThat(balances).containsExactlyInAnyOrder(1, 2, 3, 4, 5, 6, 7, 8);
        assertThat(app.bean(Accounts.class).balanceOf(account)).isEqualTo(CALLS);
    }

    @ParameterizedTest
    @CsvSource({"POSTGRESQL, false", "POSTGRESQL, true", "REDIS, false", "REDIS, true"})
    void eightSerializableCallsWithWriteSkewAllSucceed(Backend backend, boolean handler) {
        App app = app(backend);
        Scene queue = Scene.plain();

        List<Object> numbers = allAfterReading(scene -> handler
                ? send(app.keyed("/queues/" + queue.id(), scene))
                : app.bean(Bank.class).takeNextNumber(scene.id(), queue.id()));

        assertThat(numbers).containsExactlyInAnyOrder(1, 2, 3, 4, 5, 6, 7, 8);
        assertThat(app.rows(queue)).isEqualTo(CALLS);
    }

    private static Object send(Http request) {
        Http.Reply reply = request.send();
        return reply.status() == 200 ? Integer.valueOf(reply.body()) : reply.outcome();
    }

    private interface Call {
        Object make(Scene scene) throws Exception;
    }

    /** Lets no call write before all have read, and returns the result or the type of failure of each. */
    private static List<Object> allAfterReading(Call call) {
        CountDownLatch haveRead = new CountDownLatch(CALLS);
        return Race.of(CALLS, i -> {
            Scene scene = Scene.of(run -> {
                if (run == 1) {
                    haveRead.countDown();
                    assertThat(haveRead.await(20, TimeUnit.SECONDS)).isTrue();
                }
            });
            try {
                return call.make(scene);
            } catch (RuntimeException e) {
                return e.getClass();
            }
        });
    }
}
