package dev.idem.redis;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisClusterNode;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.core.Cursor;
import org.springframework.data.redis.core.ScanOptions;

/** Walks the keys of all records, a page at a time, on every primary. */
final class KeyScan {

    private static final int PAGE = 200;
    private static final ScanOptions OPTIONS =
            ScanOptions.scanOptions().match(Steps.PATTERN).count(1000).build();

    private KeyScan() {}

    /** Stops early when the reader returns false. */
    static void run(RedisConnection connection, Predicate<List<byte[]>> reader) {
        if (!(connection instanceof RedisClusterConnection cluster)) {
            read(connection.keyCommands().scan(OPTIONS), reader);
            return;
        }
        for (RedisClusterNode node : cluster.clusterGetNodes()) {
            if (node.isMaster() && !node.isMarkedAsFail() && !read(cluster.scan(node, OPTIONS), reader)) {
                return;
            }
        }
    }

    private static boolean read(Cursor<byte[]> cursor, Predicate<List<byte[]>> reader) {
        try (cursor) {
            while (cursor.hasNext()) {
                List<byte[]> page = new ArrayList<>();
                while (page.size() < PAGE && cursor.hasNext()) {
                    page.add(cursor.next());
                }
                if (!reader.test(page)) {
                    return false;
                }
            }
            return true;
        }
    }
}
