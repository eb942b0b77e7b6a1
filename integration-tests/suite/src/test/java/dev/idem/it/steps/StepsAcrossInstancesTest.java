package dev.idem.it.steps;

import static dev.idem.spring.Idempotent.Effects.STEPS;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.IdemException;
import dev.idem.Steps;
import dev.idem.UnfinishedOperation;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.it.steps.StepsOnDatabasesTest.Checkout;
import dev.idem.servers.Database;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.aop.framework.AopContext;
import org.springframework.context.annotation.EnableAspectJAutoProxy;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** Operations that one instance begins and another, of another release, meets. */
@Tag("soak")
@Timeout(90)
class StepsAcrossInstancesTest {
    private static final String OLD_KEY =
            Base64.getEncoder().encodeToString("o".repeat(32).getBytes(US_ASCII));
    private static final String NEW_KEY =
            Base64.getEncoder().encodeToString("n".repeat(32).getBytes(US_ASCII));

    /** Its gateway notes each request in the table of effects, where another JVM can see it. */
    @RestController
    static class OldRelease {
        record Cart(String id, int amount) {}

        private final Effects effects;

        OldRelease(Effects effects) {
            this.effects = effects;
        }

        @PostMapping("/carts/{id}")
        public void post(@PathVariable String id) throws Exception {
            ((OldRelease) AopContext.currentProxy()).checkout(new Cart(id, 10));
        }

        @Idempotent(name = "deployed", key = "#cart.id", effects = STEPS, resumeWithin = "1h")
        public void checkout(Cart cart) throws Exception {
            Steps.current().transaction("order", () -> effects.make("order"));
            Steps.current().remote("charge", key -> {
                effects.make(key);
                Forked.hangUntilKilled();
            });
        }
    }

    @EnableAspectJAutoProxy(exposeProxy = true)
    static class ExposedProxies {}

    static class NewRelease {
        record Basket(int amount, String id) {}

        private final Effects effects;

        NewRelease(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(name = "deployed", key = "#basket.id", effects = STEPS, resumeWithin = "1h")
        public void buy(Basket basket) throws Exception {
            Steps.current().transaction("order", () -> effects.make("order"));
            Steps.current().remote("charge", effects::make);
            Steps.current().transaction("paid", () -> effects.make("paid " + basket.amount));
        }
    }

    static class OtherName {
        @Idempotent(name = "refund", key = "#id", effects = STEPS, resumeWithin = "1h")
        public int refund(String id) throws Exception {
            return Steps.current().remote("refund", Integer.class, key -> Stub.run(id));
        }
    }

    static class OtherArguments {
        static final AtomicInteger RUNS = new AtomicInteger();

        @Idempotent(name = "checkout", key = "#basket.id", effects = STEPS, resumeWithin = "1h")
        public void pay(NewRelease.Basket basket) {
            RUNS.incrementAndGet();
        }
    }

    static class Transfers {
        @Idempotent(name = "transfer", key = "#from", effects = STEPS, resumeWithin = "1h")
        public void transfer(String from, String to, int amount) throws Exception {
            Steps.current().remote("send", key -> {
                throw new SocketTimeoutException();
            });
        }
    }

    static class ReorderedTransfers {
        static final List<String> SENT = new CopyOnWriteArrayList<>();

        @Idempotent(name = "transfer", key = "#from", effects = STEPS, resumeWithin = "1h")
        public void transfer(String to, String from, int cents) {
            Steps.current().remote("send", key -> {
                SENT.add(cents + " from " + from + " to " + to);
            });
        }
    }

    static class MovedAndRenamedTransfers {
        @Idempotent(name = "transfer", key = "#payer", effects = STEPS, resumeWithin = "1h")
        public void transfer(String to, String payer, int amount) {
            new ReorderedTransfers().transfer(to, payer, amount);
        }
    }

    private final String url = Servers.POSTGRESQL.get().create();
    private final AtomicBoolean down = new AtomicBoolean(true);
    private final Purchase purchase = Purchase.whoseGateway(run -> {
        if (down.get()) {
            throw new SocketTimeoutException();
        }
    });

    private Setup release(Class<?>... beans) {
        return new Setup(beans)
                .with("jdbc")
                .set("idem.store", "jdbc")
                .set("spring.datasource.url", url)
                .set("idem.lease", "2s");
    }

    private void beginAndStop(Setup setup) {
        try (App app = setup.start()) {
            assertThatThrownBy(() -> app.bean(Checkout.class).byItself(purchase.id()))
                    .isInstanceOf(IdemException.InProgress.class);
        }
        down.set(false);
        Database.execute(url, "UPDATE idem_work SET due_at = 0");
    }

    /** Returns once the instance has resumed an operation of its own, which shows that it has looked for due work. */
    private static void resumeAnother(App app) {
        Stub refund = Stub.of(Stub.failingOnce(new SocketTimeoutException()));
        assertThatThrownBy(() -> app.bean(OtherName.class).refund(refund.id()))
                .isInstanceOf(IdemException.InProgress.class);
        await().until(() -> Purchase.unfinished(app, refund.id()).isEmpty());
    }

