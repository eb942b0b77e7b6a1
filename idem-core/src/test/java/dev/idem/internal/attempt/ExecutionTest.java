package dev.idem.internal.attempt;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.TestEngine;
import dev.idem.rig.Calls;
import dev.idem.rig.FaultyStore;
import dev.idem.rig.ManualClock;
import dev.idem.rig.ManualTransactions;
import dev.idem.spi.AttemptScope;
import dev.idem.spi.Call;
import dev.idem.spi.CallContext;
import dev.idem.spi.Engine;
import dev.idem.spi.Observer;
import dev.idem.spi.Policy;
import dev.idem.spi.Reply;
import dev.idem.spi.RunningAttempt;
import dev.idem.spi.Task;
import dev.idem.spi.transaction.MethodTransaction;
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
import jdk.jfr.Event;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** How an attempt under a lease ends. */
class ExecutionTest {

    private static final Call RECOVERING = Calls.call("1", Calls.policy(Policy.InDoubt.RECOVER, Duration.ZERO));

    private final ManualClock clock = new ManualClock();
    private final Store records = new MemoryStore(1 << 20, clock);
    private final FaultyStore store = new FaultyStore(records);
    private final TestEngine instance = new TestEngine(Idem.builder("test", store), clock, new FailingObserver());
    private final Engine engine = instance.engine;
    private final ManualTransactions transactions = instance.transactions;
    private final Error error = new OutOfMemoryError();
    private final AtomicReference<String> failingPoint = new AtomicReference<>("");

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            # The Error is thrown at | The key was | The work  | Then a repeat gets
            before claim             | new         | returns   | ran again
            after claim              | new         | returns   | ran again
            before takeOver          | in doubt    | returns   | outcome-unknown
            after takeOver           | in doubt    | returns   | in-progress
            recover                  | in doubt    | returns   | outcome-unknown
            work                     | new         | returns   | outcome-unknown
            ruleFor                  | new         | returns   | outcome-unknown
            encode                   | new         | returns   | duplicate
            before complete          | new         | returns   | first
            after complete           | new         | returns   | first
            failedAt                 | new         | throws    | outcome-unknown
            callerError              | new         | throws    | outcome-unknown
            before renew             | new         | throws    | outcome-unknown
            before release           | new         | is undone | ran again
            after release            | new         | is undone | ran again
            """)
    void anAttemptEndsWhereverAnErrorIsThrown(String point, String key, String work, String repeatGets)
            throws InterruptedException {
        Claim planted = instance.claimOf(RECOVERING);
        if (!key.equals("new")) {
            records.claim(planted.lapsed());
        }
        failAt(point);

        assertThatThrownBy(() -> execute(work)).isSameAs(error);

        assertThat(CallContext.current().attempt()).isNull();
        // A claim that failed is released in the background. A takeover that failed keeps its key for one lease.
        clock.advance(Duration.ofSeconds(1));
        assertThat(instance.admin.drain(Duration.ZERO)).isTrue();
        assertThat(repeat()).isEqualTo(repeatGets);
    }

    @ParameterizedTest
    @ValueSource(strings = {"timing claim", "timing finish", "outcome", "event"})
    void anErrorInAnObserverChangesNothing(String point) {
        failAt(point);

        assertThat(execute("returns")).isEqualTo("first");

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

        assertThatThrownBy(() -> execute("returns")).isSameAs(error);

        assertThat(instance.admin.drain(Duration.ofSeconds(5))).isTrue();
        assertThat(repeat()).isEqualTo("first");
    }

    @Test
    void aFutureThatHasFreedItsKeyDoesNotStopItsCallersCommit() {
        transactions.begin();
        CompletableFuture<?> call = attemptOfFuture(CompletableFuture.failedFuture(new IOException()));
        assertThatThrownBy(call::join).hasCauseInstanceOf(IOException.class);

        transactions.commit();

        assertThat(repeat()).isEqualTo("ran again");
    }

    @Test
    void aFutureThatIsFreeingItsKeyDoesNotStopItsCallersCommit() {
        CompletableFuture<Object> work = new CompletableFuture<>();
        AtomicReference<Throwable> refusal = new AtomicReference<>(new AssertionError("There was no commit"));
        transactions.begin();
        CompletableFuture<?> call = attemptOfFuture(work);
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
        AttemptScope scope = engine.openScope();
        Task committingOnFailure = new Task() {
            @Override
            public boolean reportsTries() {
                return true;
            }

            @Override
            public Object work(List<Integer> newCalls) throws Exception {
                RunningAttempt.Try only = CallContext.current().attempt().beginTry(true);
                transactions.begin();
                try {
                    return only.runMethod(new NewTransaction(), () -> {
                        store.before = FaultyStore.DOWN;
                        throw declined;
                    });
                } finally {
                    transactions.commit();
                }
            }
        };

        assertThatThrownBy(scope.run(List.of(RECOVERING), committingOnFailure)::get)
                .isSameAs(declined);

        assertThat(declined.getSuppressed()).hasExactlyElementsOfTypes(IdemException.StoreUnavailable.class);
        store.before = FaultyStore.NOTHING;
        scope.close();
        assertThat(repeat()).isEqualTo("ran again");
    }

    private void failAt(String point) {
        failingPoint.set(point);
        store.before = (write, claim) -> pass("before " + write);
        store.after = (write, claim) -> pass("after " + write);
    }

    private final class FailingObserver implements Observer {
        @Override
        public void outcome(String operation, String outcome) {
            pass("outcome");
        }

        @Override
        public void happened(Event event, Label label) {
            pass("event");
        }

        @Override
        public void storeCalled(Store unused, String command, long nanos) {
            pass("timing " + command);
        }
    }

    private void pass(String point) {
        if (failingPoint.get().equals(point)) {
            failingPoint.set("");
            throw error;
        }
    }

    private Object execute(String work) {
        return engine.execute(List.of(RECOVERING), task(work)).get();
    }

    private CompletableFuture<?> attemptOfFuture(CompletableFuture<Object> work) {
        return (CompletableFuture<?>)
                engine.execute(List.of(RECOVERING), Calls.task(Task.Mode.ASYNC, newCalls -> Task.Async.of(work)))
                        .getOrFuture();
    }

    private Task task(String work) {
        return new Task() {
            @Override
            public Reply replyToResult(Object result, boolean committing) {
                pass("encode");
                return Calls.reply(result);
            }

            @Override
            public Reply replyToFailure(Throwable failure) {
                pass("callerError");
                return Reply.UNKNOWN_ERROR;
            }

            @Override
            public Object work(List<Integer> newCalls) throws IOException {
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
            public Policy.Rule ruleFor(Object result) {
                pass("ruleFor");
                return Policy.Rule.NONE;
            }

            @Override
            public int indexOfFailure(Throwable failure) {
                pass("failedAt");
                return -1;
            }
        };
    }

    private String repeat() {
        return instance.repeat("1");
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
