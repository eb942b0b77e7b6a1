package dev.idem.servers;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** A TCP proxy between two loopback ports that counts round trips and fails on demand. */
public final class FaultyLink implements AutoCloseable {

    private final ServerSocket listener;
    private volatile int target;
    private final Set<Socket> sockets = ConcurrentHashMap.newKeySet();
    private final AtomicInteger roundTrips = new AtomicInteger();
    private final AtomicReference<@Nullable String> loseReplyTo = new AtomicReference<>();
    private volatile @Nullable UnaryOperator<String> rewrite;
    private volatile boolean down;
    private volatile boolean frozen;
    private volatile boolean silently;
    private volatile long delayNanos;
    private volatile long connectMillis;
    private final Set<Socket> silent = ConcurrentHashMap.newKeySet();

    public FaultyLink(int target) {
        this.target = target;
        try {
            this.listener = new ServerSocket(Machine.freePort(), 200, InetAddress.getLoopbackAddress());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        spawn(this::accept);
    }

    public int port() {
        return listener.getLocalPort();
    }

    /** Returns the round trips since the last call. One begins when a client first sends, or sends after a reply. */
    public int takeRoundTrips() {
        return roundTrips.getAndSet(0);
    }

    /** Forwards the next request that contains the text, then drops the reply and closes the connection. */
    public void loseReplyTo(String text) {
        silently = false;
        loseReplyTo.set(text);
    }

    /** Like {@link #loseReplyTo}, but the connection stays open, so the client waits until its timeout. */
    public void swallowReplyTo(String text) {
        silently = true;
        loseReplyTo.set(text);
    }

    /** While true, no bytes are forwarded and connections stay open, as in a network partition. */
    public void freeze(boolean value) {
        frozen = value;
    }

    /** Holds each reply back, as a network does. */
    public void delay(Duration delay) {
        delayNanos = delay.toNanos();
    }

    /** Makes each new connection take longer, as a slow login does. */
    public void delayConnecting(Duration delay) {
        connectMillis = delay.toMillis();
    }

    /** The connections that are open now stay open and forward nothing more, as after a firewall has forgotten them. */
    public void silenceOpenConnections() {
        silent.addAll(sockets);
    }

    /** True closes all connections and refuses new ones. False accepts them again. */
    public void down(boolean value) {
        down = value;
        if (value) {
            cut();
        }
    }

    /** Sends new connections to another server, as a managed service's address does after a failover. */
    public void redirect(int newTarget) {
        target = newTarget;
    }

    /** Replaces a text in each request with another of the same length. */
    public void rewrite(String text, String replacement) {
        rewrite = request -> request.replace(text, replacement);
    }

    /** Closes the open connections. New ones are still accepted. */
    public void cut() {
        sockets.forEach(this::close);
    }

    @Override
    public void close() throws IOException {
        frozen = false;
        listener.close();
        cut();
    }

    private void accept() {
        while (!listener.isClosed()) {
            Socket client = null;
            try {
                client = listener.accept();
                if (down) {
                    client.close();
                } else {
                    new Pair(client, new Socket(InetAddress.getLoopbackAddress(), target)).start();
                }
            } catch (IOException e) {
                if (client != null) {
                    close(client);
                }
            }
        }
    }

    private void close(Socket socket) {
        sockets.remove(socket);
        try {
            socket.close();
        } catch (IOException alreadyBroken) {
            // It is closed either way.
        }
    }

    private static void spawn(Runnable work) {
        Thread thread = new Thread(work, "faulty-link");
        thread.setDaemon(true);
        thread.start();
    }

    /** One proxied connection, with a thread for each direction. */
    private final class Pair {

        private final Socket client;
        private final Socket server;
        private final AtomicBoolean clientsTurn = new AtomicBoolean(true);
        private volatile boolean loseReply;

        Pair(Socket client, Socket server) {
            this.client = client;
            this.server = server;
        }

        void start() throws IOException {
            for (Socket socket : List.of(client, server)) {
                socket.setTcpNoDelay(true);
                sockets.add(socket);
            }
            spawn(() -> {
                Machine.sleep(connectMillis);
                pump(client, server, true);
            });
            spawn(() -> pump(server, client, false));
        }

        private void pump(Socket from, Socket to, boolean request) {
            byte[] buffer = new byte[16_384];
            try {
                InputStream in = from.getInputStream();
                for (int size = in.read(buffer); size > 0 && (request || !loseReply); size = in.read(buffer)) {
                    if (request) {
                        noteRequest(buffer, size);
                    } else {
                        clientsTurn.set(true);
                    }
                    while (frozen) {
                        Machine.sleep(5);
                    }
                    if (!request) {
                        // Thread.sleep rounds up to a millisecond.
                        long end = System.nanoTime() + delayNanos;
                        while (end - System.nanoTime() > 0) {
                            LockSupport.parkNanos(end - System.nanoTime());
                        }
                    }
                    if (!silent.contains(from)) {
                        to.getOutputStream().write(buffer, 0, size);
                    }
                }
            } catch (IOException broken) {
                // One side has closed its socket. The other side is closed below.
            }
            if (!request && loseReply && silently) {
                return;
            }
            close(from);
            close(to);
        }

        private void noteRequest(byte[] buffer, int size) {
            if (clientsTurn.getAndSet(false)) {
                roundTrips.incrementAndGet();
            }
            UnaryOperator<String> change = rewrite;
            if (change != null) {
                byte[] changed =
                        change.apply(new String(buffer, 0, size, ISO_8859_1)).getBytes(ISO_8859_1);
                System.arraycopy(changed, 0, buffer, 0, size);
            }
            String text = loseReplyTo.get();
            if (text != null
                    && new String(buffer, 0, size, ISO_8859_1).contains(text)
                    && loseReplyTo.compareAndSet(text, null)) {
                loseReply = true;
            }
        }
    }
}
