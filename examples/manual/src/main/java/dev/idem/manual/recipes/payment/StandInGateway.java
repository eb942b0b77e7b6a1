package dev.idem.manual.recipes.payment;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;

public class StandInGateway {

    private final Map<String, String> answersByKey = new HashMap<>();
    private final StringBuilder ledger = new StringBuilder();

    public static void main(String[] args) throws IOException {
        int port = Integer.parseInt(args[0]);
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 0);
        StandInGateway gateway = new StandInGateway();
        server.createContext("/charges", gateway::charge);
        server.createContext("/ledger", exchange -> send(exchange, 200, gateway.ledger.toString()));
        server.start();
    }

    private void charge(HttpExchange exchange) throws IOException {
        String key = exchange.getRequestHeaders().getFirst("Idempotency-Key");
        String request = new String(exchange.getRequestBody().readAllBytes(), UTF_8);
        boolean declined = request.contains("\"card\":\"declined\"");
        String answer = answersByKey.get(key);
        if (answer == null) {
            String id = "ch_" + (answersByKey.size() + 1);
            String status = declined ? "declined" : "succeeded";
            answer = "{\"id\":\"%s\",\"status\":\"%s\"}".formatted(id, status);
            answersByKey.put(key, answer);
            ledger.append(id + " " + status + " " + request + "\n");
            if (request.contains("\"card\":\"lost\"")) {
                // The card is charged, but the connection breaks before the answer.
                exchange.close();
                return;
            }
        }
        send(exchange, declined ? 402 : 200, answer);
    }

    private static void send(HttpExchange exchange, int status, String body) throws IOException {
        exchange.getResponseHeaders().set("Content-Type", "application/json");
        exchange.sendResponseHeaders(status, 0);
        exchange.getResponseBody().write(body.getBytes(UTF_8));
        exchange.close();
    }
}
