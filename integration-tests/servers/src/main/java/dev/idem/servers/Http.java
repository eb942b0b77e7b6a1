package dev.idem.servers;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** One request to a server on loopback. It is immutable, so a test can send it again or derive others from it. */
public final class Http {

    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private final int port;
    private final String path;
    private final HttpRequest.Builder builder;

    private Http(int port, String path, HttpRequest.Builder builder) {
        this.port = port;
        this.path = path;
        this.builder = builder;
    }

    public static Http get(int port, String path) {
        return new Http(port, path, HttpRequest.newBuilder().timeout(Duration.ofSeconds(60)));
    }

    public static Http post(int port, String path) {
        return get(port, path).with(copy -> copy.POST(HttpRequest.BodyPublishers.noBody()));
    }

    public Http at(int otherPort) {
        return new Http(otherPort, path, builder);
    }

    public Http path(String otherPath) {
        return new Http(port, otherPath, builder);
    }

    public Http with(UnaryOperator<HttpRequest.Builder> change) {
        return new Http(port, path, change.apply(builder.copy()));
    }

    public Http header(String name, String value) {
        return with(copy -> copy.setHeader(name, value));
    }

    public Http user(String id) {
        return header("User-Id", id);
    }

    public Http key(String key) {
        return header("Idempotency-Key", key);
    }

    public Http token(String token) {
        return header("X-Idempotent-Token", token);
    }

    public Http body(String type, HttpRequest.BodyPublisher body) {
        return header("Content-Type", type).with(copy -> copy.POST(body));
    }

    public Http body(String type, String body) {
        return body(type, HttpRequest.BodyPublishers.ofString(body));
    }

    /** Takes JSON with single quotes in place of double ones. */
    public Http json(String json) {
        return body("application/json", json.replace('\'', '"'));
    }

    public Reply send() {
        return send(HttpResponse.BodyHandlers.ofByteArray());
    }

    /** Reads the whole response but keeps none of its body, for which the test's own heap may have no room. */
    public Reply sendAndDiscardBody() {
        return send(HttpResponse.BodyHandlers.replacing(new byte[0]));
    }

    private Reply send(HttpResponse.BodyHandler<byte[]> body) {
        try {
            return new Reply(CLIENT.send(build(), body));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException(e);
        }
    }

    public CompletableFuture<Reply> start() {
        return CLIENT.sendAsync(build(), HttpResponse.BodyHandlers.ofByteArray())
                .thenApply(Reply::new);
    }

    private HttpRequest build() {
        return builder.copy()
                .uri(URI.create("http://" + Machine.LOOPBACK + ":" + port + path))
                .build();
    }

    /** A response. */
    public record Reply(HttpResponse<byte[]> response) {

        public int status() {
            return response.statusCode();
        }

        public String body() {
            return new String(response.body(), UTF_8);
        }

        public @Nullable String header(String name) {
            return response.headers().firstValue(name).orElse(null);
        }

        public boolean replayed() {
            return "true".equals(header("Idempotent-Replayed"));
        }

        /** Returns the first JSON member of that name whose value is a string or a number, or "". */
        public String field(String name) {
            Matcher found = Pattern.compile("\"" + Pattern.quote(name) + "\":(?:\"([^\"]*)\"|([-\\d.]+))")
                    .matcher(body());
            return found.find() ? Objects.requireNonNullElse(found.group(1), found.group(2)) : "";
        }

        /** Sums the response up, as in "201", "201 replayed" or "409 duplicate". */
        public String outcome() {
            return (status() + " " + (status() >= 400 ? field("code") : "")).strip() + (replayed() ? " replayed" : "");
        }

        @Override
        public String toString() {
            return outcome() + " " + body();
        }
    }
}
