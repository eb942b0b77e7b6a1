package dev.idem.spi;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.TestEngine;
import dev.idem.rig.Calls;
import dev.idem.rig.ManualClock;
import dev.idem.store.MemoryStore;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class TaskTest {
    private final Engine engine = new TestEngine(Idem.builder("test", new MemoryStore()), new ManualClock()).engine;

    @Test
    void workThatGoesOnElsewhereMustSaySo() {
        List<Call> call = List.of(Calls.call("1", engine.defaultPolicy()));
        Task undeclared = newCalls -> Task.Async.of(new CompletableFuture<>());

        assertThatThrownBy(() -> engine.execute(call, undeclared).get()).hasMessageContaining("mode ASYNC");
    }
}
