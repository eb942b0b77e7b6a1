package dev.idem.it.values;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.nio.ByteBuffer;
import java.util.Date;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Lazy;
import org.springframework.transaction.annotation.Transactional;

/** Which calls are one operation with one key, and which are not. */
@SuppressWarnings("JavaUtilDate")
class KeysTest {

    @RegisterExtension
    static final Apps APPS = new Apps(
            backend -> backend.setup(Meters.class, Twins.class, Days.class).withoutWeb());

    static class Days {
        final AtomicInteger today = new AtomicInteger();

        public int today() {
            return today.get();
        }
    }

    static class Meters {

        @Idempotent(key = "#id")
        @Transactional
        public int receive(ByteBuffer id, String stubId) throws Exception {
            return Stub.run(stubId);
        }

        @Idempotent(key = "#stubId + ':' + #at")
        public int read(String stubId, Date at) throws Exception {
            return Stub.run(stubId);
        }

        @Idempotent(key = "#stubId")
        public int note(String stubId, Date at) throws Exception {
            return Stub.run(stubId);
        }

        @Idempotent(key = "#stubId")
        public int note(String stubId, java.sql.Date at) throws Exception {
            return Stub.run(stubId);
        }

        @Idempotent(key = "@'keysTest.Days'.today()")
        public int close(String stubId) throws Exception {
            return Stub.run(stubId);
        }

        @Idempotent(key = "#stubId", shared = true)
        public void markPaid(String stubId) throws Exception {
            Stub.run(stubId);
        }

        @Idempotent(key = "#stubId")
        public void claim(String stubId) throws Exception {
            Stub.run(stubId);
        }
    }

    static class Sender {

        @Idempotent(key = "#stubId")
        public int send(String stubId) throws Exception {
            return Stub.run(stubId);
        }

        @Idempotent(key = "#job.stubId")
        public int send(Effects.Job job) throws Exception {
            return Stub.run(job.stubId());
        }

        @Idempotent(key = "#stubId", name = "notify")
        public int notifyOnce(String stubId) throws Exception {
            return Stub.run(stubId);
        }
    }

    static class Twins {

        @Bean
        Sender sms() {
            return new Sender();
        }

        @Bean
        @Lazy
        Sender mail() {
            return new Sender();
        }
    }

    static class Single {

        @Bean
        Sender sms() {
            return new Sender();
        }
    }

    static class Coupons {

        @Idempotent(key = "#userId + #couponId")
        public void claim(long userId, long couponId) {}
    }

    static class Whole {

        @DistributedLock(key = "#days")
        public void close(Setup days) {}
    }

    static class SharedWithoutKey {

        @Idempotent(from = Idempotent.From.ARGUMENTS, shared = true)
        public void click(String text) {}
    }

    @OnEachStore
    void keysWhoseTextWouldBeTheSameAreDifferentKeys(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Meters meters = app.bean(Meters.class);
        Stub messages = Stub.plain();
        Stub readings = Stub.plain();

        for (int round = 0; round < 2; round++) {
            for (int i = 1; i <= 3; i++) {
                assertThat(meters.receive(ByteBuffer.wrap(new byte[] {(byte) i}), messages.id()))
                        .isEqualTo(i);
                assertThat(meters.read(readings.id(), new Date(200L * i))).isEqualTo(i);
            }
        }
    }

    @OnEachStore
    void theyAreAlsoDifferentInsideOneTransactionOfTheCaller(Backend backend) {
        App app = APPS.on(backend);
        Stub stub = Stub.plain();

        app.transactions()
                .executeWithoutResult(status -> IntStream.of(1, 2, 1, 3)
                        .forEach(i -> assertThat(catchThrowable(() -> app.bean(Meters.class)
                                        .receive(ByteBuffer.wrap(new byte[] {0, (byte) i}), stub.id())))
                                .isNull()));

        assertThat(stub.runs()).isEqualTo(3);
    }

