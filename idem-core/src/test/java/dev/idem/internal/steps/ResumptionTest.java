package dev.idem.internal.steps;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.Steps;
import dev.idem.TestEngine;
import dev.idem.rig.ManualClock;
import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Task;
import dev.idem.store.Digest;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(30)
class ResumptionTest {

    private static final Policy POLICY = new Policy(Duration.ofDays(1), Duration.ZERO, Idem.FOREVER, false, false, Policy.InDoubt.HOLD,
            Policy.Effects.STEPS, Duration.ofHours(1), List.of(), List.of(), List.of());

    private final ManualClock clock = new ManualClock();
    private final Store memory = new MemoryStore(1 << 20, clock);
    private final Set<String> failingWrites = ConcurrentHashMap.newKeySet();
    private final Store store = (Store) Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {Store.class}, (proxy, method, arguments) -> {
        if (failingWrites.contains(method.getName())) {
            throw new IdemException.StoreUnavailable("Down", null);
        }
        return method.getName().equals("equals") ? arguments[0] instanceof Proxy : method.invoke(memory, arguments);
    });
    private final TestEngine rig = new TestEngine(Idem.builder("test", store), clock);
    private final AtomicInteger effects = new AtomicInteger();

    @AfterEach
    void close() {
        rig.idem.close();
    }

    private Throwable failureOf(Task task) {
        Call call = new Call("pay", Call.Kind.BUSINESS_KEY, "key", Caller.NONE, Digest.NONE, POLICY, false);
        return ((Outcome.Threw) rig.engine.execute(List.of(call), task)).failure();
    }

    @Test
    void aCallThatWasToldOfItsFailureIsNotResumedThoughItsReleaseIsLost() throws InterruptedException {
        rig.engine.background().resumeWith("pay", resumption -> effects.incrementAndGet());
        failingWrites.add("release");

        assertThat(failureOf(calls -> {
            throw new IOException("Out of stock");
        })).isInstanceOf(IOException.class);
        clock.advance(Duration.ofMinutes(1));
        failingWrites.clear();
        rig.engine.backlog().runDueWork(Duration.ofSeconds(10));

        assertThat(effects).hasValue(0);
        assertThat(rig.idem.backlog().operations(1)).isEmpty();
    }

    @Test
    void aWorkerThatHasStalledSendsNothingAfterAnOperatorHasSpoken() {
        failingWrites.add("renewEach");

        Throwable failure = failureOf(calls -> {
            Steps steps = Steps.current();
            try {
                steps.remote("charge", key -> {
                    throw new IOException("No answer");
                });
            } catch (IOException e) {
                clock.advance(Duration.ofMinutes(1));
                assertThat(rig.idem.backlog().operations(1).get(0).settleStepAsNotDone()).isTrue();
                steps.remote("charge", key -> effects.incrementAndGet());
            }
            return null;
        });

        assertThat(failure).isInstanceOf(IdemException.InProgress.class);
        assertThat(effects).hasValue(0);
    }

    @Test
    void anOperationThatNoInstanceKnowsFallsIntoDoubtWhenItsTimeIsUp() throws InterruptedException {
        failureOf(calls -> Steps.current().remote("charge", String.class, key -> {
            throw new IOException("No answer");
        }));
        clock.advance(Duration.ofHours(2));

        rig.engine.background().start();

        while (rig.idem.keysInDoubt(1).isEmpty()) {
            Thread.sleep(5);
        }
        assertThat(rig.idem.backlog().operations(1).get(0).whyInDoubt().orElseThrow()).contains("resumeWithin");
    }
}
