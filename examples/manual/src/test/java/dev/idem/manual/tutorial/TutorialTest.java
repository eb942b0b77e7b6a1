package dev.idem.manual.tutorial;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.manual.Page;
import dev.idem.manual.Walkthrough;
import dev.idem.servers.Daemon;
import dev.idem.servers.Machine;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.boot.SpringBootVersion;

/** Follows docs/tutorial.md, with that page's own properties, schema and commands. */
class TutorialTest {

    private static final String PAGE = "tutorial.md";
    private static final Path UNGUARDED = Path.of("src/test/resources/tutorial/OrderController.java");
    private static final Path GUARDED = Path.of("src/main/java/dev/idem/manual/tutorial/OrderController.java");

    /** What this module has for other examples, and the tutorial's pom.xml does not. */
    private static final Pattern NOT_IN_THE_TUTORIAL = Pattern.compile(
            "actuator|activemq|amqp|artemis|graphql|jms|kafka|messaging|netty|reactor|rocketmq|scala|test|thymeleaf|validat|webflux");

    private static final String CLASS_PATH = Stream.of(
                    System.getProperty("java.class.path").split(File.pathSeparator, -1))
            .filter(entry ->
                    !NOT_IN_THE_TUTORIAL.matcher(new File(entry).getName()).find())
            .collect(joining(File.pathSeparator));

    @Test
    @Timeout(value = 300, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
    void theAnnotationStopsTheDoubleOrderAndARetryAfterAKillMakesOneOrder() throws IOException {
        try (Walkthrough reader = new Walkthrough(Page.named(PAGE), Machine.freePort())) {
            Files.writeString(
                    reader.folder.resolve("application.properties"),
                    Page.named(PAGE).code("properties"));
            Files.writeString(
                    reader.folder.resolve("schema.sql"), Page.named(PAGE).code("sql"));

            try (Daemon shop = start(reader, compileTheUnguardedController() + File.pathSeparator + CLASS_PATH)) {
                reader.follow("3. See the double order");
                shop.terminate();
            }
            try (Daemon shop = start(reader, CLASS_PATH)) {
                reader.follow("4. Guard the method");

                reader.follow("Start a slow order");
                String logged = Page.named(PAGE).code("log").strip();
                Machine.until(logged, () -> shop.output().contains(logged));
                reader.follow("Kill the process");
                shop.awaitExit();

                shop.restart();
                reader.follow("Retry the order");
            }
        }
    }

    @Test
    void theReaderAddsOnlyTheAnnotationAndItsImport() throws IOException {
        assertThat(Files.readAllLines(GUARDED).stream().filter(line -> !line.contains("Idempotent")))
                .containsExactlyElementsOf(Files.readAllLines(UNGUARDED));
    }

    @Test
    void thePomNamesTheVersionOfBootThatIsTested() throws IOException {
        assertThat(Page.named(PAGE).code("xml")).contains("<version>" + SpringBootVersion.getVersion() + "</version>");
    }

    private static Path compileTheUnguardedController() {
        Path classes = Machine.scratch("unguarded");
        String[] arguments = {
            "-proc:none", "-parameters", "-cp", CLASS_PATH, "-d", classes.toString(), UNGUARDED.toString()
        };
        assertThat(ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments))
                .isZero();
        return classes;
    }

    private static Daemon start(Walkthrough reader, String classPath) {
        List<String> command = new ArrayList<>(List.of(Daemon.javaProgram()));
        command.addAll(Daemon.SMALL_JVM);
        command.addAll(List.of("-cp", reader.folder + File.pathSeparator + classPath));
        command.addAll(List.of(ShopApplication.class.getName(), "--server.port=" + reader.port));
        return new Daemon(reader.folder, command, Map.of(), () -> Daemon.listens(reader.port));
    }
}
