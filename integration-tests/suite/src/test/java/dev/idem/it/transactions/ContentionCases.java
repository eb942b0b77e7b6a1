package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Stub;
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

        public int deposit(String stubId, String account) throws Exception {
            Account loaded = accounts.findById(account).orElseThrow();
            Stub.run(stubId);
            return ++loaded.balance;
        }

        public int takeNextNumber(String stubId, String queue) throws Exception {
            int taken = jdbc.queryForObject("SELECT COUNT(*) FROM effect WHERE stub_id = ?", Integer.class, queue);
            Stub.run(stubId);
            jdbc.update("INSERT INTO effect VALUES (?, ?)", queue, stubId);
            return taken + 1;
        }
    }

    static Apps appsWith(Class<? extends Bank> bank) {
        return new Apps(backend -> backend.setup(bank)
                .with("jpa")
                .set("spring.jpa.hibernate.ddl-auto", "update")
                .set("spring.datasource.hikari.minimum-idle", CALLS));
    }

    abstract App app(Backend backend);

    @ParameterizedTest
    @CsvSource({"POSTGRESQL, false", "POSTGRESQL, true", "REDIS, false", "REDIS, true"})
    void eightDepositsToOneVersionedEntityAllSucceed(Backend backend, boolean handler) {
        App app = app(backend);
        String account = app.bean(Accounts.class).open();

        List<Object> balances = allAfterReading(stub -> handler
                ? send(app.keyed("/accounts/" + account, stub))
                : app.bean(Bank.class).deposit(stub.id(), account));

        assertThat(balances).containsExactlyInAnyOrder(1, 2, 3, 4, 5, 6, 7, 8);
        assertThat(app.bean(Accounts.class).balanceOf(account)).isEqualTo(CALLS);
    }

    @ParameterizedTest
    @CsvSource({"POSTGRESQL, false", "POSTGRESQL, true", "REDIS, false", "REDIS, true"})
    void eightSerializableCallsWithWriteSkewAllSucceed(Backend backend, boolean handler) {
        App app = app(backend);
        Stub queue = Stub.plain();

        List<Object> numbers = allAfterReading(stub -> handler
                ? send(app.keyed("/queues/" + queue.id(), stub))
                : app.bean(Bank.class).takeNextNumber(stub.id(), queue.id()));

        assertThat(numbers).containsExactlyInAnyOrder(1, 2, 3, 4, 5, 6, 7, 8);
        assertThat(app.rows(queue)).isEqualTo(CALLS);
    }

    private static Object send(Http request) {
        Http.Reply reply = request.send();
        return reply.status() == 200 ? Integer.valueOf(reply.body()) : reply.outcome();
    }

    private interface Call {
        Object make(Stub stub) throws Exception;
    }

    /** Lets no call write before all have read, and returns the result or the type of failure of each. */
    private static List<Object> allAfterReading(Call call) {
        CountDownLatch haveRead = new CountDownLatch(CALLS);
        return Race.of(CALLS, i -> {
            Stub stub = Stub.of(run -> {
                if (run == 1) {
                    haveRead.countDown();
                    assertThat(haveRead.await(20, TimeUnit.SECONDS)).isTrue();
                }
            });
            try {
                return call.make(stub);
            } catch (RuntimeException e) {
                if (stub.runs() == 0) {
                    haveRead.countDown();
                    throw new AssertionError("A call failed before its work", e);
                }
                return e.getClass();
            }
        });
    }
}
