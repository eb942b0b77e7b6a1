package dev.idem.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.bench.app.Business;
import dev.idem.servers.Machine;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.regex.Pattern;
import org.springframework.core.io.ClassPathResource;

/** Times requests with wrk. Its own CPU time is not reported. */
record Wrk(Meter meter, int port) {

    /** As many as {@code load.lua} repeats. */
    private static final int REPEATED_KEYS = 64;

    private static final Path SCRIPT = script();

    Sweep.Load fresh(String path, int bodyBytes) {
        return (connections, length) -> run(path, true, bodyBytes, connections, length);
    }

    Sweep.Load repeated(String path, int bodyBytes) {
        return (connections, length) -> run(path, false, bodyBytes, connections, length);
    }

    private Turn run(String path, boolean freshKeys, int bodyBytes, int connections, Duration length) throws Exception {
        List<String> command = List.of(
                Machine.program("wrk"),
                "-t1",
                "-c" + connections,
                "-d" + Math.max(1, length.toSeconds()) + "s",
                "--timeout",
                "10s",
                "-s",
                SCRIPT.toString(),
                "http://" + Machine.LOOPBACK + ":" + port + path,
                "--",
                UUID.randomUUID().toString(),
                String.valueOf(freshKeys),
                String.valueOf(bodyBytes));
        Business.RUNS.reset();
        StringBuilder output = new StringBuilder();
        Turn turn = meter.measure(() -> {
            output.append(Machine.run(command));
            return new Meter.Done(figure(output, "answered"), figure(output, "micros") / 1e6);
        });
        // The requests that were under way when wrk left must end before the store is checked and emptied.
        Machine.sleep(bodyBytes > 100_000 ? 400 : 150);
        meter.awaitIdle();
        long runs = Business.RUNS.sum();
        if (figure(output, "errors") > 0 || (freshKeys ? runs < figure(output, "answered") : runs > REPEATED_KEYS)) {
            throw new IllegalStateException(path + " ran its work " + runs + " times:\n" + output);
        }
        return turn.withLatencies((double) figure(output, "p50"), (double) figure(output, "p99"));
    }

    private static long figure(CharSequence output, String name) {
        return Long.parseLong(Pattern.compile(name + "=(\\d+)")
                .matcher(output)
                .results()
                .findFirst()
                .orElseThrow()
                .group(1));
    }

    private static Path script() {
        try {
            Path file = Machine.scratch("wrk").resolve("load.lua");
            Machine.write(file, new ClassPathResource("load.lua").getContentAsString(UTF_8));
            return file;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
