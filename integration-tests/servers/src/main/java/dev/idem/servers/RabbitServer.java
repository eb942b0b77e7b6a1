package dev.idem.servers;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** A RabbitMQ on loopback, which ends with this JVM. */
public final class RabbitServer {
    private RabbitServer() {}

    /** Starts a RabbitMQ with these further arguments for Erlang, and returns its port. */
    public static int start(String... arguments) {
        int port = Machine.freePort();
        int names = Machine.freePort();
        Path folder = Machine.scratch("rabbit");
        Machine.write(folder.resolve("rabbitmq.conf"), "listeners.tcp.1 = " + Machine.LOOPBACK + ":" + port + "\n");
        Machine.write(folder.resolve("plugins"), "[].\n");
        // Start Erlang's port mapper here. If RabbitMQ started it, it would keep running after the tests.
        new Daemon(
                Machine.scratch("epmd"),
                List.of(Machine.program("epmd"), "-address", Machine.LOOPBACK, "-port", String.valueOf(names)),
                Map.of(),
                () -> Daemon.listens(names));
        new Daemon(
                folder,
                List.of(Machine.program("rabbitmq-server")),
                Map.of(
                        "HOME", folder.toString(),
                        "ERL_EPMD_PORT", String.valueOf(names),
                        "ERL_EPMD_ADDRESS", Machine.LOOPBACK,
                        "RABBITMQ_NODENAME", "idem@localhost",
                        "RABBITMQ_DIST_PORT", String.valueOf(Machine.freePort()),
                        "RABBITMQ_CONFIG_FILE", folder.resolve("rabbitmq.conf").toString(),
                        "RABBITMQ_ENABLED_PLUGINS_FILE",
                                folder.resolve("plugins").toString(),
                        "RABBITMQ_MNESIA_BASE", folder.resolve("data").toString(),
                        "RABBITMQ_LOG_BASE", folder.toString(),
                        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS",
                                "-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none "
                                        + String.join(" ", arguments)),
                () -> Daemon.listens(port));
        return port;
    }
}
