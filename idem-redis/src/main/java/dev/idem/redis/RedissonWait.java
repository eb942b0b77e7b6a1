package dev.idem.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.redisson.api.BatchOptions;
import org.redisson.api.BatchResult;
import org.redisson.api.RBatch;
import org.redisson.api.RScript;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.ByteArrayCodec;

/** WAIT through Redisson, whose Spring connection cannot send it. */
final class RedissonWait {

    // Redisson 4 renamed MULTI to LIST.
    private static final RScript.ReturnType LIST = Stream.of(RScript.ReturnType.values())
            .filter(type -> type.name().equals("LIST") || type.name().equals("MULTI"))
            .findAny()
            .orElseThrow();

    private RedissonWait() {}

    @SuppressWarnings({"unchecked", "FutureReturnValueIgnored"}) // The batch's result holds the script's.
    static List<Object> run(Object client, Script script, long waitMillis) {
        RBatch batch =
                ((RedissonClient) client).createBatch(BatchOptions.defaults().sync(1, Duration.ofMillis(waitMillis)));
        List<Object> keys = Stream.of(script.keys())
                .<Object>map(key -> new String(key, US_ASCII))
                .toList();
        batch.getScript(ByteArrayCodec.INSTANCE)
                .evalAsync((String) keys.get(0), RScript.Mode.READ_WRITE, Script.TEXT, LIST, keys, (Object[])
                        script.steps());
        BatchResult<?> result = batch.execute();
        return Client.requireReplica((List<Object>) result.getResponses().get(0), result.getSyncedSlaves());
    }
}