    /** Returns the one journal as text. Its own texts have two bytes for each character. */
    private static String journal(App app) {
        return app.bean(JdbcTemplate.class)
                .queryForObject("SELECT encode(payload, 'escape') FROM idem_work", String.class)
                .replace("\\000", "");
    }

    @Test
    void aNewerReleaseLeavesARunningOperationAloneAndResumesItOnceItsInstanceIsKilled() {
        try (Forked old = release(OldRelease.class, ExposedProxies.class).fork()) {
            CompletableFuture<?> unused =
                    Http.post(old.port(), "/carts/1").user("alice").start();
            try (App app = release(NewRelease.class, OtherName.class).start()) {
                Effects effects = app.bean(Effects.class);
                await().until(() -> Purchase.unfinished(app, "1")
                        .flatMap(UnfinishedOperation::openStepKey)
                        .isPresent());
                String key = Purchase.unfinished(app, "1")
                        .orElseThrow()
                        .openStepKey()
                        .orElseThrow();
                await().until(() ->
                        app.bean(JdbcTemplate.class).queryForObject("SELECT due_at FROM idem_work", Long.class)
                                < System.currentTimeMillis());
                resumeAnother(app);
                assertThat(Purchase.unfinished(app, "1").orElseThrow().tries()).isEqualTo(1);
                assertThat(effects.count(key)).isEqualTo(1);

                old.process().kill();

                await().until(() -> Purchase.unfinished(app, "1").isEmpty());
                assertThat(Stream.of("order", key, "paid 10").map(effects::count))
                        .containsExactly(1, 2, 1);
            }
        }
    }

    @Test
    void anArgumentGoesToTheParameterOfItsNameAndIsNeverGuessed() {
        try (App app = release(Transfers.class).start()) {
            assertThatThrownBy(() -> app.bean(Transfers.class).transfer("alice", "bob", 5))
                    .isInstanceOf(IdemException.InProgress.class);
        }
        try (App app = release(MovedAndRenamedTransfers.class).start()) {
            await().untilAsserted(() -> assertThat(
                            Purchase.unfinished(app, "alice").flatMap(UnfinishedOperation::lastError))
                    .hasValueSatisfying(error -> assertThat(error).contains("[from, to, amount]")));
        }
        Database.execute(url, "UPDATE idem_work SET due_at = 0");
        try (App app = release(ReorderedTransfers.class).start()) {
            await().until(() -> Purchase.unfinished(app, "alice").isEmpty());
        }

        assertThat(ReorderedTransfers.SENT).containsExactly("5 from alice to bob");
    }

    @Test
    void anInstanceThatDoesNotKnowTheNameUsesUpNoTries() {
        beginAndStop(release(Checkout.class));

        try (App stranger = release(OtherName.class).start()) {
            String before = journal(stranger);
            resumeAnother(stranger);
            assertThat(journal(stranger)).contains("charge").isEqualTo(before);

            try (App app = release(Checkout.class).start()) {
                purchase.assertFinishedOnce(app);
            }
        }
    }

    @Test
    void argumentsThatNoLongerDecodeRunNothingHoldUpNothingAndEndInDoubt() {
        beginAndStop(release(Checkout.class));

        try (App app = release(OtherArguments.class, OtherName.class).start()) {
            await().untilAsserted(() -> assertThat(
                            purchase.unfinished(app).orElseThrow().lastError().orElseThrow())
                    .contains("IOException"));
            resumeAnother(app);
            Database.execute(
                    url,
                    "UPDATE idem_work SET due_at = 0, created_at = created_at - "
                            + Duration.ofHours(1).toMillis());

            await().until(() ->
                    purchase.unfinished(app).orElseThrow().whyInDoubt().isPresent());
            assertThat(OtherArguments.RUNS).hasValue(0);
        }
        try (App rolledBack = release(Checkout.class).start()) {
            assertThat(purchase.unfinished(rolledBack).orElseThrow().resume()).isTrue();
            purchase.assertFinishedOnce(rolledBack);
        }
    }

    @Test
    void anEncryptedJournalIsUnreadableInTheStoreAndWaitsForAnInstanceWithItsKey() {
        String keys = "idem.encryption-keys";
        beginAndStop(release(Checkout.class).set(keys, OLD_KEY));

        try (App app = release(Checkout.class).set(keys, NEW_KEY).start()) {
            assertThat(journal(app)).doesNotContain("charge", purchase.id().substring(0, 8), "Timeout");
            await().untilAsserted(() -> assertThat(
                            purchase.unfinished(app).orElseThrow().whyInDoubt().orElse(""))
                    .contains("cannot be read"));
        }
        try (App app =
                release(Checkout.class).set(keys, NEW_KEY + "," + OLD_KEY).start()) {
            assertThat(purchase.unfinished(app).orElseThrow().resume()).isTrue();
            purchase.assertFinishedOnce(app);
        }
    }
}
