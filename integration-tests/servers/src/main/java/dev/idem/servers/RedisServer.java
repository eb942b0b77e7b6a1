package dev.idem.servers;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** One redis-server. The system property {@code redis.program} gives the path of another program, such as Valkey. */
public final class RedisServer implements AutoCloseable {

    private final int port = Machine.freePort();
    private final Daemon daemon;

    /** Starts a server with these lines added to its redis.conf. By default it saves nothing to disk. */
    public RedisServer(String... configuration) {
        this(List.of(), configuration);
    }

    private RedisServer(List<String> flags, String... configuration) {
        Path folder = Machine.scratch("redis");
        Path file = folder.resolve("redis.conf");
        Machine.write(
                file,
                "bind " + Machine.LOOPBACK + "\nport " + port + "\ndir " + folder
                        + "\nsave \"\"\nrepl-diskless-sync-delay 0\n" + String.join("\n", configuration) + "\n");
        String program = System.getProperty("redis.program", Machine.program("redis-server"));
        List<String> command = new ArrayList<>(List.of(program, file.toString()));
        command.addAll(flags);
        daemon = new Daemon(folder, command, Map.of(), () -> cli("PING").equals("PONG"));
    }

    /** Starts a sentinel that watches the primary as "main", with a quorum of one, so it can fail over alone. */
    public static RedisServer sentinelFor(RedisServer primary) {
        return new RedisServer(
                List.of("--sentinel"),
                "sentinel monitor main " + Machine.LOOPBACK + " " + primary.port + " 1",
                "sentinel down-after-milliseconds main 1000",
                "sentinel failover-timeout main 3000");
    }

    /** Starts a cluster of three primaries, each with the given number of replicas. The primaries come first. */
    public static List<RedisServer> cluster(int replicas) {
        List<RedisServer> nodes = Stream.generate(RedisServer::clusterNode)
                .limit(3L * (1 + replicas))
                .toList();
        List<String> create = new ArrayList<>(List.of(Machine.program("redis-cli"), "--cluster", "create"));
        nodes.forEach(node -> create.add(node.address()));
        create.addAll(List.of("--cluster-replicas", String.valueOf(replicas), "--cluster-yes"));
        Machine.run(create);
        nodes.forEach(RedisServer::awaitCluster);
        if (replicas > 0) {
            nodes.subList(0, 3).forEach(RedisServer::awaitReplica);
        }
        return nodes;
    }

    /** Starts a cluster of one node. To a plain client it is like a sharded service that checks the keys' slots. */
    public static RedisServer clusterOfOne() {
        RedisServer node = clusterNode();
        node.cli("CLUSTER", "ADDSLOTSRANGE", "0", "16383");
        node.awaitCluster();
        return node;
    }

    /** Starts a primary with no slots, and waits until all nodes of the cluster know it. */
    public static RedisServer emptyNodeOf(List<RedisServer> cluster) {
        RedisServer empty = clusterNode();
        Machine.run(List.of(
                Machine.program("redis-cli"),
                "--cluster",
                "add-node",
                empty.address(),
                cluster.get(0).address()));
        String id = empty.cli("CLUSTER", "MYID");
        cluster.forEach(node ->
                Machine.until("the new node", () -> node.cli("CLUSTER", "NODES").contains(id)));
        empty.awaitCluster();
        return empty;
    }

    private static RedisServer clusterNode() {
        return new RedisServer(
                "cluster-enabled yes", "cluster-port " + Machine.freePort(), "cluster-node-timeout 2000");
    }

    private void awaitCluster() {
        Machine.until("the cluster", () -> cli("CLUSTER", "INFO").contains("cluster_state:ok"));
    }

    /** Starts a replica that reaches this server at the given port, and waits until it has caught up. */
    public RedisServer replicaThrough(int primaryPort) {
        RedisServer replica = new RedisServer("replicaof " + Machine.LOOPBACK + " " + primaryPort);
        awaitReplica();
        return replica;
    }

    public void awaitReplica() {
        Machine.until("a replica", () -> cli("WAIT", "1", "100").equals("1"));
        // Redis streams writes only after the replica's first acknowledgement, which it sends on a one-second timer.
        Machine.sleep(1100);
    }

    public int port() {
        return port;
    }

    public String address() {
        return Machine.LOOPBACK + ":" + port;
    }

    public Daemon daemon() {
        return daemon;
    }

    /** Returns the keys of Idem's records, and not those of its index or its counters. */
    public List<String> recordKeys() {
        return cli("KEYS", "idem:" + "?".repeat(22)).lines().toList();
    }

    /** Returns how often the command has run, also inside scripts, since the last {@code CONFIG RESETSTAT}. */
    public long calls(String command) {
        Matcher line = Pattern.compile("cmdstat_" + command + ":calls=(\\d+)").matcher(cli("INFO", "commandstats"));
        return line.find() ? Long.parseLong(line.group(1)) : 0;
    }

    public String cli(String... command) {
        return Machine.run(Stream.concat(
                                Stream.of(
                                        Machine.program("redis-cli"),
                                        "-h",
                                        Machine.LOOPBACK,
                                        "-p",
                                        String.valueOf(port)),
                                Stream.of(command))
                        .toList())
                .strip();
    }

    @Override
    public void close() {
        daemon.close();
    }
}
