package dev.idem.it.campaign;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.idem.servers.Daemon;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A card gateway in a process of its own, which shares no code with Idem. It honours keys, keeps a ledger, and mishandles
 * one request in forty. {@code POST /charges/REF} charges the card in its body, and {@code GET /charges/REF/KEY} asks.
 */
final class Gateway implements AutoCloseable {

    static final String BAD_CARD = "bad";
    static final int TIMEOUT_MILLIS = 300;

    private static final int LATENCY_MILLIS = 15;
    private static final int REQUESTS_FOR_A_FAULT = 40;
    private static final String DECLINED = "declined";

    enum Fault {
        FAILS_BEFORE,
        FAILS_AFTER,
        TIMES_OUT_BEFORE,
        TIMES_OUT_AFTER,
        /** It charges when the caller has given up. */
        CHARGES_LATE
    }

    /**
     * What the gateway knows of one payment.
     *
     * @param sent how many requests to charge it have come
     * @param notFound how often it was asked about, and had no answer
     */
    record Line(List<String> charges, int sent, int notFound, List<Fault> faults) {

        static final Line NONE = new Line(List.of(), 0, 0, List.of());
    }

    final int port = Machine.freePort();

    private final Daemon process;

    Gateway() {
        List<String> options = new ArrayList<>(Daemon.SMALL_JVM);
        options.add("-Dsun.net.httpserver.nodelay=true");
        process = Daemon.java(
                port, List.of(Daemon.javaProgram()), options, Server.class.getName(), List.of(String.valueOf(port)));
    }

    /** Returns the ledger by the payments' references. */
    Map<String, Line> ledger() {
        Map<String, List<String[]>> events = Http.get(port, "/ledger")
                .send()
                .body()
                .lines()
                .map(event -> event.split(" ", -1))
                .collect(Collectors.groupingBy(event -> event[0]));
        Map<String, Line> ledger = new HashMap<>();
        events.forEach((ref, own) -> ledger.put(
                ref,
                new Line(
                        details(own, "charged").toList(),
                        (int) details(own, "sent").count(),
                        (int) details(own, "not-found").count(),
                        details(own, "fault").map(Fault::valueOf).toList())));
        return ledger;
    }

    @Override
    public void close() {
        process.close();
    }

    private static Stream<String> details(List<String[]> events, String kind) {
        return events.stream().filter(event -> event[1].equals(kind)).map(event -> event[2]);
    }

    /** The code of the gateway's process. */
    static final class Server {

        private final AtomicInteger requests = new AtomicInteger();
        private final Map<String, String> answerOfKey = new HashMap<>();
        private final StringBuilder events = new StringBuilder();

        public static void main(String[] arguments) throws IOException {
            Server gateway = new Server();
            HttpServer server = HttpServer.create(
                    new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(arguments[0])), 200);
            server.createContext("/charges", gateway::serve);
            server.createContext("/ledger", exchange -> respond(exchange, 200, gateway.events()));
            server.setExecutor(Executors.newFixedThreadPool(100));
            server.start();
        }

        private void serve(HttpExchange exchange) throws IOException {
            String[] path = exchange.getRequestURI().getPath().split("/", -1);
            String ref = path[2];
            String card = new String(exchange.getRequestBody().readAllBytes(), UTF_8);
            int number = requests.incrementAndGet();
            Fault fault = number % REQUESTS_FOR_A_FAULT == 0
                    ? List.of(Fault.values()).get(number / REQUESTS_FOR_A_FAULT % Fault.values().length)
                    : null;
            boolean asks = exchange.getRequestMethod().equals("GET");
            if (!asks) {
                note(ref, "sent", "");
            }
            if (fault != null) {
                note(ref, "fault", fault.name());
            }
            if (fault == Fault.TIMES_OUT_BEFORE || fault == Fault.CHARGES_LATE) {
                Machine.sleep(TIMEOUT_MILLIS * 2L);
            }
            if (fault == Fault.FAILS_BEFORE || fault == Fault.TIMES_OUT_BEFORE) {
                respond(exchange, 500, "failed");
                return;
            }
            String answer = asks
                    ? find(ref, path[3])
                    : charge(ref, exchange.getRequestHeaders().getFirst("Idempotency-Key"), card);
            Machine.sleep(fault == Fault.TIMES_OUT_AFTER ? TIMEOUT_MILLIS * 2L : LATENCY_MILLIS);
            if (fault == Fault.FAILS_AFTER) {
                respond(exchange, 500, "failed");
            } else if (answer == null) {
                respond(exchange, 204, "");
            } else {
                respond(exchange, answer.equals(DECLINED) ? 402 : 200, answer);
            }
        }

        private synchronized String charge(String ref, String key, String card) {
            return answerOfKey.computeIfAbsent(key, unused -> {
                if (card.equals(BAD_CARD)) {
                    return DECLINED;
                }
                String charge = UUID.randomUUID().toString();
                note(ref, "charged", charge);
                return charge;
            });
        }

        private synchronized String find(String ref, String key) {
            if (!answerOfKey.containsKey(key)) {
                note(ref, "not-found", "");
            }
            return answerOfKey.get(key);
        }

        private synchronized void note(String ref, String kind, String detail) {
            events.append(String.join(" ", ref, kind, detail)).append('\n');
        }

        private synchronized String events() {
            return events.toString();
        }

        private static void respond(HttpExchange exchange, int status, String body) throws IOException {
            try (exchange) {
                byte[] bytes = body.getBytes(UTF_8);
                exchange.sendResponseHeaders(status, bytes.length == 0 ? -1 : bytes.length);
                if (bytes.length > 0) {
                    exchange.getResponseBody().write(bytes);
                }
            }
        }
    }
}
