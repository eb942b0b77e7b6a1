package dev.idem.it.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Attempt;
import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import dev.idem.spring.client.IdempotencyFilter;
import dev.idem.spring.client.IdempotencyInterceptor;
import dev.idem.spring.client.RetrySettings;
import java.io.IOException;
import java.net.http.HttpClient;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.Stream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.MediaType;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.http.client.reactive.JdkClientHttpConnector;
import org.springframework.http.client.reactive.ReactorClientHttpConnector;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.BodyInserters;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Hooks;
import reactor.core.publisher.Mono;
import reactor.util.retry.Retry;

/** Guarded work that calls a gateway pays no one twice, and never takes one request's receipt for another's. */
@Tag("wide")
class DerivedKeysTest {
    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup());

    /** With one try, each retry in these tests is the application's own. */
    private static final RetrySettings ONE_TRY =
            RetrySettings.DEFAULTS.trying(1, Duration.ofMillis(1), Duration.ofMillis(1));

    private static final Duration TIMEOUT = Duration.ofSeconds(3);
    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    enum Client {
        REST_CLIENT,
        WEB_CLIENT,
        WEB_CLIENT_ON_NETTY;

        String post(String url, String body) {
            if (this == REST_CLIENT) {
                JdkClientHttpRequestFactory factory = new JdkClientHttpRequestFactory(HTTP);
                factory.setReadTimeout(TIMEOUT);
                return RestClient.builder()
                        .requestFactory(factory)
                        .requestInterceptor(new IdempotencyInterceptor(ONE_TRY))
                        .build()
                        .post()
                        .uri(url)
                        .body(body)
                        .retrieve()
                        .body(String.class);
            }
            WebClient.RequestBodySpec request = request(url);
            return receipt(body.isEmpty() ? request : request.bodyValue(body)).block();
        }

        WebClient.RequestBodySpec request(String url) {
            return WebClient.builder()
                    .clientConnector(
                            this == WEB_CLIENT ? new JdkClientHttpConnector(HTTP) : new ReactorClientHttpConnector())
                    .filter(FILTER)
                    .build()
                    .post()
                    .uri(url);
        }
    }

    @RestController
    static class Payouts {
        private final RestClient gateway;

        Payouts(@Value("${test.gateway}") String address) {
            gateway = RestClient.builder()
                    .baseUrl(address)
                    .requestInterceptor(new IdempotencyInterceptor())
                    .build();
        }

        /** The merchants come in a header, which is no part of the content, as rows that the work reads are not. */
        @PostMapping("/settle")
        @Idempotent
        @Transactional
        public void settle(@RequestHeader List<String> merchants, @RequestHeader boolean stall) throws Exception {
            for (String merchant : merchants) {
                gateway.post()
                        .uri("/payouts")
                        .header("Idempotency-Key", '"' + Attempt.current().derivedKey("pay " + merchant) + '"')
                        .body(payoutTo(merchant))
                        .retrieve()
                        .toBodilessEntity();
            }
            if (stall) {
                System.out.println("Paid, and not yet committed");
                Forked.hangUntilKilled();
            }
        }

        private static String payoutTo(String merchant) {
            return merchant + " at " + System.nanoTime();
        }
    }

    /** An application makes its filter at start-up, before any guarded work subscribes. */
    private static final IdempotencyFilter FILTER = new IdempotencyFilter(ONE_TRY);

    private final Idem idem = APPS.on(Backend.H2).bean(Idem.class);
    private final String key = UUID.randomUUID().toString();
    private final PayoutGateway gateway = new PayoutGateway();
    private final String url = gateway.address() + "/payouts";

    @AfterEach
    void close() {
        gateway.close();
    }

    @ParameterizedTest
    @EnumSource
    void afterATimeoutAndAnyErrorsTheApplicationsRetryHasTheSameKey(Client client) {
        String[] failures = {"silence", "409", "429", "408", "425", "401", "403", "404", "400", "502", "hang-up"};
        gateway.answers(failures);

        guarded(() -> {
            Stream.of(failures).forEach(failure -> fails(() -> client.post(url, "ann")));
            assertThat(client.post(url, "ann")).isEqualTo("paid ann");
        });

        assertThat(gateway.paid).containsExactly("ann");
        assertThat(gateway.keys).hasSize(failures.length + 1).containsOnly(gateway.keys.get(0));
    }

    @ParameterizedTest
    @EnumSource
    void aSuccessWhoseBodyBreaksOffIsFetchedAgainUnderItsKey(Client client) {
        gateway.answers("cut-body");

        guarded(() -> {
            fails(() -> client.post(url, "ann"));
            assertThat(client.post(url, "ann")).isEqualTo("paid ann");
        });

        assertThat(gateway.paid).containsExactly("ann");
    }

    @ParameterizedTest
    @EnumSource
    void anotherRequestIsRefusedWhileTheKeyIsOpenAndTheFirstCanStillBeRetried(Client client) {
        gateway.answers("hang-up");

        guarded(() -> {
            fails(() -> client.post(url, "ann at 12:00"));
            for (String body : List.of("ann at 12:01", "bob", "")) {
                isRefused(() -> client.post(url, body));
            }
            isRefused(() -> client.post(url + "?to=bob", "ann at 12:00"));
            assertThat(client.post(url, "ann at 12:00")).isEqualTo("paid ann at 12:00");
        });

        assertThat(gateway.paid).containsExactly("ann at 12:00");
        assertThat(gateway.keys).hasSize(2);
    }

    @ParameterizedTest
    @EnumSource
    void aLoopOverOnePathIsRefusedAndPaysNoOneTwiceWhenItsElementsChange(Client client) {
        for (List<String> merchants : List.of(List.of("ann", "bob"), List.of("abe", "ann", "bob"))) {
            failsAndFreesItsKey(() -> {
                client.post(url, merchants.get(0));
                merchants.stream().skip(1).forEach(merchant -> isRefused(() -> client.post(url, merchant)));
            });
        }

        assertThat(gateway.paid).containsExactly("ann");
    }

    @ParameterizedTest
    @EnumSource
    void anEqualRequestAfterASuccessIsRefused(Client client) {
        guarded(() -> {
            client.post(url, "ann");
            isRefused(() -> client.post(url, "ann"));
        });

        assertThat(gateway.keys).hasSize(1);
    }

    @ParameterizedTest
    @EnumSource
    void aLoopWithEachElementInThePathPaysEachOnceThoughElementsAndTimestampsChange(Client client) {
        for (List<String> merchants : List.of(List.of("ann", "bob"), List.of("abe", "bob", "ann"))) {
            failsAndFreesItsKey(
                    () -> merchants.forEach(name -> client.post(url + "/" + name, name + " " + System.nanoTime())));
        }

        assertThat(paidMerchants()).containsExactly("ann", "bob", "abe");
    }

    @Test
    @Tag("once")
    @Tag("patient")
    void aLoopWithNamedKeysPaysEachOnceWhenAnotherJvmRunsItWithOneMoreElement() {
        Setup setup = Backend.POSTGRESQL.setup(Payouts.class).set("test.gateway", gateway.address());
        try (Forked doomed = setup.fork();
                App successor = setup.start()) {
            Http settle = Http.post(doomed.port(), "/settle").user("clerk").key(key);
            CompletableFuture<Http.Reply> lost = settle.header("merchants", "ann,bob")
                    .header("stall", "true")
                    .start();
            Machine.until("the payouts", () -> doomed.process().output().contains("Paid, and not yet committed"));
            doomed.process().kill();
            assertThatThrownBy(lost::join).hasCauseInstanceOf(IOException.class);

            Http again = settle.at(successor.port()).header("merchants", "abe,ann,bob");
            assertThat(again.header("stall", "false").send().outcome()).isEqualTo("200");
        }
        assertThat(paidMerchants()).containsExactly("ann", "bob", "abe");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRetryOperatorThatBlockingWorkWaitsForKeepsItsKeyOnReactorsThreads(boolean contextPropagation) {
        gateway.answers("hang-up", "409", "429");
        Mono<String> payout =
                Mono.defer(() -> receipt(Client.WEB_CLIENT_ON_NETTY.request(url).bodyValue("ann")));
        if (contextPropagation) {
            Hooks.enableAutomaticContextPropagation();
        }
        try {
            guarded(() ->
                    payout.retryWhen(Retry.fixedDelay(3, Duration.ofMillis(1))).block());
        } finally {
            Hooks.disableAutomaticContextPropagation();
        }

        assertThat(gateway.keys).hasSize(4).containsOnly(gateway.keys.get(0));
    }

    @Test
    void aFluxThatBlockingWorkWaitsForPaysEachOnceWhenItsElementsChange() {
        for (List<String> merchants : List.of(List.of("ann", "bob"), List.of("abe", "bob", "ann"))) {
            failsAndFreesItsKey(() -> Flux.fromIterable(merchants)
                    .delayElements(Duration.ofMillis(1))
                    .concatMap(name ->
                            receipt(Client.WEB_CLIENT.request(url + "/" + name).bodyValue(name)))
                    .blockLast());
        }

        assertThat(gateway.paid).containsExactly("ann", "bob", "abe");
    }

    @Test
    void aSecondRequestIsRefusedWhileTheFirstIsOnItsWay() {
        gateway.answers("silence");
        Mono<String> payout = receipt(Client.WEB_CLIENT.request(url).bodyValue("ann"));

        guarded(() -> isRefused(() -> Flux.merge(payout, payout).blockLast()));

        assertThat(gateway.keys).hasSizeLessThan(2);
    }

    @Test
    void aNewSubscriptionKeepsItsKeyThoughAMultipartBodyGetsANewBoundary() {
        gateway.answers("hang-up", "429");
        Mono<String> upload =
                receipt(Client.WEB_CLIENT.request(url).body(BodyInserters.fromMultipartData("merchant", "ann")));

        guarded(() -> assertThat(upload.retry(2).block()).contains("ann"));

        assertThat(gateway.keys).hasSize(3).containsOnly(gateway.keys.get(0));
    }

    @ParameterizedTest
    @ValueSource(strings = {"application/json", "application/x-ndjson"})
    void aStreamedBodyIsComparedToItsEnd(String type) {
        gateway.answers("hang-up");
        Mono<String> other = streamed(type, 1, 2, 4);

        guarded(() -> {
            fails(streamed(type, 1, 2, 3)::block);
            isRefused(other.retry(1)::block);
            assertThat(streamed(type, 1, 2, 3).block()).contains("3");
        });

        assertThat(gateway.keys).hasSize(2).containsOnly(gateway.keys.get(0));
    }

    @ParameterizedTest
    @EnumSource(names = {"WEB_CLIENT", "WEB_CLIENT_ON_NETTY"})
    void aRetryThatIsTooLargeForMemoryIsComparedAndArrivesWhole(Client client) {
        gateway.answers("429");
        String large = "x".repeat(2 << 20);
        Function<String, Mono<?>> send =
                body -> client.request(url).bodyValue(body).retrieve().toBodilessEntity();

        guarded(() -> {
            fails(send.apply(large)::block);
            isRefused(send.apply(large + "y")::block);
            send.apply(large).block();
        });

        assertThat(List.of(large).equals(List.copyOf(gateway.paid))).isTrue();
        assertThat(gateway.keys).hasSize(2);
    }

    @ParameterizedTest
    @EnumSource
    void theKeyOfARequestIsThatOfItsMethodAndPathWithTheNumberOne(Client client) {
        guarded(() -> {
            client.post(url + "?signed=now", "ann");

            assertThat(gateway.keys).containsExactly('"' + Attempt.current().derivedKey("POST /payouts #1") + '"');
        });
    }

    @Test
    void aBusinessKeyThatIsUsedAgainAfterItsTtlDerivesTheSameKey() {
        Machine.until("a run after the ttl", () -> {
            idem.guard("payout", key).ttl(Duration.ofMillis(100)).run(() -> Client.REST_CLIENT.post(url, "ann"));
            return gateway.keys.size() == 2;
        });

        assertThat(gateway.keys).containsOnly(gateway.keys.get(0));
        assertThat(gateway.paid).containsExactly("ann");
    }

    private Mono<String> streamed(String type, Integer... amounts) {
        return receipt(Client.WEB_CLIENT_ON_NETTY
                .request(url)
                .contentType(MediaType.parseMediaType(type))
                .body(Flux.just(amounts), Integer.class));
    }

    private static Mono<String> receipt(WebClient.RequestHeadersSpec<?> request) {
        return request.retrieve().bodyToMono(String.class).timeout(TIMEOUT);
    }

    @ParameterizedTest
    @EnumSource(names = {"WEB_CLIENT", "WEB_CLIENT_ON_NETTY"})
    void aBodyThatArrivedBeforeItsPublisherEndedStillKeepsOthersFromItsKey(Client client) {
        gateway.answers("hang-up");
        Flux<String> endsLate =
                Flux.just("ann").concatWith(Mono.delay(Duration.ofMillis(100)).then(Mono.empty()));

        guarded(() -> {
            fails(() -> client.request(url)
                    .contentLength(3)
                    .body(endsLate, String.class)
                    .retrieve()
                    .toBodilessEntity()
                    .block());
            isRefused(() -> client.post(url, "bob"));
        });

        assertThat(gateway.paid).containsExactly("ann");
    }

    private Stream<String> paidMerchants() {
        return gateway.paid.stream().map(body -> body.substring(0, body.indexOf(' ')));
    }

    private void guarded(Runnable work) {
        idem.guard("payout", key).retryOn(UnsupportedOperationException.class).run(work);
    }

    private void failsAndFreesItsKey(Runnable work) {
        assertThatThrownBy(() -> guarded(() -> {
                    work.run();
                    throw new UnsupportedOperationException("again");
                }))
                .hasMessage("again");
    }

    private static void fails(ThrowingCallable request) {
        assertThatThrownBy(request).hasMessageNotContaining("derivedKey");
    }

    private static void isRefused(ThrowingCallable request) {
        assertThatThrownBy(request).hasMessageContainingAll("POST /payouts", "Attempt.current().derivedKey(");
    }
}
