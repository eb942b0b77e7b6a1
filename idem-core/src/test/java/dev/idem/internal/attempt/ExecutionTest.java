package dev.idem.internal.attempt;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.engine.Call;
import dev.idem.engine.Engine;
import dev.idem.engine.Observer;
import dev.idem.engine.Policy;
import dev.idem.rig.Calls;
import dev.idem.rig.FaultyStore;
import dev.idem.rig.ManualTransactions;
import dev.idem.store.Claim;
import dev.idem.store.Label;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** How an attempt under a lease ends. */
class ExecutionTest {

    private static final Call RECOVERING = Calls.call("1", Calls.policy(Policy.InDoubt.RECOVER, Duration.ZERO));

    private final Store records = new MemoryStore();
    private final FaultyStore store = new FaultyStore(records);
    private final Idem idem = Idem.builder("test", store).waitFor(Duration.ZERO).build();
    private final Engine engine = Engine.of(idem);
    private final ManualTransactions transactions = new ManualTransactions();
    private final Error error = new OutOfMemoryError();
    private final AtomicReference<String> failingPoint = new AtomicReference<>("");

    @BeforeEach
    void watch() {
        engine.see(transactions);
    }

    @AfterEach
    void close() {
        idem.close();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            # The Error is thrown at | The key was | The work  | Then a repeat gets
            before claim             | new         | returns   | ran again
            after claim              | new         | returns   | ran again
            before takeOver          | in doubt    | returns   | outcome-unknown
            after takeOver           | in doubt    | returns   | in-progress
            recover                  | in doubt    | returns   | outcome-unknown
            blockedAt                | running     | returns   | ran again
            work                     | new         | returns   | outcome-unknown
            ruleFor                  | new         | returns   | outcome-unknown
            encode                   | new         | returns   | duplicate
            before complete          | new         | returns   | first
            after complete           | new         | returns   | first
            failedAt                 | new         | throws    | outcome-unknown
            clientError              | new         | throws    | outcome-unknown
            before renew             | new         | throws    | outcome-unknown
            before release           | new         | is undone | ran again
            after release            | new         | is undone | ran again
            """)
    void anAttemptEndsWhereverAnErrorIsThrown(String point, String key, String work, String repeatGets)
            throws InterruptedException {
        Claim planted = RECOVERING.claim(engine.settings());
        if (!key.equals("new")) {
            records.claim(key.equals("running") ? planted : planted.lapsed());
        }
        failAt(point);

        assertThatThrownBy(() -> attempt().runAndEnd(task(work))).isSameAs(error);

        assertThat(Execution.current()).isNull();
        assertThat(engine.drain(Duration.ofSeconds(5))).isTrue();
        if (key.equals("running")) {
            records.release(planted);
        }
        // A claim that failed is released in the background. A takeover that failed keeps its key for one lease.
        assertThat(await().atMost(Duration.ofSeconds(5))
                        .until(this::repeat, answer -> answer.equals(repeatGets) || !answer.equals("in-progress")))
                .isEqualTo(repeatGets);
    }

    @ParameterizedTest
    @ValueSource(strings = {"timing claim", "timing finish", "outcome", "event"})
    void anErrorInAnObserverChangesNothing(String point) throws IOException {
        failAt(point);

        assertThat(attempt().runAndEnd(task("returns"))).isEqualTo("first");

        assertThat(repeat()).isEqualTo("first");
        assertThat(failingPoint).hasValue("");
    }

    @Test
    void aQueuedWriteSurvivesAnError() throws InterruptedException {
        AtomicInteger completions = new AtomicInteger();
        store.before = (write, claim) -> {
            if (write.equals("complete") && completions.incrementAndGet() <= 2) {
                throw error;
            }
        };

        assertThatThrownBy(() -> attempt().runAndEnd(task("returns"))).isSameAs(error);

        assertThat(engine.drain(Duration.ofSeconds(5))).isTrue();
        assertThat(repeat()).isEqualTo("first");
    }

    @Test
    void aFutureThatHasFreedItsKeyDoesNotStopItsCallersCommit() {
        transactions.begin();
        CompletableFuture<Object> call = attemptOfFuture(CompletableFuture.failedFuture(new IOException()));
        assertThatThrownBy(call::join).hasCauseInstanceOf(IOException.class);

        transactions.commit();

        assertThat(repeat()).isEqualTo("ran again");
    }

    @Test
    void aFutureThatIsFreeingItsKeyDoesNotStopItsCallersCommit() {
        CompletableFuture<Object> work = new CompletableFuture<>();
        AtomicReference<Throwable> refusal = new AtomicReference<>(new AssertionError("There was no commit"));
        transactions.begin();
        CompletableFuture<Object> call = attemptOfFuture(work);
        store.after = (write, claim) -> {
            if (write.equals("release")) {
                refusal.set(catchThrowable(transactions::commit));
            }
        };

        work.completeExceptionally(new IOException());

        assertThatThrownBy(call::join).hasCauseInstanceOf(IOException.class);
        assertThat(refusal).hasNullValue();
    }

    @Test
    void theMethodsExceptionSurfacesIfTheCheckBeforeItsCommitFails() {
        Exception declined = new Exception("declined");
        Execution execution = engine.open(List.of(RECOVERING), Execution.Mode.BLOCKING);
        Task<Exception> committingOnFailure = new Task<>() {
            @Override
            public boolean reportsMethodStart() {
                return true;
            }

            @Override
            public Object work(List<Integer> fresh) throws Exception {
                execution.beginTry(true);
                transactions.begin();
                try {
                    return execution.runMethod(new NewTransaction(), () -> {
                        store.before = FaultyStore.DOWN;
                        throw declined;
                    });
                } finally {
                    transactions.commit();
                }
            }
        };

        assertThatThrownBy(() -> execution.run(committingOnFailure, (result, committing) -> null))
                .isSameAs(declined);

        assertThat(declined.getSuppressed()).hasExactlyElementsOfTypes(IdemException.StoreUnavailable.class);
        store.before = FaultyStore.NOTHING;
        execution.fail(null, false);
        assertThat(repeat()).isEqualTo("ran again");
    }

    @Test
    void aRetryKeepsItsClaimAndDoesNotMeetItsOwnKey() throws Exception {
        ValueAttempt attempt = attempt();
        assertThatThrownBy(() -> attempt.run(task("throws"))).isInstanceOf(IllegalStateException.class);
        assertThat(attempt.awaitsRetryOf(List.of(RECOVERING))).isTrue();
        assertThat(repeat()).isEqualTo("in-progress");

        assertThat(attempt.runAndEnd(task("returns"))).isEqualTo("first");

        assertThat(repeat()).isEqualTo("first");
    }

    @Test
    void theLastTryCannotFreeAKeyOnWhichAnEarlierOneMayHaveHadAnEffect() {
        ValueAttempt attempt = attempt();
        assertThatThrownBy(() -> attempt.run(task("throws"))).isInstanceOf(IllegalStateException.class);

        assertThatThrownBy(() -> attempt.runAndEnd(task("is undone"))).isInstanceOf(IOException.class);

        assertThat(repeat()).isEqualTo("outcome-unknown");
    }

    private void failAt(String point) {
        failingPoint.set(point);
        store.before = (write, claim) -> pass("before " + write);
        store.after = (write, claim) -> pass("after " + write);
        engine.observe(new Observer() {
            @Override
            public void outcome(String operation, String outcome) {
                pass("outcome");
            }

            @Override
            public void happened(Event event, Label label) {
                pass("event");
            }

            @Override
            public void storeStep(Store unused, String step, long nanos) {
                pass("timing " + step);
            }
        });
    }

    private void pass(String point) {
        if (failingPoint.get().equals(point)) {
            failingPoint.set("");
            throw error;
        }
    }

    private ValueAttempt attempt() {
        return new ValueAttempt(
                engine.open(List.of(RECOVERING), Execution.Mode.BLOCKING),
                result -> {
                    pass("encode");
                    return ("V" + result).getBytes(UTF_8);
                },
                stored -> "replayed",
                failure -> {
                    pass("clientError");
                    return false;
                });
    }

    private CompletableFuture<Object> attemptOfFuture(CompletableFuture<Object> work) {
        return engine.values()
                .open(RECOVERING, Execution.Mode.ASYNC, String.class, failure -> false)
                .runAsync(fresh -> Pending.of(work), engine.workers());
    }

    private Task<IOException> task(String work) {
        return new Task<>() {
            @Override
            public Object work(List<Integer> fresh) throws IOException {
                pass("work");
                return switch (work) {
                    case "throws" -> throw new IllegalStateException();
                    case "is undone" -> throw new IOException();
                    default -> "first";
                };
            }

            @Override
            public Optional<?> recover(int index) {
                pass("recover");
                return Optional.empty();
            }

            @Override
            public Rule ruleFor(Object result) {
                pass("ruleFor");
                return Rule.NONE;
            }

            @Override
            public void blockedAt(int index) {
                pass("blockedAt");
            }

            @Override
            public int failedAt(Throwable failure) {
                pass("failedAt");
                return -1;
            }
        };
    }

    private String repeat() {
        try {
            return idem.guard("pay", "1").call(String.class, () -> "ran again");
        } catch (IdemException refusal) {
            return refusal.code();
        }
    }

    private static final class NewTransaction implements MethodTransaction {
        @Override
        public boolean isNew() {
            return true;
        }

        @Override
        public boolean isRollbackOnly() {
            return false;
        }

        @Override
        public void leaveUnused() {
            throw new AssertionError("The claim was made before this transaction began");
        }
    }
}
