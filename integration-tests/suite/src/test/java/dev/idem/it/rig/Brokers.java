package dev.idem.it.rig;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.servers.Daemon;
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
import org.springframework.util.ClassUtils;
import org.springframework.util.function.SingletonSupplier;

/** The brokers that tests share, each in a process of its own. Each supplier gives the port. */
public final class Brokers {

    public static final Supplier<Integer> KAFKA = SingletonSupplier.of(Brokers::kafka);
    public static final Supplier<Integer> RABBIT = SingletonSupplier.of(Brokers::rabbit);

    private static final List<String> SMALL_JVM = List.of("-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC");

    private Brokers() {}

    /** The KRaft broker that spring-kafka-test brings, started by its own main class so that it binds to loopback. */
    private static int kafka() {
        int port = Machine.freePort();
        String broker = Machine.LOOPBACK + ":" + port;
        String controller = Machine.LOOPBACK + ":" + Machine.freePort();
        Path folder = Machine.scratch("kafka");
        String file = folder.resolve("server.properties").toString();
        Machine.write(
                Path.of(file),
                String.join(
                        "\n",
                        "process.roles=broker,controller",
                        "node.id=1",
                        "controller.quorum.voters=1@" + controller,
                        "controller.listener.names=CONTROLLER",
                        "listeners=PLAINTEXT://" + broker + ",CONTROLLER://" + controller,
                        "advertised.listeners=PLAINTEXT://" + broker,
                        "log.dirs=" + folder.resolve("data"),
                        "num.partitions=2",
                        "offsets.topic.replication.factor=1",
                        "offsets.topic.num.partitions=1",
                        "transaction.state.log.replication.factor=1",
                        "transaction.state.log.min.isr=1",
                        "transaction.state.log.num.partitions=1",
                        "group.initial.rebalance.delay.ms=0",
                        "log.cleaner.dedupe.buffer.size=4000000"));
        Machine.run(List.of(
                Daemon.javaProgram(),
                "-cp",
                System.getProperty("java.class.path"),
                "kafka.tools.StorageTool",
                "format",
                "-t",
                "aWRlbS10ZXN0LWNsdXN0ZQ",
                "-c",
                file));
        Daemon.java(
                port,
                List.of(Daemon.javaProgram()),
                SMALL_JVM,
                ClassUtils.resolveClassName("kafka.Kafka", null),
                List.of(file));
        return port;
    }

    private static int rabbit() {
        int port = Machine.freePort();
        int names = Machine.freePort();
        Path folder = Machine.scratch("rabbit");
        Machine.write(folder.resolve("rabbitmq.conf"), "listeners.tcp.1 = " + Machine.LOOPBACK + ":" + port + "\n");
        Machine.write(folder.resolve("plugins"), "[].\n");
        // Erlang's port mapper, which would otherwise start by itself and outlive the tests.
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
                                "-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none"),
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
        command.addAll(SMALL_JVM);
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
