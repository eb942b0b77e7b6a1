package dev.idem.internal.runtime;

import static dev.idem.SetupException.Kind.INVALID_SETTING;

import dev.idem.Caller;
import dev.idem.SetupException;
import dev.idem.spi.Call;
import dev.idem.spi.Policy;
import dev.idem.spi.ValueCodec;
import dev.idem.store.Claim;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** What holds for every call of one engine. {@code Idem.Builder} explains each setting. */
public record Settings(
        String namespace,
        Store store,
        Store tokenStore,
        Store lockStore,
        ValueCodec values,
        Supplier<Caller> callers,
        boolean tenantRequired,
        Policy defaults,
        Duration lease,
        Duration tokenTtl,
        Duration purgeInterval,
        Duration longRunningAfter,
        int maxResultSize,
        int maxWaiters,
        int maxTotalWaiters,
        int maxUnconfirmed,
        boolean format1Keys,
        ResultCipher cipher,
        Duration stepKeyLife,
        Outbox outbox) {

    /** The settings of the outbox. */
    public record Outbox(Supplier<Store> store, Duration giveUpAfter, int concurrency) {

        public Outbox {
            Policy.requireAtLeast("time after which the outbox gives up", giveUpAfter, Duration.ZERO);
            if (concurrency < 1 || concurrency > 1_000) {
                throw new SetupException(
                        INVALID_SETTING,
                        "The concurrency of the outbox is " + concurrency + ".",
                        "Set idem.outbox.concurrency to a value from 1 to 1,000.");
            }
        }
    }

    public Settings {
        Policy.requireAtLeast("lease", lease, Duration.ofMillis(100));
        Policy.requireAtLeast("token ttl", tokenTtl, Duration.ofMillis(1));
        Policy.requireAtLeast("purge interval", purgeInterval, Duration.ofMillis(1));
        Policy.requireAtLeast("time after which work is long-running", longRunningAfter, Duration.ofMillis(1));
        Policy.requireAtLeast("life of a step's key", stepKeyLife, Duration.ofMillis(1));
        if (maxResultSize < 0 || maxWaiters < 0 || maxTotalWaiters < 0 || maxUnconfirmed < 0) {
            throw new SetupException(
                    INVALID_SETTING,
                    "One of idem.max-result-size, idem.max-waiters,"
                            + " idem.max-total-waiters and idem.max-unconfirmed is negative.",
                    "Set it to 0 or more.");
        }
    }

    /** Converts a duration for a store, which takes nothing longer than {@link Claim#FOREVER}. */
    public static long millis(Duration duration) {
        return Math.min(TimeUnit.MILLISECONDS.convert(duration), Claim.FOREVER);
    }

    /** Returns the pause between an idle instance's looks for work that is due. */
    public Duration pollInterval() {
        return Collections.min(List.of(lease.dividedBy(10), Duration.ofSeconds(3)));
    }

    /** With a sixth of the lease, a renewal can time out and still be made again in time. */
    public Duration renewalTimeout() {
        return Collections.max(List.of(lease.dividedBy(6), Duration.ofMillis(250)));
    }

    public Store storeOf(Call.Kind kind) {
        return kind == Call.Kind.TOKEN ? tokenStore : store;
    }

    /** Returns whether calls hold their ids of format 1 in this store. No other release can have written to memory. */
    public boolean holdsFormat1Keys(Store in) {
        return format1Keys && !(in instanceof MemoryStore);
    }

    public List<Store> distinctStores() {
        return Stream.of(store, tokenStore, lockStore).distinct().toList();
    }
}
