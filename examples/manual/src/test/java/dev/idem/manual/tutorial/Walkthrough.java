package dev.idem.manual.tutorial;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.SoftAssertions.assertSoftly;

import dev.idem.manual.Page;
import dev.idem.servers.Machine;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/** Types the commands of a page into a shell, as a reader would, and compares what they print with the page. */
public final class Walkthrough implements AutoCloseable {

    /** A block of commands, and the block of their output if that comes next. */
    private static final Pattern COMMANDS = Pattern.compile("```sh\n([^`]*)```\n(?:[^`]*```text\n([^`]*)```)?");

    private static final String DONE = "-- done --";

    public final Path folder = Machine.scratch("walkthrough");
    public final int port = Machine.freePort();

    private final String page;
    private final Process shell;
    private final PrintStream keyboard;
    private final BufferedReader screen;

    public Walkthrough(String name) throws IOException {
        page = Page.named(name).text();
        ProcessBuilder builder =
                new ProcessBuilder("sh").directory(folder.toFile()).redirectErrorStream(true);
        builder.environment().put("no_proxy", Machine.LOOPBACK);
        shell = builder.start();
        keyboard = new PrintStream(shell.getOutputStream(), true, UTF_8);
        screen = shell.inputReader(UTF_8);
    }

    /** Runs the commands under a heading, except those that build and start the application. */
    public void follow(String heading) {
        int start = page.indexOf("# " + heading + "\n");
        int end = page.indexOf("\n##", start);
        List<MatchResult> steps = COMMANDS.matcher(page.substring(start, end))
                .results()
                .filter(step -> !step.group(1).matches("(?s)(mvn|java) .*"))
                .toList();
        assertSoftly(softly -> {
            softly.assertThat(steps).as("Commands under %s", heading).isNotEmpty();
            for (MatchResult step : steps) {
                softly.assertThat(run(step.group(1)))
                        .as(step.group(1))
                        .isEqualTo(step.group(2) == null ? "" : step.group(2).strip());
            }
        });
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
