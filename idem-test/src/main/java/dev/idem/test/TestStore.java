package dev.idem.test;

import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.JournalStore;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * A store in memory in which a test can move time and crash workers. Declare it as a bean, and it replaces the
 * application's. It joins no transaction, so every method has the same guarantee as on Redis, and a
 * transaction step is refused.
 */
public final class TestStore implements Store {
    private static final long MAX_BYTES = 64L << 20;

    private final AtomicLong aheadMillis = new AtomicLong();
    private final Store records = new MemoryStore(MAX_BYTES, () -> Instant.now().plusMillis(aheadMillis.get()));
    private final AtomicInteger crashed = new AtomicInteger();
    private volatile boolean crashing;

    /** Moves the store's clock forward, so that records and tokens expire, and unfinished operations age. */
    public void advance(Duration time) {
        aheadMillis.addAndGet(time.toMillis());
    }

    /**
     * Makes a call as if its worker had died after the work, and its lease had lapsed: the key is left in doubt. A call with steps
     * dies after its last one, and is left to be resumed; {@link Crash} has the other points.
     *
     * @throws AssertionError if no guarded work ended during the call
     */
    public void crashDuring(Callable<?> call) throws Exception {
        int before = crashed.get();
        crashing = true;
        try {
            call.call();
        } finally {
            crashing = false;
        }
        if (crashed.get() == before) {
            throw new AssertionError("No guarded work ran, so nothing crashed. Was the call refused or replayed?");
        }
    }

    @Override
    public boolean complete(Claim claim, byte[] result) {
        return crashing ? crash(claim) : records.complete(claim, result);
    }

    @Override
    public boolean release(Claim claim) {
        // A claim with no ttl is a lock. A crash frees a lock, and does not leave it in doubt.
        return (crashing && claim.times().ttl() > 0) ? crash(claim) : records.release(claim);
    }

    @Override
    public void issue(Digest id, long ttlMillis) {
        records.issue(id, ttlMillis);
    }

    @Override
    public Found claim(Claim claim) {
        return records.claim(claim);
    }

    @Override
    public Found spend(Claim claim) {
        return records.spend(claim);
    }

    @Override
    public boolean takeOver(Claim claim, long previousOwner) {
        return records.takeOver(claim, previousOwner);
    }

    @Override
    public boolean renew(Claim claim) {
        return records.renew(claim);
    }

    @Override
    public long increment(int counter) {
        return records.increment(counter);
    }

    @Override
    public List<Doubt> inDoubt(String namespace, int limit) {
        return records.inDoubt(namespace, limit);
    }

    @Override
    public boolean purge() {
        return records.purge();
    }

    @Override
    public @Nullable JournalStore journals() {
        return records.journals();
    }

    private boolean crash(Claim claim) {
        crashed.incrementAndGet();
        return records.renew(claim.lapsed());
    }
}
