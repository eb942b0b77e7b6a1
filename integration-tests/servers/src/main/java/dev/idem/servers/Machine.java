package dev.idem.servers;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** What tests need from the local machine: free ports, temporary folders, installed programs and waiting. */
public final class Machine {

    public static final String LOOPBACK = "127.0.0.1";

    private static final Deque<Runnable> AT_EXIT = new ConcurrentLinkedDeque<>();
    private static final AtomicInteger NEXT_PORT =
            new AtomicInteger(ThreadLocalRandom.current().nextInt(8_000));

    static {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> AT_EXIT.forEach(Runnable::run)));
    }

    private Machine() {}

    /** Registers a clean-up for JVM exit. They run in reverse order, so a server stops before its folder is deleted. */
    static void atExit(Runnable cleanUp) {
        AT_EXIT.push(cleanUp);
    }

    /** Returns a free port below the ephemeral range, so that no client socket takes it while its server restarts. */
    public static int freePort() {
        for (int tries = 0; tries < 1000; tries++) {
            int port = 20_000 + NEXT_PORT.getAndIncrement() % 12_000;
            try (ServerSocket socket = new ServerSocket(port, 1, InetAddress.getLoopbackAddress())) {
                return socket.getLocalPort();
            } catch (IOException taken) {
                // The next one may be free.
            }
        }
        throw new IllegalStateException("No port is free");
    }

    /** Creates a temporary folder that is deleted when the JVM exits. */
    public static Path scratch(String name) {
        try {
            // Not java.io.tmpdir, which on macOS is too long for a socket's path.
            Path folder = Files.createTempDirectory(Path.of("/tmp"), "idem-" + name);
            atExit(() -> run(List.of("rm", "-rf", folder.toString())));
            return folder;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Finds a program on the PATH, or where Debian and Homebrew put those that are not on it. */
    public static String program(String name) {
        Stream<String> versioned = Stream.of("/usr/lib/postgresql", "/opt/homebrew/opt", "/usr/local/opt")
                .flatMap(root -> Stream.ofNullable(new File(root).listFiles()).flatMap(Stream::of))
                .sorted(Comparator.reverseOrder())
                .map(folder -> folder + "/bin");
        // Debian's rabbitmq-server on the PATH is a wrapper that insists on the system's own user and folders.
        String path = "/usr/lib/rabbitmq/bin:" + System.getenv("PATH") + ":/usr/sbin";
        return Stream.concat(Stream.of(path.split(":", -1)), versioned)
                .map(folder -> Path.of(folder, name))
                .filter(Files::isExecutable)
                .findFirst()
                .orElseThrow(() -> new IllegalStateException(name + " is not installed. ./dev test installs it."))
                .toString();
    }

    /** PostgreSQL refuses to run as root. If we are root, runs the command as nobody and gives that user the folder. */
    static List<String> unprivileged(Path folder, String... command) {
        if (!System.getProperty("user.name").equals("root")) {
            return List.of(command);
        }
        run(List.of("chown", "-R", "nobody", folder.toString()));
        return Stream.concat(
                        Stream.of("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"), Stream.of(command))
                .toList();
    }

    /** Runs a command to its end, and returns what it printed. */
    public static String run(List<String> command) {
        try {
            Process process = new ProcessBuilder(command)
                    .directory(new File("/tmp"))
                    .redirectErrorStream(true)
                    .start();
            process.getOutputStream().close();
            String output = new String(process.getInputStream().readAllBytes(), UTF_8);
            if (process.onExit().join().exitValue() != 0) {
                throw new IllegalStateException(command + " failed:\n" + output);
            }
            return output;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public static void write(Path file, String text) {
        try {
            Files.writeString(file, text);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Lets real time pass. Use {@link #until} instead wherever there is a condition to wait for. */
    public static void sleep(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException(e);
        }
    }

    /** Waits until the condition is true, and fails after 90 seconds. A condition that throws counts as false. */
    public static void until(String what, Callable<Boolean> condition) {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(90);
        Exception last = null;
        while (System.nanoTime() - deadline < 0) {
            try {
                if (condition.call()) {
                    return;
                }
            } catch (Exception e) {
                last = e;
            }
            sleep(25);
        }
        throw new IllegalStateException("Gave up waiting for " + what, last);
    }
}
