package dev.idem.shop.crash;

import dev.idem.shop.crash.Event.Kind;
import dev.idem.shop.crash.Event.Lane;
import dev.idem.shop.crash.PaymentServer.Role;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.stereotype.Component;
import org.springframework.util.ClassUtils;
import org.springframework.util.FileSystemUtils;

/**
 * Starts a payment server, kills it between the steps of its payments, starts another, and records what both report.
 *
 * <p>One run goes on at a time, on the thread of {@code runner}. Request threads only start a run and read its timeline. The
 * fields that change are guarded by this object's monitor.
 */
@Component
class CrashScene implements DisposableBean {
    private static final Logger log = LoggerFactory.getLogger(CrashScene.class);
    private static final Duration LONGEST_SERVER_LIFE = Duration.ofMinutes(1);
    private static final String JAR_LAUNCHER = "org.springframework.boot.loader.launch.PropertiesLauncher";

    enum State {
        NOT_STARTED,
        RUNNING,
        FINISHED,
        FAILED
    }

    /** An event, with the time since its run began. */
    record Entry(long millis, Lane lane, Kind kind, String text) {}

    record Timeline(State state, List<Entry> entries) {}

    private final ExecutorService runner = Executors.newSingleThreadExecutor();
    private final List<Entry> entries = new ArrayList<>();
    private State state = State.NOT_STARTED;
    private long startNanos;
    private @Nullable Process server;

    /** Starts a run, unless one is going on. */
    synchronized Timeline start() {
        if (state != State.RUNNING) {
            runner.execute(this::run);
            state = State.RUNNING;
            startNanos = System.nanoTime();
            entries.clear();
        }
        return timeline();
    }

    synchronized Timeline timeline() {
        return new Timeline(state, List.copyOf(entries));
    }

    @Override
    public void destroy() throws InterruptedException {
        synchronized (this) {
            runner.shutdown();
            if (server != null) {
                server.destroyForcibly();
            }
        }
        runner.awaitTermination(10, TimeUnit.SECONDS);
    }

    private void run() {
        State result = State.FAILED;
        try {
            Path folder = Files.createTempDirectory("shop-crash");
            try {
                play(folder);
            } finally {
                FileSystemUtils.deleteRecursively(folder);
            }
            result = State.FINISHED;
        } catch (IOException | RuntimeException e) {
            log.warn("The crash scene did not finish", e);
        } finally {
            synchronized (this) {
                state = result;
            }
        }
    }

    private void play(Path folder) throws IOException {
        Process first = launch(Role.FIRST, folder);
        add(new Event(Lane.BOTH, Kind.INFO, "A payment server starts, as process " + first.pid() + "."));
        if (!follow(first)) {
            throw new IOException("The first payment server ended before the kill point");
        }
        add(new Event(
                Lane.BOTH,
                Kind.BAD,
                "Process " + first.pid() + " is killed before step 3 (exit code " + first.exitValue() + ")."));

        Process second = launch(Role.SECOND, folder);
        add(new Event(
                Lane.BOTH, Kind.INFO, "A new server starts on the same database, as process " + second.pid() + "."));
        follow(second);
        if (second.exitValue() != 0) {
            throw new IOException("The second payment server ended with exit code " + second.exitValue());
        }
    }

    /**
     * Records the server's events until it ends or reaches the kill point, and returns true in the second case. Either way, the
     * process is dead afterwards.
     */
    private boolean follow(Process process) throws IOException {
        try (BufferedReader output = process.inputReader()) {
            for (String line = output.readLine(); line != null; line = output.readLine()) {
                if (line.equals(PaymentServer.AT_KILL_POINT)) {
                    return true;
                }
                String text = line;
                Event.parse(text).ifPresentOrElse(this::add, () -> log.warn("Payment server: {}", text));
            }
            process.onExit().join();
            return false;
        } finally {
            // This is kill -9: no shutdown hook or finally block of the server runs.
            process.destroyForcibly().onExit().join();
        }
    }

    private synchronized Process launch(Role role, Path folder) throws IOException {
        if (runner.isShutdown()) {
            throw new IOException("The shop is stopping");
        }
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx128m",
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-cp",
                System.getProperty("java.class.path")));
        if (ClassUtils.isPresent(JAR_LAUNCHER, ClassLoader.getSystemClassLoader())) {
            // In the packaged shop, only Boot's launcher can reach the classes inside the jar.
            command.addAll(List.of("-Dloader.main=" + PaymentServer.class.getName(), JAR_LAUNCHER));
        } else {
            command.add(PaymentServer.class.getName());
        }
        command.addAll(List.of(role.name(), folder.toString()));

        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        server = process;
        CompletableFuture.delayedExecutor(LONGEST_SERVER_LIFE.toSeconds(), TimeUnit.SECONDS)
                .execute(process::destroyForcibly);
        return process;
    }

    private synchronized void add(Event event) {
        long millis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startNanos);
        entries.add(new Entry(millis, event.lane(), event.kind(), event.text()));
    }
}
