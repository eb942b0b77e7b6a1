package dev.idem.it.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Stub;
import dev.idem.servers.FaultyLink;
import dev.idem.spring.Idempotent;
import dev.idem.spring.client.IdempotencyFilter;
import dev.idem.spring.client.IdempotencyInterceptor;
import dev.idem.spring.client.RetrySettings;
import java.io.IOException;
import java.net.http.HttpClient;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.http.MediaType;
import org.springframework.http.RequestEntity;
import org.springframework.http.ResponseEntity;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.http.client.ReactorClientHttpRequestFactory;
import org.springframework.http.client.reactive.ClientHttpConnector;
import org.springframework.http.client.reactive.JdkClientHttpConnector;
import org.springframework.http.client.reactive.ReactorClientHttpConnector;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.NoOpResponseErrorHandler;
import org.springframework.web.client.RestClient;
import org.springframework.web.client.RestTemplate;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Mono;

/** The three clients, against a server that answers from a script and notes the keys. */
class ClientTest {
    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Scripted.class, Handlers.class, Relay.class));

    private static final RetrySettings QUICK =
            RetrySettings.DEFAULTS.trying(3, Duration.ofMillis(10), Duration.ofSeconds(2));

    private static final Queue<String> SCRIPT = new ConcurrentLinkedQueue<>();
    private static final List<String> KEYS = new CopyOnWriteArrayList<>();

    /** A line of the script is a status, a code, a header's name and its value. */
    @RestController
    static class Scripted {
        @RequestMapping("/scripted/**")
        ResponseEntity<String> next(@RequestHeader(name = "Idempotency-Key", defaultValue = "none") String key) {
            KEYS.add(key);
            String[] line = (Objects.requireNonNullElse(SCRIPT.poll(), "200") + " - No -").split(" ", -1);
            return ResponseEntity.status(Integer.parseInt(line[0]))
                    .header(line[2], line[3])
                    .body("{\"code\": \"" + line[1] + "\"}");
        }
    }

    static class Relay {
        @Idempotent(key = "#key", retryOn = IllegalStateException.class)
        public Mono<String> twice(String key, String url) {
            WebClient client = webClient(QUICK, new ReactorClientHttpConnector());
            return Mono.delay(Duration.ofMillis(1))
                    .then(client.post()
                            .uri(url)
                            .retrieve()
                            .bodyToMono(String.class)
                            .retry(1))
                    .then(client.post().uri(url + "/other").retrieve().bodyToMono(String.class))
                    .then(Mono.error(new IllegalStateException()));
        }
    }

    enum Client {
        REST_CLIENT,
        REST_TEMPLATE,
        REST_CLIENT_ON_NETTY,
        WEB_CLIENT,
        WEB_CLIENT_ON_NETTY;

        @SuppressWarnings("removal") // RestTemplate, on the newest Boot.
        String send(HttpMethod method, String url, String body, RetrySettings settings) {
            Consumer<HttpHeaders> headers = all -> {
                all.set("User-Id", "alice");
                all.setContentType(MediaType.APPLICATION_JSON);
            };
            ResponseEntity<String> response = switch (this) {
                case REST_CLIENT, REST_CLIENT_ON_NETTY ->
                    RestClient.builder()
                            .requestFactory(
                                    this == REST_CLIENT
                                            ? new JdkClientHttpRequestFactory(HTTP)
                                            : new ReactorClientHttpRequestFactory())
                            .requestInterceptor(new IdempotencyInterceptor(settings))
                            .defaultStatusHandler(status -> true, (request, answer) -> {})
                            .build()
                            .method(method)
                            .uri(url)
                            .headers(headers)
                            .body(body)
                            .retrieve()
                            .toEntity(String.class);
                case REST_TEMPLATE -> {
                    // Its default client cannot send a PATCH.
                    RestTemplate template = method.equals(HttpMethod.PATCH)
                            ? new RestTemplate(new JdkClientHttpRequestFactory(HTTP))
                            : new RestTemplate();
                    template.setInterceptors(List.of(new IdempotencyInterceptor(settings)));
                    template.setErrorHandler(new NoOpResponseErrorHandler());
                    yield template.exchange(
                            RequestEntity.method(method, url).headers(headers).body(body), String.class);
                }
                case WEB_CLIENT, WEB_CLIENT_ON_NETTY ->
                    webClient(
                                    settings,
                                    this == WEB_CLIENT
                                            ? new JdkClientHttpConnector(HTTP)
                                            : new ReactorClientHttpConnector())
                            .method(method)
                            .uri(url)
                            .headers(headers)
                            .bodyValue(body)
                            .exchangeToMono(answer -> answer.toEntity(String.class))
                            .block();
            };
            return response.getStatusCode().value() + " " + response.getBody();
        }
    }

    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private final App app = APPS.on(Backend.H2);
    private final String url = "http://127.0.0.1:" + app.port() + "/scripted";

    @BeforeEach
    void clear() {
        SCRIPT.clear();
        KEYS.clear();
    }

    @ParameterizedTest
    @CsvSource({
        "409 in-progress;503, 200, 3",
        "409 locked;409 - Retry-After 0, 200, 3",
        "503;503;503 last, 503 {\"code\": \"last\"}, 3",
        "409 outcome-unknown Retry-After 0, 409 {\"code\": \"outcome-unknown\"}, 1",
        "422 key-reused, 422, 1",
        "409 out-of-stock, 409 {\"code\": \"out-of-stock\"}, 1",
        "500, 500, 1",
        "503 - Idempotent-Replayed true, 503, 1",
        "503 - Retry-After 99999999999999999999, 503, 1",
        "503 - Retry-After soon, 200, 2"
    })
    void onlyWhatCanSucceedIsRetriedAndUnderOneKey(String script, String answer, int tries) {
        for (Client client : Client.values()) {
            clear();
            SCRIPT.addAll(List.of(script.split(";", -1)));

            assertThat(client.send(HttpMethod.POST, url, "{}", QUICK)).startsWith(answer);
            assertThat(KEYS).hasSize(tries).containsOnly(KEYS.get(0));
        }
    }

    @ParameterizedTest
    @EnumSource
    void eachPostAndPatchHasItsOwnUuidAsAStringAndNoOtherMethodHasOne(Client client) {
        Stream.of(HttpMethod.POST, HttpMethod.POST, HttpMethod.PATCH, HttpMethod.PUT)
                .forEach(method -> client.send(method, url, "{}", QUICK));
        client.send(HttpMethod.POST, url, "{}", QUICK.bareIn("Idempotency-Key"));

        assertThat(KEYS).doesNotHaveDuplicates();
        assertThat(KEYS.stream().map(key -> key.replaceAll("[0-9a-f-]{36}", "uuid")))
                .containsExactly("\"uuid\"", "\"uuid\"", "\"uuid\"", "none", "uuid");
    }

    @Test
    void retryAfterIsWaitedFor() {
        SCRIPT.add("503 - Retry-After 1");
        long start = System.nanoTime();

        assertThat(Client.REST_CLIENT.send(HttpMethod.POST, url, "{}", QUICK)).startsWith("200");
        assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThanOrEqualTo(Duration.ofSeconds(1));
    }

    @ParameterizedTest
    @EnumSource
    void aLostResponseIsFetchedAgainWithOneEffect(Client client) throws IOException {
        Stub stub = Stub.plain();
        try (FaultyLink link = new FaultyLink(app.port())) {
            link.loseReplyTo(stub.id());

            assertThat(client.send(
                            HttpMethod.POST,
                            "http://127.0.0.1:" + link.port() + "/own-transaction",
                            "{\"stubId\":\"" + stub.id() + "\"}",
                            QUICK))
                    .startsWith("201 {\"run\":1");
            assertThat(link.takeRoundTrips()).isEqualTo(2);
        }
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource
    void aRerunSendsTheSameKeysAndTwoPathsGetDifferentOnes(Client client) {
        String key = UUID.randomUUID().toString();
        for (String each : List.of(key, key, "another " + key)) {
            assertThatThrownBy(() -> app.bean(Idem.class)
                            .guard("relay", each)
                            .retryOn(IllegalStateException.class)
                            .run(() -> {
                                client.send(HttpMethod.POST, url + "?at=" + System.nanoTime(), "{}", QUICK);
                                client.send(HttpMethod.POST, url + "/other", "{}", QUICK);
                                throw new IllegalStateException("again");
                            }))
                    .hasMessage("again");
        }

        assertThat(KEYS.subList(2, 4)).isEqualTo(KEYS.subList(0, 2));
        assertThat(KEYS.subList(2, 6)).doesNotHaveDuplicates();
    }

    @Test
    void aMonoFindsItsAttemptOnAnyThread() {
        SCRIPT.add("504");
        Mono<String> relay = app.bean(Relay.class).twice(UUID.randomUUID().toString(), url);

        assertThatThrownBy(relay.retry(1)::block).isInstanceOf(IllegalStateException.class);
        assertThat(KEYS.stream().map(KEYS::indexOf)).containsExactly(0, 0, 2, 0, 2);
    }

    @ParameterizedTest
    @EnumSource
    void inABatchARequestWithoutItsOwnKeyIsRefusedAndNotSent(Client client) {
        assertThatThrownBy(() -> app.bean(Idem.class)
                        .forEachNew(
                                "import",
                                List.of(client.name()),
                                name -> name,
                                fresh -> client.send(HttpMethod.POST, url, "{}", QUICK)))
                .hasMessageContaining("each element's own id");
        assertThat(KEYS).isEmpty();
    }

    private static WebClient webClient(RetrySettings settings, ClientHttpConnector connector) {
        return WebClient.builder()
                .clientConnector(connector)
                .filter(new IdempotencyFilter(settings))
                .build();
    }
}
