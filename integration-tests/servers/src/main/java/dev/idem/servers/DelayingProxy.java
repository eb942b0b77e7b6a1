package dev.idem.servers;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Stands in for a network between clients and servers on this machine, by holding each reply back for {@link #DELAY}.
 * Replies overlap as they do on a wire. It is a process of its own, so that a benchmark can count its CPU time apart.
 */
public final class DelayingProxy implements AutoCloseable {

    public static final Duration DELAY = Duration.ofNanos(500_000);

    private final Map<Integer, Integer> ports = new LinkedHashMap<>();
    private final Daemon daemon;

    /** Starts one proxy in front of all these ports. */
    public DelayingProxy(List<Integer> serverPorts) {
        serverPorts.forEach(server -> ports.put(server, Machine.freePort()));
        daemon = Daemon.java(
                portFor(serverPorts.get(serverPorts.size() - 1)),
                List.of(Daemon.javaProgram()),
                // A small young generation keeps each pause short.
                Stream.concat(Daemon.SMALL_JVM.stream(), Stream.of("-Xmn16m")).toList(),
                DelayingRelay.class.getName(),
                serverPorts.stream()
                        .map(server -> portFor(server) + ":" + server)
                        .toList());
    }

    /** Returns the port through which clients reach the server on the given port. */
    public int portFor(int serverPort) {
        return requireNonNull(ports.get(serverPort));
    }

    public long pid() {
        return daemon.pid();
    }

    @Override
    public void close() {
        daemon.close();
    }
}
