package dev.idem.it.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.idem.servers.Machine;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * A service that pays once for each key. Like some real gateways it compares no content, and answers a known key with
 * the first receipt, so it hides none of a client's mistakes.
 */
final class PayoutGateway implements AutoCloseable {
    /** The key of each request that has arrived. */
    final List<String> keys = new CopyOnWriteArrayList<>();

    /** The body of each request that was paid. */
    final List<String> paid = new CopyOnWriteArrayList<>();

    private final Queue<String> script = new ConcurrentLinkedQueue<>();
    private final Map<String, String> receipts = new ConcurrentHashMap<>();
    private final HttpServer server;

    PayoutGateway() {
        try {
            server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        server.createContext("/", this::serve);
        server.start();
    }

    String address() {
        return "http://" + Machine.LOOPBACK + ":" + server.getAddress().getPort();
    }

    /** Scripts the next responses. A status pays nothing. {@code silence}, {@code hang-up} and {@code cut-body} pay. */
    void answers(String... next) {
        script.addAll(List.of(next));
    }

    private void serve(HttpExchange exchange) throws IOException {
        String body = new String(exchange.getRequestBody().readAllBytes(), UTF_8);
        String key = exchange.getRequestHeaders().getFirst("Idempotency-Key");
        keys.add(key);
        String answer = Objects.requireNonNullElse(script.poll(), "receipt");
        if (answer.matches("\\d+")) {
            exchange.sendResponseHeaders(Integer.parseInt(answer), -1);
            exchange.close();
            return;
        }
        if (receipts.putIfAbsent(key, "paid " + body) == null) {
            paid.add(body);
        }
        if (answer.equals("silence")) {
            return;
        }
        if (!answer.equals("hang-up")) {
            byte[] receipt = receipts.get(key).getBytes(UTF_8);
            exchange.sendResponseHeaders(200, receipt.length);
            exchange.getResponseBody().write(receipt, 0, answer.equals("cut-body") ? 1 : receipt.length);
            exchange.getResponseBody().flush();
        }
        if (!answer.equals("receipt")) {
            throw new IOException("The server closes the connection of a handler that throws");
        }
        exchange.close();
    }

    @Override
    public void close() {
        server.stop(0);
    }
}
