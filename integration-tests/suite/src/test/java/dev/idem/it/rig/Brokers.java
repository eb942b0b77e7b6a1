package dev.idem.it.rig;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.servers.Daemon;
import dev.idem.servers.KafkaServer;
import dev.idem.servers.Machine;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.springframework.core.io.ClassPathResource;
import org.springframework.util.function.SingletonSupplier;

/** The brokers that tests share, each in a process of its own. A supplier starts its broker on first use and returns the port. */
public final class Brokers {

    public static final Supplier<Integer> KAFKA = SingletonSupplier.of(KafkaServer::start);
    public static final Supplier<Integer> RABBIT = SingletonSupplier.of(Brokers::rabbit);

    private Brokers() {}

    /** Starts a RabbitMQ with these further arguments for Erlang, and returns its port. */
    public static int rabbit(String... arguments) {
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

    /** Starts a RocketMQ whose name server is on the port. */
    public static Daemon rocketMq(int port, String... topics) throws IOException {
        Path folder = Machine.scratch("rocketmq");
        String main = new File(URI.create(dev.idem.rocketmq.RocketServer.class
                        .getProtectionDomain()
                        .getCodeSource()
                        .getLocation()
                        .toString()))
                .getPath();
        // The broker also listens two ports below its own.
        int broker = Stream.generate(Machine::freePort)
                .limit(3)
                .reduce((first, last) -> last)
                .orElseThrow();
        List<String> command = new ArrayList<>(List.of(
                Daemon.javaProgram(),
                "-Duser.home=" + folder,
                "--add-opens=java.base/java.nio=ALL-UNNAMED",
                "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
                "--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED"));
        command.addAll(Daemon.SMALL_JVM);
        command.addAll(List.of(
                "-cp",
                main + ":" + new ClassPathResource("rocketmq.classpath").getContentAsString(UTF_8),
                "dev.idem.rocketmq.RocketServer",
                String.valueOf(port),
                String.valueOf(broker)));
        command.addAll(List.of(topics));
        return new Daemon(
                folder,
                command,
                Map.of(),
                () -> Files.readString(folder.resolve("output.log")).contains("RocketServer is up"));
    }
}