    @OnEachStore
    void racingCallsWithSuchKeysRunOnceEach(Backend backend) {
        List<App> instances = List.of(APPS.on(backend), APPS.other(backend));
        Stub stub = Stub.plain();

        List<Integer> results = Race.of(
                30,
                i -> instances
                        .get(i % 2)
                        .bean(Meters.class)
                        .receive(ByteBuffer.wrap(new byte[] {0, 0, (byte) (i % 5)}), stub.id()));

        assertThat(stub.runs()).isEqualTo(5);
        assertThat(Set.copyOf(results)).hasSize(5);
    }

    @OnEachStore
    void twoBeansOfOneClassAreTwoOperationsUnlessTheyAreGivenOneName(Backend backend) throws Exception {
        App app = APPS.on(backend);
        String stubId = Stub.plain().id();
        String named = Stub.plain().id();

        for (int round = 0; round < 2; round++) {
            assertThat(app.context().getBean("sms", Sender.class).send(stubId)).isEqualTo(1);
            assertThat(app.context().getBean("mail", Sender.class).send(stubId)).isEqualTo(2);
        }
        assertThat(app.context().getBean("sms", Sender.class).notifyOnce(named)).isEqualTo(1);
        assertThat(app.context().getBean("mail", Sender.class).notifyOnce(named))
                .isEqualTo(1);
    }

    @Test
    void overloadsWhoseParametersHaveTheSameSimpleNamesAreTwoOperations() throws Exception {
        Meters meters = APPS.on(Backend.H2).bean(Meters.class);
        String stubId = Stub.plain().id();

        assertThat(List.of(meters.note(stubId, new Date(0)), meters.note(stubId, new java.sql.Date(0))))
                .containsExactly(1, 2);
    }

    @Test
    void aBeanThatGainsATwinStillReplaysItsEarlierCalls() throws Exception {
        Setup before = Backend.POSTGRESQL.setup(Single.class).withoutWeb();
        Setup after = Backend.POSTGRESQL.setup(Twins.class).withoutWeb();
        List.of("idem.namespace", "spring.datasource.url").forEach(name -> after.set(name, before.get(name)));
        Effects.Job job = new Effects.Job(Stub.plain().id());

        for (Setup deployment : List.of(before, after)) {
            try (App app = deployment.start()) {
                assertThat(app.context().getBean("sms", Sender.class).send(job)).isEqualTo(1);
            }
        }
    }

    @Test
    void aKeyMayNameABean() throws Exception {
        App app = APPS.on(Backend.MEMORY);
        Meters meters = app.bean(Meters.class);
        String stubId = Stub.plain().id();

        assertThat(List.of(meters.close(stubId), meters.close(stubId))).containsOnly(1);
        app.bean(Days.class).today.incrementAndGet();
        assertThat(meters.close(stubId)).isEqualTo(2);
    }

    @OnEachStore
    void onlyASharedKeyGivesItsResultToAnotherCaller(Backend backend) throws Exception {
        App app = APPS.on(backend);
        Meters meters = app.bean(Meters.class);
        Idem idem = app.bean(Idem.class);
        Stub stub = Stub.plain();
        idem.runAs(Caller.of("alice"), () -> {
            meters.markPaid(stub.id());
            meters.claim(stub.id());
            return idem.guard("lambda", stub.id()).shared().call(String.class, () -> "hers");
        });

        meters.markPaid(stub.id());

        assertThatThrownBy(() -> meters.claim(stub.id())).isInstanceOf(IdemException.Duplicate.class);
        assertThat(idem.guard("lambda", stub.id()).shared().call(String.class, () -> "again"))
                .isEqualTo("hers");
        assertThat(stub.runs()).isEqualTo(2);
    }

    @Test
    void aKeyThatCannotWorkStopsTheStartUp() {
        assertThat(Backend.MEMORY.setup(Coupons.class).withoutWeb().startupFailure())
                .hasMessageContaining("{#userId, #couponId}");
        assertThat(Backend.MEMORY.setup(Whole.class).withoutWeb().startupFailure())
                .hasMessageContainingAll("Setup", "Point the key at a field");
        assertThat(Backend.MEMORY.setup(SharedWithoutKey.class).withoutWeb().startupFailure())
                .hasMessageContaining("only a business key");
    }
}
