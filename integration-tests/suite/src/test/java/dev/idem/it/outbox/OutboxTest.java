package dev.idem.it.outbox;

import static dev.idem.it.outbox.Sender.job;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpServer;
import com.zaxxer.hikari.HikariDataSource;
import dev.idem.Attempt;
import dev.idem.Backlog;
import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.Outbox;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects.Job;
import dev.idem.it.rig.OnEachDatabase;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import dev.idem.spring.OutboxHandler;
import dev.idem.spring.client.IdempotencyInterceptor;
import dev.idem.test.Race;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Phaser;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.dao.DataAccessException;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.client.RestClient;

/** The lease is longer than any test, so nothing here can be the work of a poll that has found a lapsed one. */
@Timeout(40)
@Tag("wide")
class OutboxTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Receivers.class, Receivers.Scope.class, Shop.class)
            .withoutWeb()
            .set("idem.lease", "10m"));

    private static final InheritableThreadLocal<String> INHERITED = new InheritableThreadLocal<>();

    record Attachment(Object content) {}

    static class Shop {
        private final Outbox outbox;

        Shop(Outbox outbox) {
            this.outbox = outbox;
        }

        @Idempotent(key = "#job.stubId")
        @Transactional
        public void order(Job job) {
            outbox.add("plain", job);
        }

        @OutboxHandler("guarded")
        @Idempotent(key = "#job.stubId")
        @Transactional
        public void guarded(Job job) throws Exception {
            Stub.run(job.stubId());
        }

        @OutboxHandler("${unset:seldom}")
        void seldom(List<Job> jobs) throws Exception {
            Stub.run(jobs.get(0).stubId());
        }
    }

    private Sender sender;

    private void use(Backend backend) {
        sender = new Sender(APPS.on(backend));
    }

    @AfterEach
    void leaveNothingToTheNextTest() {
        sender.jdbc().update("DELETE FROM idem_work");
    }

    @OnEachDatabase
    void anEntryIsHandledOnceAfterItsCommitWithNoPollAndNoConnection(Backend backend) {
        use(backend);
        List<Object> resources = new CopyOnWriteArrayList<>();
        Stub stub = Stub.blocking(run -> resources.addAll(
                TransactionSynchronizationManager.getResourceMap().keySet()));

        sender.commit(outbox -> {
            outbox.add("plain", job(stub));
            assertThat(sender.jdbc().queryForObject("SELECT due_at - created_at FROM idem_work", Long.class))
                    .as("the time until a poll would take it")
                    .isGreaterThan(500_000);
            assertThat(stub.runs()).isZero();
        });
        stub.awaitEntered();
        Machine.until(
                "all connections to be free",
                () -> sender.app()
                                .bean(HikariDataSource.class)
                                .getHikariPoolMXBean()
                                .getActiveConnections()
                        == 0);
        stub.unblock();
        sender.drain();

        assertThat(stub.runs()).isOne();
        assertThat(resources).isEmpty();
    }

    @OnEachDatabase
    void whatIsRolledBackAsAWholeOrToASavepointIsNeverDelivered(Backend backend) throws Exception {
        use(backend);
        Stub undone = Stub.plain();
        Stub kept = Stub.plain();
        TransactionTemplate nested = sender.app().transactions();
        nested.setPropagationBehavior(TransactionDefinition.PROPAGATION_NESTED);
        Runnable addAndUndo = () -> nested.executeWithoutResult(status -> {
            addBothKinds(sender.outbox(), undone);
            status.setRollbackOnly();
        });

        addAndUndo.run();
        sender.commit(outbox -> {
            addAndUndo.run();
            addBothKinds(outbox, kept);
            addAndUndo.run();
            nested.executeWithoutResult(status -> addBothKinds(outbox, kept));
        });
        sender.runDueWork();
        sender.drain();

        assertThat(undone.runs()).isZero();
        assertThat(kept.runs()).isEqualTo(4);
    }

    @Test
    void aCommitThatPostgresqlTurnsIntoARollbackDeliversNothing() throws Exception {
        use(Backend.POSTGRESQL);
        Stub stub = Stub.plain();

        sender.commit(outbox -> {
            addBothKinds(outbox, stub);
            assertThatThrownBy(() -> sender.jdbc().execute("SELECT 1 / 0")).isInstanceOf(DataAccessException.class);
        });
        sender.runDueWork();

        assertThat(stub.runs()).isZero();
    }

    /** InnoDB ends the transaction that has written less, and the application then commits one that is empty. */
    @Test
    void norDoesACommitAfterADeadlockThatTheApplicationHasCaught() throws Exception {
        use(Backend.MARIADB);
        sender.jdbc()
                .execute(
                        "CREATE TABLE stock (id INT PRIMARY KEY, amount INT) SELECT seq AS id, 0 AS amount FROM seq_0_to_99");
        String take = "UPDATE stock SET amount = amount - 1 WHERE id BETWEEN ? AND ?";
        Phaser bothHaveLocks = new Phaser(2);
        Stub stub = Stub.plain();

        Race.of(2, thread -> {
            sender.commit(outbox -> {
                if (thread == 0) {
                    outbox.add("plain", job(stub));
                    sender.jdbc().update(take, 0, 0);
                    bothHaveLocks.arriveAndAwaitAdvance();
                    assertThatThrownBy(() -> sender.jdbc().update(take, 50, 50)).hasMessageContaining("Deadlock");
                } else {
                    sender.jdbc().update(take, 50, 99);
                    bothHaveLocks.arriveAndAwaitAdvance();
                    sender.jdbc().update(take, 0, 0);
                }
            });
            return thread;
        });
        sender.runDueWork();

        assertThat(stub.runs()).isZero();
    }

    @OnEachDatabase
    void anEntryIsRefusedOutsideATransactionThatCanStillWrite(Backend backend) {
        use(backend);
        Stub stub = Stub.plain();
        Runnable add = () -> sender.outbox().add("plain", job(stub));
        TransactionTemplate readOnly = sender.app().transactions();
        readOnly.setReadOnly(true);

        assertThat(List.<Runnable>of(
                        add,
                        () -> sender.outbox().add("plain", job(stub), "key"),
                        () -> readOnly.executeWithoutResult(status -> add.run()),
                        () -> sender.commit(outbox -> afterCommit(add))))
                .allSatisfy(call -> assertThatIllegalStateException()
                        .isThrownBy(call::run)
                        .withMessageContaining("@Transactional"));
        assertThat(sender.backlog().outbox()).isEmpty();
    }

    @OnEachDatabase
    void aGuardedMethodAddsItsEntryOnceAndAGuardedHandlerTakesEqualEntriesOnce(Backend backend) {
        use(backend);
        Stub receipt = Stub.plain();
        Stub twice = Stub.plain();

        for (int i = 0; i < 2; i++) {
            sender.app().bean(Shop.class).order(job(receipt));
            sender.send("guarded", twice);
            sender.drain();
        }

        assertThat(List.of(receipt, twice)).map(Stub::runs).containsOnly(1);
    }

    @OnEachDatabase
    void aHandlerAndTheEntriesThatItAddsHaveTheFirstCallerAndTenant(Backend backend) throws Exception {
        use(backend);
        Caller alice = new Caller("alice", "acme");
        List<Caller> seen = new CopyOnWriteArrayList<>();
        Stub second = Stub.of(run -> seen.add(Receivers.Scope.CALLER.get()));
        Stub first = Stub.of(run -> {
            seen.add(Receivers.Scope.CALLER.get());
            sender.outbox().add("plain", job(second));
        });

        sender.app().bean(Idem.class).runAs(alice, () -> {
            return sender.send("transactional", first);
        });
        sender.drain();
        sender.send("plain", second);
        sender.drain();

        assertThat(seen).containsExactly(alice, alice, Caller.NONE);
    }

    @Test
    void aHandlersThreadInheritsNothingFromTheRequestThatHasStartedIt() {
        use(Backend.H2);
        List<String> seen = new CopyOnWriteArrayList<>();
        Stub stub = Stub.of(run -> seen.add(String.valueOf(INHERITED.get())));

        INHERITED.set("the tenant of one request");
        try {
            sender.commit(outbox -> outbox.add("seldom", List.of(job(stub))));
        } finally {
            INHERITED.remove();
        }
        sender.drain();

        assertThat(seen).containsExactly("null");
    }

    @OnEachDatabase
    void eachDeliveryOfAnEntrySendsTheSameKeysAndAnotherEntrySendsOthers(Backend backend) throws Exception {
        use(backend);
        List<String> derived = new CopyOnWriteArrayList<>();
        List<String> received = new CopyOnWriteArrayList<>();
        HttpServer receiver = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        receiver.createContext("/", exchange -> {
            received.add(exchange.getRequestHeaders().getFirst("Idempotency-Key"));
            exchange.sendResponseHeaders(received.size() == 1 ? 500 : 204, -1);
            exchange.close();
        });
        RestClient client = RestClient.builder()
                .baseUrl("http://" + Machine.LOOPBACK + ":"
                        + receiver.getAddress().getPort())
                .requestInterceptor(new IdempotencyInterceptor())
                .build();
        Stub webhook = Stub.of(run -> {
            derived.add(Attempt.current().derivedKey("mail"));
            client.post().uri("/hook").retrieve().toBodilessEntity();
        });

        receiver.start();
        try {
            for (int i = 0; i < 2; i++) {
                sender.send("plain", webhook);
                sender.runDueWork();
                sender.drain();
            }
        } finally {
            receiver.stop(0);
        }

        assertThat(List.of(derived, received)).allSatisfy(keys -> {
            assertThat(keys).hasSize(3).doesNotContainNull();
            assertThat(keys.get(0)).isEqualTo(keys.get(1)).isNotEqualTo(keys.get(2));
        });
    }

    @OnEachDatabase
    void aTransactionalHandlerWritesOnceHoweverItsFirstDeliveryFails(Backend backend) throws Exception {
        use(backend);
        List<Stub> failing = List.of(
                Stub.of(Stub.failingOnce(new IllegalStateException("unchecked"))),
                Stub.of(Stub.failingOnce(new IOException("checked"))),
                Stub.of(run -> {
                    if (run == 1) {
                        TransactionAspectSupport.currentTransactionStatus().setRollbackOnly();
                    }
                }));
        Stub failingAfterCommit = Stub.of(run -> afterCommit(() -> {
            throw new IllegalStateException("after the commit");
        }));

        failing.forEach(stub -> sender.send("transactional", stub));
        sender.send("transactional", failingAfterCommit);
        sender.runDueWork();
        sender.drain();

        assertThat(failing).map(Stub::runs).containsOnly(2);
        assertThat(failing).map(sender.app()::rows).containsOnly(1);
        assertThat(List.of(failingAfterCommit.runs(), sender.app().rows(failingAfterCommit)))
                .containsOnly(1);
    }

    @OnEachDatabase
    void serializableHandlersOfDifferentEntriesDoNotFailEachOther(Backend backend) {
        use(backend);
        CountDownLatch together = new CountDownLatch(4);
        List<Stub> stubs = Stream.generate(() -> Stub.of(run -> {
                    together.countDown();
                    assertThat(together.await(10, TimeUnit.SECONDS)).isTrue();
                }))
                .limit(4)
                .toList();

        sender.commit(outbox -> stubs.forEach(stub -> outbox.add("serializable", job(stub))));
        sender.drain();

        assertThat(stubs).map(Stub::runs).containsOnly(1);
    }

    @Test
    void aFailedEntryComesAgainByItself() {
        use(Backend.H2);
        Stub stub = sender.send("plain", Stub.of(Stub.failingOnce(new IOException("down"))));

        sender.drain();

        assertThat(stub.runs()).isEqualTo(2);
    }

    @OnEachDatabase
    void aBadEntryBacksOffHoldsUpNoOtherAndIsParkedUntilAnOperatorRetriesIt(Backend backend) throws Exception {
        use(backend);
        CountDownLatch mended = new CountDownLatch(1);
        Stub bad = sender.send("plain", failingUntil(mended));
        for (int i = 0; i < 5; i++) {
            sender.runDueWork();
        }
        assertThat(sender.jdbc().queryForObject("SELECT due_at - created_at FROM idem_work", Long.class))
                .isGreaterThan(16_000);
        assertThat(sender.awaitFailure().isParked()).isFalse();

        sender.send("plain", Stub.plain()).awaitEntered();
        sender.age();
        sender.runDueWork();
        int runs = bad.runs();
        sender.runDueWork();

        Backlog.FailedEntry parked = sender.awaitFailure();
        assertThat(parked.isParked()).isTrue();
        assertThat(parked.failures()).isEqualTo(runs).isEqualTo(bad.runs());
        assertThat(parked.lastError()).isEqualTo("java.io.IOException: it's?down");
        mended.countDown();
        assertThat(sender.backlog().retryParked("plain")).isOne();
        sender.drain();
        assertThat(bad.runs()).isEqualTo(runs + 1);
    }

    @OnEachDatabase
    void aPayloadThatCannotBeStoredFailsItsTransaction(Backend backend) {
        use(backend);
        Map<String, Object> payloads = Map.of(
                "plain", new Job("x".repeat(2 << 20)),
                "transactional", "not what the handler takes",
                "elsewhere", new Attachment(Thread.currentThread()));

        assertThat(payloads)
                .allSatisfy((name, payload) -> assertThatIllegalArgumentException()
                        .isThrownBy(() -> sender.commit(outbox -> {
                            outbox.add("plain", job(Stub.plain()));
                            outbox.add(name, payload);
                        }))
                        .withMessageContainingAll("'" + name + "'", "cannot be stored"));
        assertThatIllegalArgumentException().isThrownBy(() -> sender.send("two\nlines", Stub.plain()));
        assertThat(sender.backlog().outbox()).isEmpty();
    }

    @OnEachDatabase
    void anEntryThatDoesNotDecodeIsParkedSoonButNeverAtTheFirstSuchFailure(Backend backend) throws Exception {
        use(backend);
        sender.send("plain", failingUntil(new CountDownLatch(1)));
        for (int i = 0; i < 11; i++) {
            sender.runDueWork();
        }
        sender.jdbc().update("UPDATE idem_work SET payload = ?", new byte[] {1, 2, 3});

        sender.runDueWork();
        assertThat(sender.awaitFailure().isParked())
                .as("another instance may be able to read it")
                .isFalse();
        for (int i = 0; i < 9; i++) {
            sender.runDueWork();
        }

        Backlog.FailedEntry parked = sender.awaitFailure();
        assertThat(parked.isParked()).isTrue();
        assertThat(parked.lastError()).contains("does not decode");
        assertThat(parked.discard()).isTrue();
        sender.drain();
    }

    @OnEachDatabase
    void anEntryOfAnUnknownNameWaitsUsesNoTriesAndIsCounted(Backend backend) throws Exception {
        use(backend);
        sender.send("of-a-later-release", Stub.plain());
        sender.send("of-a-later-release", Stub.plain(), "key");

        sender.runDueWork();

        assertThat(sender.backlog().outbox())
                .singleElement()
                .satisfies(count -> assertThat(count)
                        .isEqualTo(new Backlog.Count("of-a-later-release", 2, 0, count.oldest(), false)));
        assertThat(sender.jdbc().queryForList("SELECT owner + failures + crashes FROM idem_work", Long.class))
                .containsExactly(0L, 0L);
    }

    /** Each transaction adds its entry first and takes its number later, so only the order of the commits is that of the numbers. */
    @OnEachDatabase
    void theEntriesOfAKeyComeOneAtATimeInTheOrderOfTheirTransactionsOnTwoInstances(Backend backend) {
        use(backend);
        List<Sender> senders = List.of(sender, new Sender(APPS.other(backend)));
        sender.jdbc().execute("CREATE TABLE account (id INT PRIMARY KEY, changes INT)");
        sender.jdbc().update("INSERT INTO account VALUES (0, 0), (1, 0)");
        Map<Integer, List<Integer>> handled = new ConcurrentHashMap<>();
        List<AtomicInteger> running = List.of(new AtomicInteger(), new AtomicInteger());
        AtomicInteger overlaps = new AtomicInteger();

        Race.of(8, thread -> {
            int account = thread / 4;
            Sender own = senders.get(thread % 2);
            for (int i = 0; i < 10; i++) {
                AtomicInteger number = new AtomicInteger();
                Stub stub = Stub.of(run -> {
                    overlaps.addAndGet(running.get(account).getAndIncrement());
                    handled.computeIfAbsent(account, unused -> new CopyOnWriteArrayList<>())
                            .add(number.get());
                    Machine.sleep(1);
                    running.get(account).decrementAndGet();
                });
                own.commit(outbox -> {
                    outbox.add(account == 0 ? "plain" : "transactional", job(stub), "account " + account);
                    own.jdbc().update("UPDATE account SET changes = changes + 1 WHERE id = ?", account);
                    number.set(own.jdbc()
                            .queryForObject("SELECT changes FROM account WHERE id = ?", Integer.class, account));
                });
            }
            return thread;
        });
        sender.drain();

        assertThat(handled.values())
                .hasSize(2)
                .containsOnly(IntStream.rangeClosed(1, 40).boxed().toList());
        assertThat(overlaps).hasValue(0);
    }

    @OnEachDatabase
    void aSlowKeyHoldsUpOnlyItsOwnEntries(Backend backend) {
        use(backend);
        Stub slow = sender.send("transactional", Stub.blocking(run -> {}), "slow");
        slow.awaitEntered();
        Stub behind = Stub.plain();
        for (int i = 0; i < 12; i++) {
            sender.send("transactional", behind, "slow");
        }

        sender.send("transactional", Stub.plain(), "other").awaitEntered();

        assertThat(behind.runs()).isZero();
        slow.unblock();
        sender.drain();
        assertThat(sender.app().rows(behind)).isEqualTo(12);
    }

    @OnEachDatabase
    void aParkedKeyHoldsUpOnlyItsOwnEntriesUntilItsFirstIsDiscarded(Backend backend) throws Exception {
        use(backend);
        sender.send("plain", failingUntil(new CountDownLatch(1)), "order 'a'");
        Stub behind = sender.send("plain", Stub.plain(), "order 'a'");
        sender.age();
        sender.runDueWork();

        Stub other = sender.send("plain", Stub.plain(), "order 'b'");
        Stub otherTenant = sender.app().bean(Idem.class).runAs(new Caller("bob", "globex"), () -> {
            return sender.send("plain", Stub.plain(), "order 'a'");
        });
        sender.runDueWork();

        assertThat(List.of(behind, other, otherTenant)).map(Stub::runs).containsExactly(0, 1, 1);
        Backlog.FailedEntry parked = sender.awaitFailure();
        assertThat(parked.isParked()).isTrue();
        assertThat(parked.orderKey()).isEqualTo("order 'a'");
        assertThat(parked.discard()).isTrue();
        sender.drain();
        assertThat(behind.runs()).isOne();
    }

    @OnEachDatabase
    void aTransactionWithMoreEntriesThanFitInMemoryHasThemAllHandledOnce(Backend backend) {
        use(backend);
        Stub unordered = Stub.plain();
        Stub ordered = Stub.plain();

        sender.commit(outbox -> {
            IntStream.range(0, 700).forEach(i -> outbox.add("plain", job(unordered)));
            IntStream.range(0, 110).forEach(i -> outbox.add("plain", job(ordered), "key " + i % 10));
        });
        sender.drain();

        assertThat(List.of(unordered, ordered)).map(Stub::runs).containsExactly(700, 110);
    }

    private static void addBothKinds(Outbox outbox, Stub stub) {
        outbox.add("plain", job(stub));
        outbox.add("plain", job(stub), "key");
    }

    private static Stub failingUntil(CountDownLatch mended) {
        return Stub.of(run -> {
            if (mended.getCount() > 0) {
                throw new IOException("it's\0down");
            }
        });
    }

    private static void afterCommit(Runnable hook) {
        TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
            @Override
            public void afterCommit() {
                hook.run();
            }
        });
    }
}
