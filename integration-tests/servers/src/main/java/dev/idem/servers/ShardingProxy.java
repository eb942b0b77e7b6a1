package dev.idem.servers;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * One nutcracker (twemproxy), which spreads keys over Redis servers. It sends a script to the server of its first key
 * and does not check the other keys. It closes a connection that sends INFO, SCAN, WAIT, HELLO or CLIENT.
 */
public final class ShardingProxy implements AutoCloseable {
    private final int port = Machine.freePort();
    private final Daemon daemon;

    /** Starts a proxy that gives each server a share of the keys in proportion to its weight. */
    public ShardingProxy(Map<RedisServer, Integer> weights) {
        Path folder = Machine.scratch("nutcracker");
        Path file = folder.resolve("nutcracker.yml");
        String servers = weights.entrySet().stream()
                .map(shard -> "   - " + shard.getKey().address() + ":" + shard.getValue() + "\n")
                .collect(Collectors.joining());
        Machine.write(
                file,
                "shards:\n  listen: " + Machine.LOOPBACK + ":" + port
                        + "\n  redis: true\n  hash: murmur\n  distribution: modula\n  servers:\n" + servers);
        List<String> command = List.of(
                Machine.program("nutcracker"),
                "--conf-file=" + file,
                "--stats-addr=" + Machine.LOOPBACK,
                "--stats-port=" + Machine.freePort());
        daemon = new Daemon(folder, command, Map.of(), () -> Daemon.listens(port));
    }

    public int port() {
        return port;
    }

    @Override
    public void close() {
        daemon.close();
    }
}
