package dev.idem.rig;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.engine.Call;
import dev.idem.engine.FailureRules;
import dev.idem.engine.Policy;
import dev.idem.store.Digest;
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
        FailureRules failures = new FailureRules(List.of(IOException.class), List.of(), List.of());
        return new Policy(TTL, waitFor, Idem.FOREVER, false, failures, inDoubt, false);
    }

    public static Call call(String key, Policy policy) {
        return call(key, Digest.NONE, policy);
    }

    public static Call call(String key, Digest content, Policy policy) {
        return new Call("pay", Call.Kind.BUSINESS_KEY, key, Caller.NONE, content, policy, false);
    }

    /** Returns the keys in the order in which a batch claims them. */
    public static List<String> inClaimOrder(String namespace, String... keys) {
        Policy any = policy(Policy.InDoubt.HOLD, Duration.ZERO);
        return Stream.of(keys)
                .sorted(Comparator.comparingLong(
                        key -> call(key, any).id(namespace).high()))
                .toList();
    }
}
