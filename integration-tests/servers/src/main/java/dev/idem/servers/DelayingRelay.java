package dev.idem.servers;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.LockSupport;

/**
 * The program that a {@link DelayingProxy} runs. Its main thread reads all sockets, passes requests on at once, and queues
 * replies. A second thread writes each reply when it is due, because a selector cannot wait for less than a millisecond.
 */
final class DelayingRelay {

    /** What the relay adds without meaning to: two more hops, and the 50 microseconds by which Linux lets a sleep overrun. */
    private static final long OVERHEAD_NANOS = 100_000;

    private static final long HOLD_NANOS = DelayingProxy.DELAY.toNanos() - OVERHEAD_NANOS;

    /** Bytes for a client. None at all mean that the server has closed the connection. */
    private record Reply(long due, End client, ByteBuffer bytes) {}

    /** What is attached to a socket's key: the socket's own end, and the end to which its input goes. */
    private record Route(End from, End to, boolean carriesReplies) {}

    private final Selector selector = Selector.open();
    private final ByteBuffer input = ByteBuffer.allocateDirect(256 << 10);
    private final BlockingQueue<Reply> replies = new LinkedBlockingQueue<>();

    private DelayingRelay() throws IOException {}

    /** Each argument is a port to listen on, a colon, and the port of a server. */
    public static void main(String[] arguments) throws IOException {
        DelayingRelay relay = new DelayingRelay();
        for (String argument : arguments) {
            String[] ports = argument.split(":", -1);
            ServerSocketChannel.open()
                    .bind(address(ports[0]), 1024)
                    .configureBlocking(false)
                    .register(relay.selector, SelectionKey.OP_ACCEPT, address(ports[1]));
        }
        Thread writer = new Thread(relay::writeReplies, "replies");
        writer.setDaemon(true);
        writer.start();
        while (writer.isAlive()) {
            relay.selector.select(relay::serve);
        }
    }

    private static InetSocketAddress address(String port) {
        return new InetSocketAddress(Machine.LOOPBACK, Integer.parseInt(port));
    }

    private void serve(SelectionKey key) {
        if (key.attachment() instanceof Route route) {
            route.from.flush();
            read(route);
        } else {
            accept((ServerSocketChannel) key.channel(), (InetSocketAddress) key.attachment());
        }
    }

    private void accept(ServerSocketChannel listener, InetSocketAddress serverAddress) {
        try {
            End client = new End(listener.accept());
            End server = new End(SocketChannel.open(serverAddress));
            client.key.attach(new Route(client, server, false));
            server.key.attach(new Route(server, client, true));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void read(Route route) {
        boolean open = route.from.read(input.clear());
        if (open && input.position() == 0) {
            return;
        }
        input.flip();
        if (route.carriesReplies) {
            replies.add(new Reply(System.nanoTime() + HOLD_NANOS, route.to, copyOf(input)));
        } else {
            route.to.send(input);
        }
    }

    private void writeReplies() {
        try {
            while (true) {
                Reply reply = replies.take();
                while (reply.due - System.nanoTime() > 0) {
                    LockSupport.parkNanos(reply.due - System.nanoTime());
                }
                reply.client.send(reply.bytes);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private static ByteBuffer copyOf(ByteBuffer bytes) {
        return ByteBuffer.allocate(bytes.remaining()).put(bytes).flip();
    }

    /** One socket, with the bytes for which it has had no room yet. */
    private final class End {
        private final SocketChannel socket;
        private final SelectionKey key;
        private final Queue<ByteBuffer> unsent = new ArrayDeque<>();

        End(SocketChannel socket) throws IOException {
            this.socket = socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
            this.key = socket.configureBlocking(false).register(selector, SelectionKey.OP_READ);
        }

        /** Returns false if the connection has ended. */
        boolean read(ByteBuffer into) {
            try {
                if (socket.read(into) >= 0) {
                    return true;
                }
            } catch (IOException reset) {
                // A reset ends the connection just as a close does.
            }
            close();
            return false;
        }

        /** An empty buffer closes the socket. */
        synchronized void send(ByteBuffer bytes) {
            if (!bytes.hasRemaining()) {
                close();
            } else if (!unsent.isEmpty()) {
                unsent.add(copyOf(bytes));
            } else if (!write(bytes)) {
                unsent.add(copyOf(bytes));
                key.interestOps(SelectionKey.OP_READ | SelectionKey.OP_WRITE);
                selector.wakeup();
            }
        }

        synchronized void flush() {
            while (!unsent.isEmpty() && write(unsent.element())) {
                unsent.remove();
                if (unsent.isEmpty() && key.isValid()) {
                    key.interestOps(SelectionKey.OP_READ);
                }
            }
        }

        /** Returns false if some of the bytes must wait for room. */
        private boolean write(ByteBuffer bytes) {
            try {
                socket.write(bytes);
                return !bytes.hasRemaining();
            } catch (IOException ended) {
                // The next read finds that out too, and closes both ends.
                return true;
            }
        }

        private synchronized void close() {
            try {
                socket.close();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
