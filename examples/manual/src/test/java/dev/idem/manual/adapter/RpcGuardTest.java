package dev.idem.manual.adapter;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.store.MemoryStore;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class RpcGuardTest {
    @AutoClose
    private final Idem idem = Idem.builder("shop", new MemoryStore()).build();

    private final RpcGuard rpc = new RpcGuard(idem);
    private final AtomicInteger runs = new AtomicInteger();
    private final Callable<byte[]> handler = () -> ("run " + runs.incrementAndGet()).getBytes(UTF_8);

    @Test
    void aRepeatGetsTheFirstResponse() throws Exception {
        assertThat(rpc.guard("pay", "key", new byte[] {1}, handler))
                .asString(UTF_8)
                .isEqualTo("run 1");
        assertThat(rpc.guard("pay", "key", new byte[] {1}, handler))
                .asString(UTF_8)
                .isEqualTo("run 1");
    }

    @Test
    void anotherRequestUnderAUsedKeyIsRejected() throws Exception {
        rpc.guard("pay", "key", new byte[] {1}, handler);

        assertThatThrownBy(() -> rpc.guard("pay", "key", new byte[] {2}, handler))
                .isInstanceOf(IdemException.KeyReused.class);
        assertThat(runs).hasValue(1);
    }
}
