package dev.idem.it.rig;

import dev.idem.servers.Daemon;

/** A test application in a JVM of its own. */
public record Forked(int port, Daemon process) implements AutoCloseable {

    @Override
    public void close() {
        process.close();
    }
}
