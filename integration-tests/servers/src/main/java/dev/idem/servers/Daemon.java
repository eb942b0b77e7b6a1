package dev.idem.servers;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;

/** A process that can be killed, paused and started again. It ends with this JVM at the latest. */
public final class Daemon implements AutoCloseable {

    public static final List<String> SMALL_JVM = List.of("-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC");

    private final List<String> command;
    private final Map<String, String> environment;
    private final Path log;
    private final Callable<Boolean> ready;
    private volatile Process process;

    /** Starts the process, and waits until it is ready. */
    public Daemon(Path folder, List<String> command, Map<String, String> environment, Callable<Boolean> ready) {
        this.command = command;
        this.environment = environment;
        this.log = folder.resolve("output.log");
        this.ready = ready;
        this.process = launch();
        Machine.atExit(this::kill);
        awaitReady();
    }

    /**
     * Starts a main class on this JVM's class path, and waits until it listens on the port.
     *
     * @param launcher the path of the java program, after any wrapper command such as faketime
     */
    public static Daemon java(
            int port, List<String> launcher, List<String> options, String main, List<String> arguments) {
        List<String> command = new ArrayList<>(launcher);
        command.addAll(List.of("-cp", System.getProperty("java.class.path")));
        command.addAll(options);
        command.add(main);
        command.addAll(arguments);
        return new Daemon(Machine.scratch("jvm"), command, Map.of(), () -> listens(port));
    }

    public static String javaProgram() {
        return Path.of(System.getProperty("java.home"), "bin", "java").toString();
    }

    public static boolean listens(int port) throws IOException {
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
            return socket.isConnected();
        }
    }

    /** Does what kill -9 does, to the process and to those that it started. */
    public void kill() {
        Process dying = process;
        List<ProcessHandle> children = dying.descendants().toList();
        dying.destroyForcibly().onExit().join();
        children.forEach(ProcessHandle::destroyForcibly);
    }

    /** Asks the process to stop, and waits until it has. */
    public void terminate() {
        process.destroy();
        awaitExit();
    }

    public void awaitExit() {
        Machine.until(command.get(0) + " to end", () -> !process.isAlive());
    }

    public void restart() {
        kill();
        process = launch();
        awaitReady();
    }

    /** Sends a signal by its name, such as STOP or CONT. */
    public void signal(String name) {
        Machine.run(List.of("sh", "-c", "kill -" + name + " " + process.pid()));
    }

    public long pid() {
        return process.pid();
    }

    public String output() {
        try {
            return new String(Files.readAllBytes(log), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() {
        kill();
    }

    private Process launch() {
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(requireNonNull(log.getParent()).toFile())
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()));
        builder.environment().putAll(environment);
        try {
            return builder.start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void awaitReady() {
        Machine.until(command.get(0) + " to start", () -> !process.isAlive() || ready.call());
        if (!process.isAlive()) {
            String output = output();
            throw new IllegalStateException(
                    "It ended at its start:\n" + output.substring(Math.max(0, output.length() - 6000)));
        }
    }
}
