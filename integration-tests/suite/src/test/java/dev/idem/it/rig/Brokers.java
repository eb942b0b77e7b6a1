package dev.idem.it.rig;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.servers.Daemon;
import dev.idem.servers.KafkaServer;
import dev.idem.servers.Machine;
import dev.idem.servers.RabbitServer;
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
    public static final Supplier<Integer> RABBIT = SingletonSupplier.of(RabbitServer::start);

    private Brokers() {}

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
