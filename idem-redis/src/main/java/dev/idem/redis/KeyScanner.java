package dev.idem.redis;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.idem.redis.internal.RecordCodec;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.redis.internal.ScriptCall;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import org.springframework.dao.DataAccessException;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.Cursor;
import org.springframework.data.redis.core.ScanOptions;

/**
 * Gives a reader the keys of all records, a page at a time. A page may be empty, and a key may come twice. Where the trial
 * has told the shards apart, each is scanned from inside the script, since a proxy may have no {@code SCAN} of its own.
 */
record KeyScanner(RedisConnectionFactory factory, RedisExecutor executor, Consumer<List<byte[]>> reader) {
    private static final int KEYS_PER_PAGE = 200;
    private static final String START = "0";

    void scan() {
        List<byte[]> shardKeys = executor.session(executor.newDeadline()).shardKeys();
        if (shardKeys.isEmpty() || !scanByScript(shardKeys)) {
            scanByCommand();
        }
    }

    /** Returns false if the script may not scan. */
    private boolean scanByScript(List<byte[]> shardKeys) {
        for (byte[] shard : shardKeys) {
            String cursor = START;
            do {
                RedisCommand scan = RedisCommand.ask(Operation.SCAN, shard, cursor + " " + RecordCodec.KEY_PATTERN);
                byte[] reply = (byte[])
                        executor.execute(List.of(scan), executor.newDeadline()).get(0);
                if (ScriptCall.isError(reply)) {
                    return false;
                }
                cursor = new String(reply, ISO_8859_1).split(" ", 2)[0];
                readPages(RecordCodec.splitKeys(reply, cursor.length() + 1).iterator());
            } while (!cursor.equals(START));
        }
        return true;
    }

    private void scanByCommand() {
        ScanOptions options = ScanOptions.scanOptions()
                .match(RecordCodec.KEY_PATTERN)
                .count(1000)
                .build();
        try (RedisConnection connection = factory.getConnection()) {
            if (!(connection instanceof RedisClusterConnection cluster)) {
                readAndClose(connection.keyCommands().scan(options));
                return;
            }
            ClusterNodes.primaries(cluster).forEach(node -> readAndClose(cluster.scan(node, options)));
        } catch (DataAccessException e) {
            throw RedisExecutor.unavailable(e);
        }
    }

    private void readAndClose(Cursor<byte[]> cursor) {
        try (cursor) {
            readPages(cursor);
        }
    }

    private void readPages(Iterator<byte[]> keys) {
        do {
            List<byte[]> page = new ArrayList<>();
            while (page.size() < KEYS_PER_PAGE && keys.hasNext()) {
                page.add(keys.next());
            }
            reader.accept(page);
        } while (keys.hasNext());
    }
}
