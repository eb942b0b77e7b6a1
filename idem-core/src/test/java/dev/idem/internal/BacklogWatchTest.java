package dev.idem.internal;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.TestEngine;
import dev.idem.rig.FaultyStore;
import dev.idem.rig.ManualClock;
import dev.idem.store.JournalStore;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class BacklogWatchTest {
    private static final Duration LEASE = Duration.ofSeconds(30);

    private final ManualClock clock = new ManualClock();
    private final Store records = new MemoryStore(1 << 20, clock);
    private final List<BacklogWatch.Counts> counts = new ArrayList<>();
    private Runnable beforeCount = () -> {};

    private final JournalStore journals = proxy(JournalStore.class, (proxy, method, arguments) -> {
        if (method.getName().equals("tallies")) {
            beforeCount.run();
        }
        return method.invoke(records.journals(), arguments);
    });
    private final Store store = proxy(Store.class, (proxy, method, arguments) -> switch (method.getName()) {
        case "journals" -> journals;
        case "equals" -> proxy == arguments[0];
        default -> method.invoke(records, arguments);
    });
    private final TestEngine instance = new TestEngine(Idem.builder("test", store), clock);

    @BeforeEach
    void watch() {
        instance.engine.background().expectSteps(store);
        instance.engine.backlog().watch(counts::add);
    }

    @AfterEach
    void close() {
        instance.idem.close();
    }

    @Test
    void itCountsOnceInALease() {
        clock.advance(LEASE.multipliedBy(10));

        assertThat(counts).hasSize(10).allMatch(each -> each.operations().isEmpty());
    }

    @Test
    void aCountThatTimesOutGivesNoValueAndIsFollowedByARestTwentyTimesAsLong() {
        beforeCount = () -> {
            clock.advance(LEASE.dividedBy(2));
            throw FaultyStore.down();
        };
        clock.advance(LEASE.multipliedBy(10));
        assertThat(counts).singleElement().returns(null, BacklogWatch.Counts::operations);

        beforeCount = () -> {};
        clock.advance(LEASE);
        assertThat(counts.get(1).operations()).isEmpty();
    }

    private static <T> T proxy(Class<T> type, InvocationHandler handler) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
    }
}
