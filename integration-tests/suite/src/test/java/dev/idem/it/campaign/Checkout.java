package dev.idem.it.campaign;

import dev.idem.Steps;
import dev.idem.servers.Database;
import dev.idem.servers.Machine;
import dev.idem.spring.client.IdempotencyInterceptor;
import dev.idem.spring.client.RetrySettings;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.client.ClientHttpRequestInterceptor;
import org.springframework.http.client.SimpleClientHttpRequestFactory;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.web.client.RestClient;
import org.springframework.web.context.request.RequestContextHolder;

/** The steps of a payment and the storing of its receipt, which all {@link Versions} of the application share. */
class Checkout {

    static final int CUSTOMERS = 100;

    private static final long PROCESS = ProcessHandle.current().pid();
    private static final int RECEIPTS_FOR_A_FAILURE = 100;

    /** A payment. If it {@code asks}, its charge is the asking form of a remote step. */
    record Cart(String ref, int customer, int amount, String card, boolean asks) {}

    static final class Declined extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    private final JdbcTemplate jdbc;
    private final RestClient retrying;
    private final RestClient sendingOnce;
    private final AtomicInteger receipts = new AtomicInteger();

    Checkout(
            JdbcTemplate jdbc,
            @Value("${test.gateway}") int port,
            ObjectProvider<ClientHttpRequestInterceptor> interceptors) {
        this.jdbc = jdbc;
        SimpleClientHttpRequestFactory requests = new SimpleClientHttpRequestFactory();
        requests.setReadTimeout(Gateway.TIMEOUT_MILLIS);
        RestClient.Builder gateway = RestClient.builder()
                .baseUrl("http://" + Machine.LOOPBACK + ":" + port)
                .requestFactory(requests)
                .defaultStatusHandler(status -> status.value() == 402, (request, response) -> {
                    throw new Declined();
                });
        interceptors.forEach(gateway::requestInterceptor);
        retrying = gateway.clone().requestInterceptor(trying(2)).build();
        sendingOnce = gateway.requestInterceptor(trying(1)).build();
    }

    /** No table has a unique index on a payment's reference, so nothing but Idem keeps its rows single. */
    static void createTables(String url) {
        Database.execute(
                url,
                "CREATE TABLE customer (id INT PRIMARY KEY, endings INT)",
                "CREATE TABLE purchase (id VARCHAR(36) PRIMARY KEY, ref VARCHAR(16), charge VARCHAR(36), endings INT,"
                        + " place INT, begun_by BIGINT, begun_at BIGINT, ended_by BIGINT, ended_at BIGINT, unprompted BOOLEAN)",
                "CREATE TABLE receipt (arrival SERIAL, ref VARCHAR(16), customer INT, amount INT, handled_by BIGINT)",
                IntStream.range(0, CUSTOMERS)
                        .mapToObj(id -> "(" + id + ", 0)")
                        .collect(Collectors.joining(",", "INSERT INTO customer VALUES ", "")));
    }

    static String answer(String order, String charge) {
        return order + (charge == null ? " declined" : " paid by " + charge);
    }

    String pay(Cart cart, Runnable addReceipt) {
        Steps steps = Steps.current();
        String order = steps.transaction("order", String.class, () -> insert(cart));
        String charge;
        try {
            charge = cart.asks()
                    ? steps.remote("charge", String.class, key -> charge(sendingOnce, cart), key -> find(cart, key))
                    : steps.remote("charge", String.class, key -> charge(retrying, cart));
        } catch (Declined declined) {
            return steps.transaction("declined", String.class, () -> end(order, cart, null));
        }
        return steps.transaction("paid", String.class, () -> {
            // This comes before the customer's row is locked, so receipts are not added in the order of their commits.
            addReceipt.run();
            return end(order, cart, charge);
        });
    }

    /** Some deliveries fail after their write, which must roll back, and hold up the customer's later receipts. */
    void storeReceipt(String ref, int customer, int amount) {
        jdbc.update(
                "INSERT INTO receipt (ref, customer, amount, handled_by) VALUES (?, ?, ?, ?)",
                ref,
                customer,
                amount,
                PROCESS);
        if (receipts.incrementAndGet() % RECEIPTS_FOR_A_FAILURE == 0) {
            throw new IllegalStateException("This delivery fails");
        }
    }

    private String insert(Cart cart) {
        String order = UUID.randomUUID().toString();
        jdbc.update(
                "INSERT INTO purchase (id, ref, endings, begun_by, begun_at) VALUES (?, ?, 0, ?, ?)",
                order,
                cart.ref(),
                PROCESS,
                System.currentTimeMillis());
        return order;
    }

    /** The customer's counter stays locked until the commit, so an order's {@code place} is that of its commit. */
    private String end(String order, Cart cart, String charge) {
        jdbc.update("UPDATE customer SET endings = endings + 1 WHERE id = ?", cart.customer());
        jdbc.update(
                "UPDATE purchase SET charge = ?, endings = endings + 1, ended_by = ?, ended_at = ?, unprompted = ?,"
                        + " place = (SELECT c.endings FROM customer c WHERE c.id = ?) WHERE id = ?",
                charge,
                PROCESS,
                System.currentTimeMillis(),
                RequestContextHolder.getRequestAttributes() == null,
                cart.customer(),
                order);
        return answer(order, charge);
    }

    /** The request gets its key from Idem's interceptor. */
    private static String charge(RestClient client, Cart cart) {
        return client.post()
                .uri("/charges/{ref}", cart.ref())
                .body(cart.card())
                .retrieve()
                .body(String.class);
    }

    private Optional<String> find(Cart cart, String key) {
        return Optional.ofNullable(sendingOnce
                .get()
                .uri("/charges/{ref}/{key}", cart.ref(), key)
                .retrieve()
                .body(String.class));
    }

    private static IdempotencyInterceptor trying(int tries) {
        Duration pause = Duration.ofMillis(20);
        return new IdempotencyInterceptor(
                RetrySettings.DEFAULTS.bareIn("Idempotency-Key").trying(tries, pause, pause));
    }
}
