package dev.idem.cloud;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.Attempt;
import dev.idem.SetupException;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import dev.idem.spring.client.IdempotencyCapability;
import dev.idem.spring.client.RetrySettings;
import feign.AsyncFeign;
import feign.Feign;
import feign.FeignException;
import feign.HeaderMap;
import feign.Headers;
import feign.InvocationHandlerFactory;
import feign.Request;
import feign.RequestInterceptor;
import feign.RequestLine;
import feign.RequestTemplate;
import feign.RetryableException;
import feign.Retryer;
import feign.Target;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.Timeout;
import org.springframework.cloud.openfeign.EnableFeignClients;
import org.springframework.cloud.openfeign.FeignClient;
import org.springframework.context.annotation.Bean;
import org.springframework.http.ResponseEntity;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** One application is both the guarded payment service and its caller. Requests go through a link that can lose a response. */
@Timeout(120)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class FeignTest {

    private static final String KEY = "Idempotency-Key";
    private static final RetrySettings ONE_TRY =
            RetrySettings.DEFAULTS.trying(1, Duration.ofMillis(1), Duration.ofMillis(1));
    private static final RetrySettings PATIENT =
            RetrySettings.DEFAULTS.trying(100, Duration.ofMillis(10), Duration.ofSeconds(5));

    /** The values of the key's header in each request that has reached the server. */
    private static final List<List<String>> KEYS = new CopyOnWriteArrayList<>();

    private static final AtomicReference<Thread> SENDER = new AtomicReference<>();

    private static final RequestInterceptor SIGN_IN = template -> {
        if (!template.headers().containsKey("User-Id")) {
            template.header("User-Id", "checkout");
        }
    };

    private static Shop shop;
    private static FaultyLink link;

    private final Order order = Order.fresh();

    @Headers("Content-Type: application/json")
    interface Gateway {
        @RequestLine("POST /charges")
        String charge(String order);

        @RequestLine("POST /charges")
        String chargeWith(@HeaderMap Map<String, String> headers, String order);

        @RequestLine("POST /conflicts")
        String conflict();

        @RequestLine("POST /broken")
        String broken();

        @RequestLine("GET /health")
        String health();
    }

    /** Only the load balancer retries for this client. */
    @FeignClient(name = "balanced", configuration = Balanced.Keys.class)
    interface Balanced {
        @PostMapping("/charges")
        String charge(@RequestBody Order order);

        default String chargeByDefault(Order order) {
            return charge(order);
        }

        class Keys {
            @Bean
            IdempotencyCapability idempotency() {
                return new IdempotencyCapability(ONE_TRY);
            }
        }
    }

    @RestController
    @EnableFeignClients(clients = {Payments.class, Balanced.class})
    static class Server {
        private final Shop.Work work;

        Server(Shop.Work work) {
            this.work = work;
        }

        @Bean
        static Filter keyLog() {
            return (request, response, chain) -> {
                KEYS.add(Collections.list(((HttpServletRequest) request).getHeaders(KEY)));
                chain.doFilter(request, response);
            };
        }

        @Bean
        static RequestInterceptor signIn() {
            return SIGN_IN;
        }

        @Bean
        static RequestInterceptor senderLog() {
            return template -> SENDER.set(Thread.currentThread());
        }

        @PostMapping("/charges")
        @Idempotent
        @Transactional
        public String charge(@RequestBody Order order) {
            work.on(order);
            return "charged " + order.orderNo();
        }

        @PostMapping("/conflicts")
        public ResponseEntity<String> conflict() {
            return ResponseEntity.status(409).body("sold out");
        }

        @PostMapping("/broken")
        public void broken(HttpServletResponse response) throws IOException {
            response.getWriter().write("half");
            response.flushBuffer();
            throw new IllegalStateException("The response breaks off");
        }

        @GetMapping("/health")
        public String health() {
            return "up";
        }
    }

    static class Checkout {
        @Idempotent(key = "#orderNo", ignore = "calls")
        @Transactional
        public void complete(String orderNo, Runnable calls) {
            calls.run();
        }
    }

    @BeforeAll
    static void start() {
        int port = Machine.freePort();
        link = new FaultyLink(port);
        String instances = "spring.cloud.discovery.client.simple.instances.";
        shop = new Shop()
                .set("spring.main.web-application-type", "servlet")
                .set("server.address", Machine.LOOPBACK)
                .set("server.port", port)
                .set("server.shutdown", "immediate")
                .set("idem.caller-header", "User-Id")
                .set("idem.wait-for", "0s")
                .set(instances + "payments[0].uri", address())
                .set(instances + "balanced[0].uri", address())
                .set("spring.cloud.loadbalancer.clients.balanced.retry.retry-on-all-operations", true)
                .set("spring.cloud.openfeign.circuitbreaker.enabled", true)
                .set("resilience4j.timelimiter.configs.default.timeout-duration", "100s")
                .start(Server.class, Checkout.class);
    }

    @AfterAll
    static void stop() throws IOException {
        shop.close();
        link.close();
    }

    @BeforeEach
    void forgetKeys() {
        KEYS.clear();
    }

    @Test
    void aLostResponseIsAskedForAgainUnderTheSameKey() {
        link.loseReplyTo(order.orderNo());

        assertThat(shop.bean(Payments.class).charge(order)).isEqualTo("charged " + order.orderNo());

        assertOneChargeFromTwoRequests();
        assertThat(KEYS.get(0).get(0)).matches("\"[0-9a-f-]{36}\"");
    }

    @Test
    void feignsOwnRetryKeepsTheKey() {
        link.loseReplyTo(order.orderNo());

        gateway(retrying(), ONE_TRY).charge(order.json());

        assertOneChargeFromTwoRequests();
    }

    @Test
    void anInterceptorThatMakesANewKeyForEachTryChargesTwiceUnlessTheCapabilityKeepsItsFirst() {
        RequestInterceptor newKey = template ->
                template.removeHeader(KEY).header(KEY, UUID.randomUUID().toString());
        Order unprotected = Order.fresh();
        link.loseReplyTo(unprotected.orderNo());
        retrying()
                .requestInterceptor(SIGN_IN)
                .requestInterceptor(newKey)
                .target(Gateway.class, address())
                .charge(unprotected.json());
        assertThat(shop.rowsOf(unprotected)).isEqualTo(2);
        KEYS.clear();

        link.loseReplyTo(order.orderNo());
        gateway(retrying().requestInterceptor(newKey), ONE_TRY).charge(order.json());

        assertOneChargeFromTwoRequests();
    }

    @Test
    void theLoadBalancersRetryKeepsTheKey() {
        link.loseReplyTo(order.orderNo());

        shop.bean(Balanced.class).charge(order);

        assertOneChargeFromTwoRequests();
    }

    @Test
    void aBuilderThatSetsItsOwnHandlerLastStillHasOneKeyForEachCall() {
        Feign.Builder builder = new Feign.Builder() {
            @Override
            public Feign internalBuild() {
                invocationHandlerFactory(new InvocationHandlerFactory.Default());
                return super.internalBuild();
            }
        };
        Gateway gateway = gateway(builder.retryer(new Retryer.Default(1, 1, 3)), ONE_TRY);
        link.loseReplyTo(order.orderNo());

        gateway.charge(order.json());
        assertOneChargeFromTwoRequests();

        gateway.charge(order.json());
        assertThat(shop.rowsOf(order)).isEqualTo(2);
    }

    @Test
    void aGuardedCallerThatRollsBackAndIsRetriedChargesOnceFromACircuitBreakersThread() {
        rollBackAndRetry(() -> shop.bean(Payments.class).charge(order));

        assertThat(SENDER.get()).isNotNull().isNotSameAs(Thread.currentThread());
        assertOneChargeFromTwoRequests();
    }

    @Test
    void aDefaultMethodOnACircuitBreakersThreadHasTheDerivedKeyToo() {
        rollBackAndRetry(() -> shop.bean(Balanced.class).chargeByDefault(order));

        assertOneChargeFromTwoRequests();
    }

    @Test
    void aSecondRequestToOnePathIsRefusedAlsoIfFeignRetriedTheFirst() {
        Gateway gateway = gateway(retrying(), ONE_TRY);
        link.loseReplyTo(order.orderNo());

        guarded(() -> {
            gateway.charge(order.json());
            assertThatThrownBy(() -> gateway.charge(order.json())).hasMessageContaining("already sent POST /charges");
            assertThat(KEYS.get(0)).containsExactly('"' + Attempt.current().derivedKey("POST /charges #1") + '"');
        });

        assertOneChargeFromTwoRequests();
    }

    @Test
    void theCallersOwnRetryKeepsTheDerivedKeyOnlyWithTheSameBody() {
        Gateway gateway = gateway(Feign.builder().retryer(Retryer.NEVER_RETRY), ONE_TRY);
        link.loseReplyTo(order.orderNo());

        guarded(() -> {
            assertThatThrownBy(() -> gateway.charge(order.json())).isInstanceOf(RetryableException.class);
            assertThatThrownBy(() -> gateway.charge(Order.fresh().json())).hasMessageContaining("already sent");
            gateway.charge(order.json());
        });

        assertOneChargeFromTwoRequests();
    }

    @Test
    void aResponseThatBreaksOffMayBeAskedForAgain() {
        Gateway gateway = gateway(Feign.builder(), ONE_TRY);

        guarded(() -> {
            assertThatThrownBy(gateway::broken).isInstanceOf(FeignException.class);
            assertThatThrownBy(gateway::broken).isInstanceOf(FeignException.class);
        });

        assertThat(KEYS).hasSize(2).containsOnly(KEYS.get(0));
    }

    @Test
    void aKeyOfTheApplicationsIsSentAsItIsInAnyLetterCase() {
        Gateway gateway = gateway(Feign.builder(), PATIENT);

        guarded(() -> {
            gateway.chargeWith(Map.of("idempotency-key", order.orderNo()), order.json());
            gateway.chargeWith(Map.of("IDEMPOTENCY-KEY", order.orderNo()), order.json());
        });

        assertOneChargeFromTwoRequests();
        assertThat(KEYS.get(0)).containsExactly(order.orderNo());
    }

    @Test
    void twoCallsHaveTwoKeysEvenIfTheirTargetReusesOneTemplate() {
        AtomicReference<RequestTemplate> first = new AtomicReference<>();
        Gateway gateway = Feign.builder()
                .requestInterceptor(SIGN_IN)
                .addCapability(new IdempotencyCapability())
                .target(new Target.HardCodedTarget<>(Gateway.class, address()) {
                    @Override
                    public Request apply(RequestTemplate template) {
                        first.compareAndSet(null, template);
                        return super.apply(first.get());
                    }
                });

        gateway.charge(order.json());
        gateway.charge(order.json());

        assertThat(shop.rowsOf(order)).isEqualTo(2);
    }

    @Test
    void aCallThatMeetsItsRunningCopyTriesAgainAndGetsItsResponse() {
        Gateway gateway = gateway(Feign.builder().retryer(Retryer.NEVER_RETRY), PATIENT);
        Supplier<String> call = () -> gateway.chargeWith(Map.of(KEY, order.orderNo()), order.json());
        AtomicReference<CompletableFuture<String>> copy = new AtomicReference<>();
        shop.script(order, run -> {
            if (run == 1) {
                shop.await(1, "in-progress", () -> copy.set(CompletableFuture.supplyAsync(call)));
            }
        });

        assertThat(call.get()).isEqualTo(copy.get().join());
        assertThat(shop.rowsOf(order)).isEqualTo(1);
    }

    @Test
    void otherContentIsRefusedWithNoRetryAndAnotherCallerIsChargedForItself() {
        Gateway gateway = gateway(Feign.builder(), PATIENT);
        Map<String, String> alice = Map.of(KEY, order.orderNo(), "User-Id", "alice");
        gateway.chargeWith(alice, order.json());

        assertThatThrownBy(() -> gateway.chargeWith(alice, Order.fresh().json()))
                .isInstanceOfSatisfying(
                        FeignException.class, e -> assertThat(e.contentUTF8()).contains("key-reused"));
        gateway.chargeWith(Map.of(KEY, order.orderNo(), "User-Id", "bob"), order.json());

        assertThat(KEYS).hasSize(3);
        assertThat(shop.rowsOf(order)).isEqualTo(2);
    }

    /** This runs last, since it leaves the pool with a short timeout and broken connections. */
    @Test
    @org.junit.jupiter.api.Order(Integer.MAX_VALUE)
    void aCallOutlastsAnOutageOfTheServersStore() {
        shop.bean(HikariDataSource.class).setConnectionTimeout(250);
        Gateway gateway = gateway(Feign.builder().retryer(Retryer.NEVER_RETRY), PATIENT);
        AtomicReference<CompletableFuture<String>> call = new AtomicReference<>();
        shop.toStore.down(true);
        try {
            shop.await(
                    1,
                    "store-unavailable",
                    () -> call.set(CompletableFuture.supplyAsync(() -> gateway.charge(order.json()))));
        } finally {
            shop.toStore.down(false);
        }

        assertThat(call.get().join()).isEqualTo("charged " + order.orderNo());
        assertThat(KEYS).hasSizeGreaterThan(1).containsOnly(KEYS.get(0));
        assertThat(shop.rowsOf(order)).isEqualTo(1);
    }

    @Test
    void aFirstCallIsTheSameWithAndWithoutTheCapability() {
        assertThat(traceOf(Feign.builder().addCapability(new IdempotencyCapability())))
                .isEqualTo(traceOf(Feign.builder()))
                .contains("up", "rows 1", "Conflict sold out", "equal true");
    }

    @Test
    void onlyAPostOrPatchGetsAKey() {
        gateway(Feign.builder(), PATIENT).health();

        assertThat(KEYS).containsExactly(List.of());
    }

    @Test
    void anAsynchronousClientIsRefusedWhenItIsBuilt() {
        assertThatThrownBy(() -> AsyncFeign.builder()
                        .addCapability(new IdempotencyCapability())
                        .build())
                .rootCause()
                .isInstanceOf(SetupException.class)
                .hasMessageContaining("Feign.builder()");
    }

    private static List<String> traceOf(Feign.Builder builder) {
        List<String> events = new ArrayList<>();
        Gateway gateway = builder.requestInterceptor(SIGN_IN)
                .requestInterceptor(template -> events.add("intercepted " + template.url()))
                .target(Gateway.class, address());
        Order order = Order.fresh();
        events.add(gateway.health());
        events.add(
                gateway.chargeWith(Map.of(KEY, order.orderNo()), order.json()).replace(order.orderNo(), ""));
        events.add("rows " + shop.rowsOf(order));
        FeignException conflict = (FeignException) catchThrowable(gateway::conflict);
        events.add(conflict.getClass().getSimpleName() + " " + conflict.contentUTF8());
        events.add("equal " + List.of(gateway).contains(gateway));
        events.add(gateway.toString());
        return events;
    }

    private void rollBackAndRetry(Runnable charge) {
        assertThatThrownBy(() -> guarded(() -> {
                    charge.run();
                    throw new IllegalStateException("The checkout rolls back");
                }))
                .hasMessage("The checkout rolls back");
        guarded(charge);
    }

    private void guarded(Runnable calls) {
        shop.bean(Checkout.class).complete(order.orderNo(), calls);
    }

    private void assertOneChargeFromTwoRequests() {
        assertThat(shop.rowsOf(order)).isEqualTo(1);
        assertThat(KEYS).hasSize(2).containsOnly(KEYS.get(0));
        assertThat(KEYS.get(0)).hasSize(1);
    }

    private static Feign.Builder retrying() {
        return Feign.builder().retryer(new Retryer.Default(1, 1, 3));
    }

    private static Gateway gateway(Feign.Builder builder, RetrySettings settings) {
        return builder.requestInterceptor(SIGN_IN)
                .addCapability(new IdempotencyCapability(settings))
                .target(Gateway.class, address());
    }

    private static String address() {
        return "http://" + Machine.LOOPBACK + ":" + link.port();
    }
}
