package dev.idem.spi;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.TestEngine;
import dev.idem.Work;
import dev.idem.rig.ManualClock;
import dev.idem.spi.content.Digester;
import dev.idem.store.Digest;
import dev.idem.store.MemoryStore;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** The whole adapter that docs/architecture.md shows, for an RPC whose requests and responses are bytes. */
class AdapterExampleTest {
    private final Engine engine =
            new TestEngine(Idem.builder("test", new MemoryStore()), new ManualClock()).idem.engine();
    private final AtomicInteger runs = new AtomicInteger();

    @Test
    void aRepeatGetsTheResponseAndAnotherRequestUnderItsKeyIsRefused() throws Throwable {
        Work<Object, Exception> handler = () -> ("run " + runs.incrementAndGet()).getBytes(UTF_8);

        assertThat(guard("pay", "key", new byte[] {1}, handler)).asString(UTF_8).isEqualTo("run 1");
        assertThat(guard("pay", "key", new byte[] {1}, handler)).asString(UTF_8).isEqualTo("run 1");
        assertThatThrownBy(() -> guard("pay", "key", new byte[] {2}, handler))
                .isInstanceOf(IdemException.KeyReused.class);
    }

    @Test
    void workThatGoesOnElsewhereMustSaySo() {
        Work<Object, Exception> undeclared = () -> Task.Async.of(new CompletableFuture<>());

        assertThatThrownBy(() -> guard("pay", "key", new byte[0], undeclared)).hasMessageContaining("mode ASYNC");
    }

    private byte[] guard(String method, String key, byte[] request, Work<Object, Exception> handler) throws Throwable {
        Digest content = new Digester().bytes(request).finish();
        Call call = new Call(
                method, Call.Kind.CLIENT_KEY, key, engine.currentCaller(), content, engine.defaultPolicy(), false);
        Outcome outcome = engine.execute(List.of(call), new Task() {
            @Override
            public Object work(List<Integer> newCalls) throws Throwable {
                return handler.call();
            }

            @Override
            public Reply replyToResult(Object response, boolean committing) {
                return new Reply(Reply.Kind.RESULT, (byte[]) response);
            }
        });
        return (byte[]) outcome.<Throwable>get();
    }
}
