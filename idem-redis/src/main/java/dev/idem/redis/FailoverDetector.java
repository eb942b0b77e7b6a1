package dev.idem.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.idem.redis.RedisTrial.Session;
import dev.idem.redis.internal.RecordCodec;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.redis.internal.ScriptCall;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Notices that a primary has been promoted or restarted, after which it may lack its latest writes. Redis gives it a new
 * replication id then. The first instance to see an id leaves a key for it, so each failover is noticed once, even by an instance
 * that has started since.
 */
record FailoverDetector(Session session, PartialReads reads) {

    private static final SecureRandom RANDOM = new SecureRandom();
    private static final Pattern REPLICATION_ID = Pattern.compile("master_replid:(\\w+)");

    /** When the key of an id that is still in use expires, that counts as one more failover, which does no harm. */
    private static final long REMEMBERED_MILLIS = TimeUnit.DAYS.toMillis(30);

    /** In a Cluster of 100 equal shards, so many keys miss a given shard about once in 30,000 times. */
    private static final int KEYS_TO_FIND_NODES = 1024;

    /** Where the client cannot say which node has a key, each of so many keys is asked. */
    private static final int KEYS_FOR_UNKNOWN_NODES = 32;

    /** Returns whether a primary has an id that no instance has seen before. One that fails or refuses {@code INFO} has none. */
    boolean seesNewHistory() {
        byte[] owner = RecordCodec.header(RANDOM.nextLong());
        List<RedisCommand> marks = reads.ask(questions()).stream()
                .flatMap(Optional::stream)
                .flatMap(FailoverDetector::replicationIdIn)
                .distinct()
                .map(id -> new RedisCommand(
                        Operation.CLAIM, ("idem:seen:" + id).getBytes(US_ASCII), owner, REMEMBERED_MILLIS))
                .toList();
        return !marks.isEmpty() && reads.ask(marks).contains(Optional.of(ScriptCall.YES));
    }

    /** Returns a question for each primary. Its key only leads it there. */
    private List<RedisCommand> questions() {
        if (!session.shardKeys().isEmpty()) {
            return session.shardKeys().stream().map(FailoverDetector::question).toList();
        }
        Set<Object> nodes = new HashSet<>();
        List<RedisCommand> questions = new ArrayList<>();
        for (int number = 0; number < KEYS_TO_FIND_NODES; number++) {
            RedisCommand question = question(RecordCodec.counterKey(number));
            if (session.renewals().nodeOf(question).map(nodes::add).orElse(number < KEYS_FOR_UNKNOWN_NODES)) {
                questions.add(question);
            }
        }
        return questions;
    }

    private static RedisCommand question(byte[] keyOnShard) {
        return RedisCommand.ask(Operation.INFO, keyOnShard, "replication");
    }

    private static Stream<String> replicationIdIn(Object reply) {
        return reply instanceof byte[] text
                ? REPLICATION_ID.matcher(new String(text, US_ASCII)).results().map(found -> found.group(1))
                : Stream.empty();
    }
}
