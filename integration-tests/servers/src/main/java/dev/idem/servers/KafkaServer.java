package dev.idem.servers;

import java.nio.file.Path;
import java.util.List;

/** The KRaft broker that spring-kafka-test brings, started by its own main class so that it binds to loopback. */
public final class KafkaServer {
    private KafkaServer() {}

    /** Returns the port. The broker ends with this JVM. */
    public static int start() {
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
                "-XX:TieredStopAtLevel=1",
                "-cp",
                System.getProperty("java.class.path"),
                "kafka.tools.StorageTool",
                "format",
                "-t",
                "aWRlbS10ZXN0LWNsdXN0ZQ",
                "-c",
                file));
        Daemon.java(port, List.of(Daemon.javaProgram()), Daemon.SMALL_JVM, "kafka.Kafka", List.of(file));
        return port;
    }
}
