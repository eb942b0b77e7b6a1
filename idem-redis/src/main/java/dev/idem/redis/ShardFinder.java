package dev.idem.redis;

import dev.idem.IdemException;
import dev.idem.redis.internal.RecordCodec;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.redis.internal.RedisErrors;
import dev.idem.store.Claim;
import dev.idem.store.StoreTrial;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * Finds the servers behind one address. A proxy may send a script to the shard of its first key without checking the
 * other keys, so the absence of an error does not prove that a batch is safe.
 *
 * <p>The finder writes random keys one by one, which puts each on its own shard. It then reads them in one call. The
 * keys that this call finds share a shard with its first key and are deleted, and the rest go into the next call.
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
            calls.eachAlone(written.stream().map(ClaimCommands::claim).toList());
        } catch (IdemException.StoreUnavailable e) {
            StoreTrial.cleanUpAfter(e, this::deleteKeysOneByOne);
            throw e;
        }
    }

    private boolean deleteKeysByShard() {
        for (int shard = 0; !written.isEmpty(); shard++) {
            boolean isNew = shard == shards.size();
            if (isNew) {
                shards.add(RecordCodec.key(written.get(0).id()));
            }
            List<Object> replies = readOnShardOf(shards.get(shard));
            if (replies.isEmpty() || (isNew && !RecordCodec.isUnderLease(replies.get(0)))) {
                return false; // The call was refused, or did not reach the shard of its first key.
            }
            List<RedisCommand> releases = new ArrayList<>();
            List<Claim> elsewhere = new ArrayList<>();
            for (int i = 0; i < written.size(); i++) {
                if (RecordCodec.isUnderLease(replies.get(i))) {
                    releases.add(ClaimCommands.release(written.get(i)));
                } else {
                    elsewhere.add(written.get(i));
                }
            }
            if (!releases.isEmpty()) {
                calls.together(releases);
            }
            written = elsewhere;
        }
        return true;
    }

    /** Returns a reply for each written key, or none if the call is refused. It changes nothing, so it may be made twice. */
    private List<Object> readOnShardOf(byte[] lead) {
        List<RedisCommand> reads = Stream.concat(
                        Stream.of(lead), written.stream().map(claim -> RecordCodec.key(claim.id())))
                .map(key -> RedisCommand.on(Operation.READ_IF_OPEN, key))
                .toList();
        return calls.unlessRefused(() -> calls.together(reads).subList(1, reads.size()), refusal -> {
            LOG.log(
                    Level.INFO,
                    "Idem sends each key to Redis in a call of its own, because: " + RedisErrors.textOf(refusal));
            return List.of();
        });
    }

    private void deleteKeysOneByOne() {
        calls.eachAlone(written.stream().map(ClaimCommands::release).toList());
    }
}
