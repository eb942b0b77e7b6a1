package dev.idem.manual.adapter;

import static java.util.Objects.requireNonNull;

import dev.idem.Idem;
import dev.idem.spi.Call;
import dev.idem.spi.Engine;
import dev.idem.spi.Outcome;
import dev.idem.spi.Reply;
import dev.idem.spi.Task;
import dev.idem.spi.content.Digester;
import dev.idem.store.Digest;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/** A whole adapter, for an RPC whose requests and responses are bytes. */
public class RpcGuard {
    private final Engine engine;

    public RpcGuard(Idem idem) {
        this.engine = idem.engine();
    }

    public byte[] guard(String method, String key, byte[] request, Callable<byte[]> handler) throws Exception {
        Digest content = new Digester().bytes(request).finish();
        Call call = new Call(
                method, Call.Kind.CLIENT_KEY, key, engine.currentCaller(), content, engine.defaultPolicy(), false);
        Outcome outcome = engine.execute(List.of(call), new Task() {
            @Override
            public Object work(List<Integer> newCalls) throws Exception {
                return handler.call();
            }

            @Override
            public Reply replyToResult(@Nullable Object response, boolean committing) {
                return new Reply(Reply.Kind.RESULT, (byte[]) requireNonNull(response));
            }
        });
        return (byte[]) requireNonNull(outcome.<Exception>get());
    }
}
