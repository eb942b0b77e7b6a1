package dev.idem.rig;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.TestEngine;
import dev.idem.spi.Call;
import dev.idem.spi.Policy;
import dev.idem.spi.Reply;
import dev.idem.spi.Task;
import dev.idem.spi.ValueCodec;
import dev.idem.store.Digest;
import dev.idem.store.MemoryStore;
import java.io.IOException;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** Makes the calls that an adapter would. They are on the operation {@code pay}, and an {@link IOException} frees them. */
public final class Calls {
    public static final Duration TTL = Duration.ofDays(1);

    private Calls() {}

    public static Policy policy(Policy.InDoubt inDoubt, Duration waitFor) {
        return new Policy(
                TTL,
                waitFor,
                Idem.FOREVER,
                false,
                false,
                inDoubt,
                Policy.Effects.ANY,
                Duration.ZERO,
                List.of(IOException.class),
                List.of(),
                List.of());
    }

    public static Call call(String key, Policy policy) {
        return call(key, Digest.NONE, policy);
    }

    public static Call call(String key, Digest content, Policy policy) {
        return new Call("pay", Call.Kind.BUSINESS_KEY, key, Caller.NONE, content, policy, false);
    }

    /** Returns a task that stores its result as a string. */
    public static Task task(Task.Mode mode, Task work) {
        return new Task() {
            @Override
            public Mode mode() {
                return mode;
            }

            @Override
            public Object work(List<Integer> newCalls) throws Throwable {
                return work.work(newCalls);
            }

            @Override
            public Reply replyToResult(Object result, boolean committing) {
                return reply(result);
            }
        };
    }

    public static Reply reply(Object result) {
        return new ValueCodec(null, 1 << 20).encode("pay", result, String.class);
    }

    /** Returns the keys in the order in which a batch claims them in the namespace {@code test}. */
    public static List<String> inClaimOrder(String... keys) {
        TestEngine any = new TestEngine(Idem.builder("test", new MemoryStore()), new ManualClock());
        return Stream.of(keys)
                .sorted(Comparator.comparingLong(key ->
                        any.claimOf(call(key, any.engine.defaultPolicy())).id().high()))
                .toList();
    }
}
