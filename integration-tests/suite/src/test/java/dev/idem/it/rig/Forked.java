package dev.idem.it.rig;

import dev.idem.servers.Daemon;
import dev.idem.servers.Machine;

/** A test application that runs in a JVM of its own, so that a test can kill or pause it. */
public record Forked(int port, Daemon process) implements AutoCloseable {

    /** Called inside the forked JVM. Blocks the thread so that the test can kill the JVM at this point. */
    public static void hangUntilKilled() {
        Machine.until("the test to kill this JVM", () -> false);
    }

    @Override
    public void close() {
        process.close();
    }
}
