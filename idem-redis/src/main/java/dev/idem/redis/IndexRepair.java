package dev.idem.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.idem.IdemException;
import dev.idem.redis.internal.IndexCodec.Entry;
import dev.idem.redis.internal.IndexWriter;
import dev.idem.redis.internal.RecordCodec;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.redis.internal.RedisErrors;
import dev.idem.redis.internal.ScriptCall;
import java.lang.System.Logger.Level;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * One scan of all records, which enters the open ones that the index lacks. A release that has no index writes such
 * records, and a failover may lose a page, or a completion whose entry has left its page since.
 *
 * <p>Design: the instance that writes the key {@code idem:scan} scans for all. It renews that key as it goes, and at the end
 * leaves it for the pause until the next scan. If the instance stops, the key expires and another begins anew. A failover ends
 * the pause. The leases of the records that it has reopened may not have lapsed yet, so running records are entered too.
 */
final class IndexRepair {
    private static final System.Logger LOG = System.getLogger(IndexRepair.class.getName());
    private static final SecureRandom RANDOM = new SecureRandom();
    private static final byte[] KEY = "idem:scan".getBytes(US_ASCII);
    private static final long LEASE_MILLIS = TimeUnit.MINUTES.toMillis(1);

    /** A small store is scanned in one go within this time, so the listing that began the scan has its findings. */
    private static final long UNPACED_NANOS = TimeUnit.MILLISECONDS.toNanos(400);

    /** After that, the scan rests for this many times as long as it has worked. */
    private static final int REST_FACTOR = 4;

    /** The next scan is due after this many times the work of the last, within the two limits. */
    private static final int PAUSE_FACTOR = 500;

    private static final long MIN_PAUSE_MILLIS = TimeUnit.SECONDS.toMillis(10);
    private static final long MAX_PAUSE_MILLIS = TimeUnit.DAYS.toMillis(1);
    private static final long PAUSE_AFTER_REFUSAL_MILLIS = TimeUnit.HOURS.toMillis(1);

    private final RedisExecutor executor;
    private final Set<Entry> indexed;
    private final byte[] owner = RecordCodec.header(RANDOM.nextLong());
    private long resumedAt;
    private long renewedAt;
    private long workedNanos;
    private boolean added;

    /** @param indexed the open entries that the index already has. The scan adds to this set. */
    IndexRepair(RedisExecutor executor, Set<Entry> indexed) {
        this.executor = executor;
        this.indexed = indexed;
    }

    /** Starts the scan in the background if one is due. Returns true if it has ended at once, and has added entries. */
    boolean runIfDue(PartialReads reads) {
        try {
            if (new FailoverDetector(executor.session(executor.newDeadline()), reads).seesNewHistory()) {
                endPause();
            }
            return hold(Operation.CLAIM, LEASE_MILLIS)
                    && RedisExecutor.await(executor.inBackground(this::scan), System.nanoTime() + UNPACED_NANOS);
        } catch (IdemException.StoreUnavailable e) {
            LOG.log(Level.DEBUG, "The keys in doubt are listed without waiting for a scan", e);
            return false;
        }
    }

    private void endPause() {
        if (execute(RedisCommand.on(Operation.READ, KEY)) instanceof byte[] holder) {
            execute(new RedisCommand(Operation.RELEASE, KEY, holder, RedisCommand.NO_EXPIRY));
        }
    }

    private boolean scan() {
        resumedAt = System.nanoTime();
        renewedAt = resumedAt;
        try {
            executor.scan(keys -> {
                if (!keys.isEmpty()) {
                    addMissing(keys);
                }
                rest();
            });
            long pause = PAUSE_FACTOR * TimeUnit.NANOSECONDS.toMillis(workedNanos);
            hold(Operation.RENEW, Math.min(Math.max(pause, MIN_PAUSE_MILLIS), MAX_PAUSE_MILLIS));
        } catch (RuntimeException e) {
            LOG.log(
                    Level.WARNING,
                    "Redis was not scanned to its end, so keys that a failover or an earlier release left in doubt may not be listed: "
                            + RedisErrors.textOf(e));
            if (RedisErrors.isRefusal(e)) {
                hold(Operation.RENEW, PAUSE_AFTER_REFUSAL_MILLIS);
            }
        }
        return added;
    }

    private void addMissing(List<byte[]> keys) {
        List<Object> replies = executor.readIfOpen(keys);
        List<Entry> missing = new ArrayList<>();
        for (int i = 0; i < keys.size(); i++) {
            Entry entry = RecordCodec.openEntry(keys.get(i), replies.get(i));
            if (entry != null && indexed.add(entry)) {
                missing.add(entry);
            }
        }
        if (!missing.isEmpty()) {
            executor.write(IndexWriter.Note.of(missing), executor.newDeadline());
            added = true;
        }
    }

    private void rest() {
        long now = System.nanoTime();
        workedNanos += now - resumedAt;
        if (now - renewedAt > TimeUnit.MILLISECONDS.toNanos(LEASE_MILLIS / 3)) {
            hold(Operation.RENEW, LEASE_MILLIS);
            renewedAt = now;
        }
        // The wait for Redis may leave a permit behind, which ends one park at once.
        long until = workedNanos > UNPACED_NANOS ? now + REST_FACTOR * (now - resumedAt) : now;
        while (until - System.nanoTime() > 0) {
            LockSupport.parkNanos(until - System.nanoTime());
        }
        resumedAt = System.nanoTime();
    }

    private boolean hold(Operation operation, long millis) {
        return ScriptCall.YES.equals(execute(new RedisCommand(operation, KEY, owner, millis)));
    }

    private Object execute(RedisCommand command) {
        return executor.execute(List.of(command), executor.newDeadline()).get(0);
    }
}
