package dev.idem.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.servers.Machine;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.regex.Pattern;
import org.springframework.core.io.ClassPathResource;

/** Times requests with wrk, on 64 connections, or 8 for bodies so large that more would only queue for the cores. */
final class Wrk {

    private static final int CONNECTIONS = 64;
    private static final Path SCRIPT = script();

    private Wrk() {}

    static Comparison.Contender on(int port, String path, boolean freshKeys, int bodyBytes) {
        return seconds -> {
            Business.RUNS.reset();
            String output = Machine.run(List.of(
                    Machine.program("wrk"),
                    "-t1",
                    "-c" + (bodyBytes > 100_000 ? 8 : CONNECTIONS),
                    "-d" + seconds + "s",
                    "--timeout",
                    "10s",
                    "-s",
                    SCRIPT.toString(),
                    "http://" + Machine.LOOPBACK + ":" + port + path,
                    "--",
                    UUID.randomUUID().toString(),
                    String.valueOf(freshKeys),
                    String.valueOf(bodyBytes)));
            // The requests that were under way when wrk left must end before the store is emptied.
            Machine.sleep(bodyBytes > 100_000 ? 400 : 150);
            long runs = Business.RUNS.sum();
            double answered = number(output, "(\\d+) requests in");
            if (output.contains("Non-2xx")
                    || output.contains("Socket errors")
                    || (freshKeys ? runs < answered : runs > CONNECTIONS)) {
                throw new IllegalStateException(path + " ran its work " + runs + " times:\n" + output);
            }
            return number(output, "Requests/sec:\\s+([\\d.]+)");
        };
    }

    private static double number(String output, String pattern) {
        return Double.parseDouble(Pattern.compile(pattern)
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
