package dev.idem.it.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.servers.Http;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.spring.client.IdempotencyFilter;
import dev.idem.test.Race;
import jakarta.validation.Valid;
import jakarta.validation.constraints.Positive;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.http.HttpHeaders;
import org.springframework.http.ResponseEntity;
import org.springframework.security.access.prepost.PreAuthorize;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.method.configuration.EnableReactiveMethodSecurity;
import org.springframework.security.config.web.server.ServerHttpSecurity;
import org.springframework.security.core.userdetails.MapReactiveUserDetailsService;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.web.server.SecurityWebFilterChain;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import org.springframework.web.reactive.function.client.WebClient;
import org.springframework.web.server.ServerWebExchange;
import reactor.blockhound.BlockHound;
import reactor.core.publisher.Hooks;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** What is particular to WebFlux. The rules that it shares with MVC are in {@link ConformanceTest}. */
class WebFluxTest {
    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(
                    Handlers.class,
                    Desk.class,
                    CatchingDesk.class,
                    Service.class,
                    Envelope.class,
                    Impatient.class,
                    Inner.class)
            .on(Web.NETTY));

    static class Service {
        @Idempotent(key = "#stubId")
        public int blocking(String stubId) throws Exception {
            return Stub.run(stubId);
        }

        @Idempotent(key = "#stubId")
        public CompletableFuture<Integer> stage(String stubId) {
            return run(stubId).toFuture();
        }

        @Idempotent(key = "#stubId")
        public Mono<Integer> run(String stubId) {
            return Mono.fromCallable(() -> Stub.run(stubId));
        }
    }

    /** Gives up on a handler from outside its guard, as a time limiter does. */
    @org.aspectj.lang.annotation.Aspect
    @org.springframework.core.annotation.Order(1)
    static class Impatient {
        @org.aspectj.lang.annotation.Around("execution(* *..WebFluxTest.Desk.limited(..))")
        Object limit(org.aspectj.lang.ProceedingJoinPoint call) throws Throwable {
            return ((Mono<?>) call.proceed()).timeout(Duration.ofMillis(200), Mono.error(new IllegalStateException()));
        }
    }

    /** It stands inside the guard, and so runs on Idem's thread. */
    @org.aspectj.lang.annotation.Aspect
    static class Inner {
        @org.aspectj.lang.annotation.Before("within(*..WebFluxTest.Service)")
        void before(org.aspectj.lang.JoinPoint call) {
            assertThat(call.getArgs()).hasSize(1);
        }
    }

    @RestController
    static class Desk {
        private final Service service;

        Desk(Service service) {
            this.service = service;
        }

        @PostMapping("/service")
        Mono<Integer> unguarded(@RequestBody Effects.Job job) {
            return service.run(job.stubId());
        }

        @PostMapping("/stage")
        CompletableFuture<Integer> stage(@RequestBody Effects.Job job) {
            return service.stage(job.stubId());
        }

        @PostMapping("/blocking")
        int blocking(@RequestBody Effects.Job job) throws Exception {
            return service.blocking(job.stubId());
        }

        @PostMapping("/stage-form")
        CompletableFuture<Integer> stageFromAForm(Effects.Job job) {
            return service.stage(job.stubId());
        }

        @PostMapping("/elastic")
        Mono<Integer> elastic(@RequestBody Effects.Job job) {
            return Mono.fromCallable(() -> service.blocking(job.stubId())).subscribeOn(Schedulers.boundedElastic());
        }

        @PostMapping("/after-a-call")
        Mono<String> afterACall(@RequestBody Effects.Job job, @RequestParam boolean hop, ServerWebExchange exchange) {
            Mono<?> called = WebClient.create(
                            "http://127.0.0.1:" + exchange.getRequest().getURI().getPort())
                    .get()
                    .uri("/none")
                    .exchangeToMono(response -> response.releaseBody().thenReturn(true));
            return (hop ? called.publishOn(Schedulers.boundedElastic()) : called)
                    .flatMap(unused -> Mono.fromFuture(service.stage(job.stubId())))
                    .map(String::valueOf)
                    .onErrorResume(IllegalStateException.class, e -> Mono.just(e.getMessage()));
        }

        @PostMapping("/lazy")
        @Idempotent
        Mono<Integer> lazy(@Valid @RequestBody Mono<Amount> amount) {
            return amount.map(Amount::cents);
        }

        @PostMapping("/limited")
        @Idempotent(waitFor = "0")
        Mono<Integer> limited(@RequestBody Effects.Job job) throws Exception {
            return Mono.just(Stub.run(job.stubId()));
        }

        @PostMapping("/both")
        @DistributedLock(key = "#job.stubId", waitFor = "5s")
        @Idempotent
        Mono<Integer> both(@RequestBody Effects.Job job) {
            return service.run(job.stubId());
        }

        @PostMapping("/locked")
        @DistributedLock(key = "#job.stubId")
        int locked(@RequestBody Effects.Job job) throws Exception {
            return Stub.run(job.stubId());
        }

        @PostMapping("/direct")
        @Idempotent
        Mono<Void> direct(ServerWebExchange exchange) {
            exchange.getResponse().setRawStatusCode(202);
            return exchange.getResponse()
                    .writeWith(Mono.just(exchange.getResponse()
                            .bufferFactory()
                            .wrap(UUID.randomUUID().toString().getBytes(UTF_8))));
        }

        @PostMapping("/unrenderable")
        @Idempotent
        @Transactional
        Object unrenderable(@RequestBody Effects.Job job) throws Exception {
            return new Broken(Stub.run(job.stubId()));
        }
    }

    record Amount(@Positive int cents) {}

    record Broken(int run) {
        @Override
        public int run() {
            if (run == 1) {
                throw new IllegalStateException();
            }
            return run;
        }
    }

    @RestController
    static class CatchingDesk {
        private final Service service;

        CatchingDesk(Service service) {
            this.service = service;
        }

        @PostMapping("/catching")
        Mono<Integer> unguarded(@RequestBody Effects.Job job) {
            return service.run(job.stubId());
        }

        @PostMapping("/catching-guarded")
        @Idempotent
        Mono<Integer> guarded(@RequestBody Effects.Job job) {
            return service.run(job.stubId());
        }

        @ExceptionHandler(Exception.class)
        ResponseEntity<String> any() {
            return ResponseEntity.status(501).build();
        }
    }

    @RestControllerAdvice
    static class Envelope {
        @ExceptionHandler(RuntimeException.class)
        ResponseEntity<String> any() {
            return ResponseEntity.status(502).body("swallowed");
        }
    }

    @EnableReactiveMethodSecurity
    @RestController
    static class Secured {
        @Bean
        SecurityWebFilterChain chain(ServerHttpSecurity http) {
            return http.csrf(csrf -> csrf.disable())
                    .httpBasic(Customizer.withDefaults())
                    .anonymous(Customizer.withDefaults())
                    .authorizeExchange(all -> all.anyExchange().permitAll())
                    .build();
        }

        @Bean
        MapReactiveUserDetailsService users() {
            return new MapReactiveUserDetailsService(
                    User.withUsername("alice")
                            .password("{noop}secret")
                            .roles("CLERK")
                            .build(),
                    User.withUsername("bob")
                            .password("{noop}secret")
                            .roles("CLERK")
                            .build());
        }

        @PostMapping("/refunds")
        @PreAuthorize("#allowed")
        @Idempotent
        Mono<Integer> refund(@RequestBody Effects.Job job, @RequestHeader(defaultValue = "true") boolean allowed) {
            return Mono.fromCallable(() -> Stub.run(job.stubId()));
        }
    }

    /** Notes each blocking call on an event loop. */
    @RestController
    static class Hound {
        /** All of a request's work has the two classes that carry its caller on its stack. */
        private static final Pattern OURS = Pattern.compile(
                "dev\\.idem\\.(internal|spi\\.|spring(?!\\.internal\\.webflux\\.(CallerFilter|ReactiveRequests)))");

        private final Queue<String> found = new ConcurrentLinkedQueue<>();
        private final WebClient client =
                WebClient.builder().filter(new IdempotencyFilter()).build();

        Hound() {
            BlockHound.builder()
                    .loadIntegrations()
                    // Locks that are held for an instant, and only while a cache or a pool of threads first fills.
                    .allowBlockingCallsInside(
                            "com.fasterxml.jackson.databind.deser.DeserializerCache",
                            "_createAndCacheValueDeserializer")
                    .allowBlockingCallsInside("java.util.concurrent.ThreadPoolExecutor", "addWorker")
                    // And the instant in which a chunk of an upload is queued for the thread that reads it.
                    .allowBlockingCallsInside("org.springframework.core.io.buffer.SubscriberInputStream", "onNext")
                    .blockingMethodCallback(
                            method -> found.add(method + " at " + Arrays.toString(new Throwable().getStackTrace())))
                    .install();
        }

        @PostMapping("/relay")
        Mono<String> relay(ServerWebExchange exchange) {
            return client.post()
                    .uri("http://127.0.0.1:" + exchange.getRequest().getURI().getPort() + "/direct")
                    .header("User-Id", "alice")
                    .retrieve()
                    .bodyToMono(String.class);
        }

        @GetMapping("/blocked")
        String blocked(@RequestParam boolean sleep) throws InterruptedException {
            if (sleep) {
                // This sleep is the blocking call that BlockHound must report.
                Thread.sleep(1);
            }
            return found.stream()
                    .filter(trace -> sleep || OURS.matcher(trace).find())
                    .collect(Collectors.joining("\n"));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "REDIS"})
    void aBlockingTransactionRollsBackAndIsThenCommittedOnce(Backend backend) {
        App app = APPS.on(backend);
        Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));
        Http request = app.keyed("/own-transaction", stub);

        assertThat(request.send().outcome()).isEqualTo("502");
        assertThat(Race.of(20, i -> request.send().outcome()))
                .containsOnlyOnce("201")
                .containsOnly("201", "201 replayed");
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @Test
    void theRecordsTransactionStaysOpenUntilTheResponseIsRendered() {
        Http request = APPS.on(Backend.POSTGRESQL).keyed("/unrenderable", Stub.plain());

        assertThat(Stream.generate(() -> request.send().outcome()).limit(3))
                .containsExactly("502", "200", "200 replayed");
    }

    @Test
    void aCallFromAnEventLoopThatHidesItsRequestRunsNothingAndNamesTheFix() {
        Stub stub = Stub.plain();

        assertThat(APPS.on(Backend.REDIS)
                        .post("/after-a-call?hop=false", stub)
                        .send()
                        .body())
                .contains("publishOn");
        assertThat(stub.runs()).isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"/service", "/stage", "/stage-form", "/blocking", "/elastic", "/after-a-call?hop=true"})
    void aGuardedServiceKnowsTheCallerOfAnUnguardedHandlerAndItsRefusalIsAProblem(String path) {
        Stub stub = Stub.plain();
        Http json = APPS.on(Backend.REDIS).post(path, stub);
        Http request =
                path.endsWith("form") ? json.body("application/x-www-form-urlencoded", "stubId=" + stub.id()) : json;

        assertThat(List.of(request.send().toString(), request.send().toString()))
                .containsOnly("200 1");
        assertThat(request.user("bob").send().outcome()).isEqualTo("409 duplicate");
    }

    @Test
    void withAutomaticContextPropagationEveryCallKnowsItsCaller() {
        Hooks.enableAutomaticContextPropagation();
        try {
            Stream.of("/stage", "/elastic", "/after-a-call?hop=true", "/after-a-call?hop=false")
                    .forEach(this::aGuardedServiceKnowsTheCallerOfAnUnguardedHandlerAndItsRefusalIsAProblem);
        } finally {
            Hooks.disableAutomaticContextPropagation();
        }
    }

    @Test
    void aBodyThatComesAsAMonoIsValidatedBeforeItsTokenIsSpent() {
        App app = APPS.on(Backend.REDIS);
        Http request = Http.post(app.port(), "/lazy").user("alice").token(app.token("alice"));

        assertThat(Stream.of("{'cents':-1}", "{'cents':'many'}", "{'cents':5}", "{'cents':5}")
                        .map(body -> request.json(body).send().outcome()))
                .containsExactly("502", "502", "200", "409 duplicate");
    }

    @ParameterizedTest
    @ValueSource(strings = {"/catching", "/catching-guarded"})
    void aControllersOwnCatchAllTakesAServicesFailureButNotItsRefusal(String path) {
        App app = APPS.on(Backend.REDIS);
        Http request = app.keyed(path, Stub.of(Stub.failingOnce(new IOException())));

        assertThat(request.send().outcome()).isEqualTo("501");
        assertThat(request.key("another").send().outcome()).isEqualTo("409 outcome-unknown");
    }

    @Test
    void aTimeLimitAroundTheGuardNeitherFreesTheKeyNorLeavesItBusy() {
        Stub slow = Stub.blocking(run -> {});
        Http request = APPS.on(Backend.REDIS).keyed("/limited", slow);

        assertThat(request.send().outcome()).isEqualTo("502");
        slow.awaitEntered();
        await().untilAsserted(() -> assertThat(request.send().outcome()).isEqualTo("409 in-progress"));
        slow.unblock();

        await().untilAsserted(() -> assertThat(request.send().outcome()).isEqualTo("409 duplicate"));
        assertThat(slow.runs()).isEqualTo(1);
    }

    @Test
    void aStagesMethodIsGuardedWhenAnEventLoopCallsIt() {
        Http request = APPS.on(Backend.REDIS).post("/stage", Stub.plain());

        assertThat(Race.of(10, i -> request.send().toString())).containsOnly("200 1");
    }

    @Test
    void locksHoldOnHandlersAndAReplayReleasesItsLock() {
        App app = APPS.on(Backend.REDIS);
        Http both = app.keyed("/both", Stub.plain());
        assertThat(Race.of(10, i -> both.send().outcome()))
                .containsOnlyOnce("200")
                .containsOnly("200", "200 replayed");

        Stub slow = Stub.blocking(run -> {});
        CompletableFuture<Http.Reply> first = app.post("/locked", slow).start();
        slow.awaitEntered();
        assertThat(app.post("/locked", slow).send().outcome()).isEqualTo("409 locked");
        slow.unblock();
        assertThat(first.join().toString()).isEqualTo("200 1");
    }

    @Test
    void aDirectWriteAndAnUnhandledErrorAreReplayed() {
        App app = APPS.on(Backend.REDIS);
        Http direct = app.keyed("/direct", Stub.plain());
        Http failing = app.keyed("/no-transaction", Stub.of(Stub.failingOnce(new IOException())));

        String first = direct.send().body();

        assertThat(direct.send().toString()).isEqualTo("202 replayed " + first).hasSizeGreaterThan(40);
        assertThat(List.of(failing.send().outcome(), failing.send().outcome())).containsExactly("500", "500 replayed");
    }

    @Test
    void securityComesFirstAndItsAnonymousUserIsNoCaller() {
        try (App app = Backend.MEMORY
                .setup(Secured.class)
                .with("security")
                .on(Web.NETTY)
                .start()) {
            Http stranger = app.keyed("/refunds", Stub.plain()).user("");
            Function<String, Http> as = name ->
                    stranger.header("Authorization", "Basic " + HttpHeaders.encodeBasicAuth(name, "secret", UTF_8));

            assertThat(Stream.of(
                                    stranger,
                                    as.apply("alice"),
                                    as.apply("alice"),
                                    as.apply("bob"),
                                    as.apply("alice").header("allowed", "false"))
                            .map(request -> request.send().outcome()))
                    .containsExactly("401 caller-unknown", "200", "200 replayed", "200", "403");
        }
    }

    @Test
    @Tag("once")
    void noEventLoopBlocks() {
        Setup setup = Backend.POSTGRESQL
                .setup(
                        Hound.class,
                        Handlers.class,
                        Desk.class,
                        Service.class,
                        Conformance.Orders.class,
                        FormTest.ReactiveDesk.class)
                .with("redis")
                .redisAt(Servers.REDIS.get().port())
                .set("idem.token.store", "redis")
                .set("idem.max-body-size", "10KB")
                .on(Web.NETTY)
                .jvm("-XX:+AllowRedefinitionToAddDeleteMethods");
        try (Forked app = setup.fork()) {
            Http base = Http.post(app.port(), "/").user("alice");
            for (String path :
                    List.of("/mono", "/future", "/own-transaction", "/both", "/service", "/stage", "/direct")) {
                Http request = base.path(path).json("{'stubId':'one'}");
                assertThat(Race.of(10, i -> request.key("k").send().status()))
                        .isSubsetOf(200, 201, 202, 409)
                        .anyMatch(status -> status < 300);
                assertThat(request.token(base.path("/idempotent-token").send().field("token"))
                                .send()
                                .status())
                        .isLessThan(300);
                request.send();
            }
            String part = "--b\r\nContent-Disposition: form-data; name=";
            assertThat(Stream.of(
                                    base.path("/locked").json("{'stubId':'one'}"),
                                    base.path("/relay"),
                                    base.path("/elastic").json("{'stubId':'one'}"),
                                    base.path("/raw").body("text/plain", "x".repeat(100_000)),
                                    base.path("/form").body("application/x-www-form-urlencoded", "name=a"),
                                    base.path("/upload")
                                            .body(
                                                    "multipart/form-data; boundary=b",
                                                    part + "\"name\"\r\n\r\na\r\n" + part
                                                            + "\"file\"; filename=\"f\"\r\n\r\n" + "x".repeat(500_000)
                                                            + "\r\n--b--\r\n"))
                            .map(request -> request.key("k").send().status()))
                    .containsOnly(200);

            assertThat(Http.get(app.port(), "/blocked?sleep=false").send().body())
                    .isEmpty();
            assertThat(Http.get(app.port(), "/blocked?sleep=true").send().body())
                    .contains("Thread.sleep");
        }
    }
}
