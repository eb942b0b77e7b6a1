package dev.idem.manual.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.rocketmq.RocketServer;
import dev.idem.servers.Daemon;
import dev.idem.servers.Machine;
import io.micrometer.core.instrument.MeterRegistry;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Import;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.core.JdbcTemplate;

@Tag("soak")
class BonusListenerTest {

    @EnableAutoConfiguration
    @Import(BonusListener.class)
    static class Application {}

    @Test
    void anOrderThatIsPublishedTwiceEarnsOneBonus() throws Exception {
        int port = Machine.freePort();
        System.setProperty(
                "rocketmq.log.root", Machine.scratch("rocketmq-client").toString());
        Daemon broker = startRocketMq(port);
        try (broker;
                ConfigurableApplicationContext application = new SpringApplicationBuilder(Application.class)
                        .web(WebApplicationType.NONE)
                        .run(
                                "--spring.sql.init.schema-locations=classpath:messaging/schema.sql",
                                "--rocketmq.name-server=" + Machine.LOOPBACK + ":" + port,
                                "--rocketmq.producer.group=shop")) {
            for (int i = 0; i < 2; i++) {
                application.getBean(RocketMQTemplate.class).syncSend("paid-orders", new PaidOrder("A1", 30), 20_000);
            }
            // RocketMQ handles messages in parallel, so only the count of skipped repeats shows that both have come.
            Machine.until("the repeat", () -> repeatsSkipped(application.getBean(MeterRegistry.class)) > 0);

            assertThat(application.getBean(JdbcTemplate.class).queryForList("SELECT points FROM bonus", Long.class))
                    .containsExactly(30L);
        }
    }

    private static double repeatsSkipped(MeterRegistry meters) {
        return Stream.of("replayed", "duplicate")
                .flatMap(outcome -> meters.find("idem.calls").tag("outcome", outcome).meters().stream())
                .mapToDouble(meter -> meter.measure().iterator().next().getValue())
                .sum();
    }

    /** Starts a broker and its name server, which listens on the port. They have a class path of their own. */
    private static Daemon startRocketMq(int port) throws Exception {
        Path folder = Machine.scratch("rocketmq");
        Path main = Path.of(RocketServer.class
                .getProtectionDomain()
                .getCodeSource()
                .getLocation()
                .toURI());
        // The broker also listens two ports below its own.
        int brokerPort = Stream.generate(Machine::freePort).limit(3).toList().get(2);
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
                RocketServer.class.getName(),
                String.valueOf(port),
                String.valueOf(brokerPort),
                "paid-orders"));
        return new Daemon(
                folder,
                command,
                Map.of(),
                () -> Files.readString(folder.resolve("output.log")).contains("RocketServer is up"));
    }
}
