package dev.idem.manual;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.servers.Machine;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;

/** Types the commands of a page into a shell, as a reader would, and compares what they print with the page. */
public final class Walkthrough implements AutoCloseable {

    /** A block of commands, and the block of their output if that comes next. */
    private static final Pattern STEP = Pattern.compile("```sh\n([^`]*)```\n(?:[^`]*```text\n([^`]*)```)?");

    private static final String DONE = "-- done --";

    private record Step(String commands, String output) {

        boolean startsAProgram() {
            return commands.matches("(?s)(mvn|java) .*");
        }
    }

    public final Path folder = Machine.scratch("walkthrough");
    public final int port;

    private final String page;
    private final Process shell;
    private final PrintStream keyboard;
    private final BufferedReader screen;

    /** The port is the one on which the test's application listens, in place of the page's 8080. */
    public Walkthrough(Page page, int port) {
        this.page = page.text();
        this.port = port;
        ProcessBuilder builder =
                new ProcessBuilder("bash").directory(folder.toFile()).redirectErrorStream(true);
        builder.environment().put("no_proxy", Machine.LOOPBACK);
        try {
            shell = builder.start();
        } catch (IOException noShell) {
            throw new UncheckedIOException(noShell);
        }
        keyboard = new PrintStream(shell.getOutputStream(), true, UTF_8);
        screen = shell.inputReader(UTF_8);
    }

    /** Runs the commands under a heading, except those that build and start the application. */
    public void follow(String heading) {
        int start = page.indexOf("# " + heading + "\n");
        List<Step> steps = stepsIn(page.substring(start, page.indexOf("\n##", start)));
        assertThat(steps).as("Commands under %s", heading).isNotEmpty();
        steps.forEach(this::check);
    }

    /** Runs the first block of commands that contains the text. */
    public void type(String text) {
        check(stepsIn(page).stream()
                .filter(step -> step.commands().contains(text))
                .findFirst()
                .orElseThrow());
    }

    /** Repeats a block of commands that only read, until it prints what the page shows. */
    public void typeUntilItMatches(String text) {
        await().atMost(Duration.ofSeconds(60)).untilAsserted(() -> type(text));
    }

    private static List<Step> stepsIn(String text) {
        return STEP.matcher(text)
                .results()
                .map(match -> new Step(match.group(1), Objects.requireNonNullElse(match.group(2), "")))
                .filter(step -> !step.startsAProgram())
                .toList();
    }

    private void check(Step step) {
        assertThat(run(step.commands()))
                .as(step.commands())
                .isEqualTo(step.output().strip());
    }

    private String run(String commands) {
        keyboard.println(commands.replace("localhost:8080", Machine.LOOPBACK + ":" + port));
        keyboard.println("echo; echo '" + DONE + "'");
        return screen.lines()
                .takeWhile(line -> !line.equals(DONE))
                .filter(line -> !line.startsWith("Date: "))
                .map(line -> line.stripTrailing().replace(Machine.LOOPBACK + ":" + port, "localhost:8080"))
                .collect(joining("\n"))
                .strip();
    }

    @Override
    public void close() {
        shell.descendants().forEach(ProcessHandle::destroy);
        shell.destroy();
    }
}
