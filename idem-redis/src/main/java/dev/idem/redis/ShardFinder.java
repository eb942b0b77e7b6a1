package dev.idem.redis;

import dev.idem.IdemException;
import dev.idem.redis.internal.RecordCodec;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.redis.internal.RedisErrors;
import dev.idem.redis.internal.ScriptCall;
import dev.idem.store.Claim;
import dev.idem.store.StoreTrial;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Finds the servers behind one address. A proxy may send a script to the shard of its first key without checking the
 * other keys, so the absence of an error does not prove that a batch is safe.
 *
 * <p>The finder writes random keys one by one, which puts each on its own shard. It then deletes them in one call. The
 * keys that this call finds share a shard with its first key, and the rest go into the next call.
 */
final class ShardFinder {
    private static final System.Logger LOG = System.getLogger(ShardFinder.class.getName());

    /** All 128 miss a shard that has a tenth of the keys about once in 700,000 times. */
    private static final int KEYS_PER_ROUND = 128;

    /** Rounds go on until there were this many keys for each shard found, so that none of many shards is missed. */
    private static final int KEYS_PER_SHARD = 32;

    private final DirectCalls calls;
    private final List<byte[]> shards = new ArrayList<>();

    /** The keys that may still be on a server. */
    private List<Claim> written = List.of();

    private ShardFinder(DirectCalls calls) {
        this.calls = calls;
    }

    /** Returns one key of each shard. Returns none if calls with several keys are refused, as by a proxy that checks. */
    static List<byte[]> find(DirectCalls calls) {
        ShardFinder finder = new ShardFinder(calls);
        for (int tried = 0; tried == 0 || tried < KEYS_PER_SHARD * finder.shards.size(); tried += KEYS_PER_ROUND) {
            finder.writeKeys();
            if (!finder.deleteKeysByShard()) {
                finder.deleteKeysOneByOne();
                return List.of();
            }
        }
        return List.copyOf(finder.shards);
    }

    private void writeKeys() {
        written = Stream.generate(StoreTrial::newClaim).limit(KEYS_PER_ROUND).toList();
        try {
            calls.eachAlone(written.stream().map(RedisStore::claimCommand).toList());
        } catch (IdemException.StoreUnavailable e) {
            StoreTrial.cleanUpAfter(e, this::deleteKeysOneByOne);
            throw e;
        }
    }

    private boolean deleteKeysByShard() {
        for (int shard = 0; !written.isEmpty(); shard++) {
            List<Claim> before = written;
            boolean isNew = shard == shards.size();
            if (isNew) {
                shards.add(RecordCodec.key(before.get(0).id()));
            }
            RedisCommand lead = RedisCommand.ask(Operation.READ_IF_OPEN, shards.get(shard), "");
            // A call that is made twice finds the keys gone, so the keys are written anew for the second.
            AtomicBoolean again = new AtomicBoolean();
            List<Object> replies = calls.unlessRefused(
                    () -> {
                        if (again.getAndSet(true)) {
                            calls.eachAlone(before.stream()
                                    .map(RedisStore::claimCommand)
                                    .toList());
                        }
                        return calls.together(
                                Stream.concat(Stream.of(lead), before.stream().map(RedisStore::releaseCommand))
                                        .toList());
                    },
                    refusal -> {
                        LOG.log(
                                Level.INFO,
                                "Idem sends each key to Redis in a call of its own, because: "
                                        + RedisErrors.textOf(refusal));
                        return List.of();
                    });
            if (replies.isEmpty()) {
                return false;
            }
            written = IntStream.range(0, before.size())
                    .filter(i -> !ScriptCall.YES.equals(replies.get(i + 1)))
                    .mapToObj(before::get)
                    .toList();
            if (isNew && !ScriptCall.YES.equals(replies.get(1))) {
                return false; // The call did not reach the shard of its first key.
            }
        }
        return true;
    }

    private void deleteKeysOneByOne() {
        calls.eachAlone(written.stream().map(RedisStore::releaseCommand).toList());
    }
}
