package dev.idem.it.upgrade;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Attempt;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.servers.Http;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** An application that runs on this release and on the first, with a call of each kind that format 2 stores differently. */
@RestController
@Import({BothReleases.Service.class, BothReleases.Twins.class})
class BothReleases {

    /** The calls that end with a result. */
    static final List<String> CALLS = List.of("content", "bytes", "joined", "wrapped", "arguments", "twin", "lambda");

    /** The calls that a handler guards, under an {@code Idempotency-Key} or by its request. */
    static final List<String> REQUESTS = List.of("/plain", "/twin", "/form", "/empty");

    record Payout(String number, BigDecimal amount) {}

    record Receipt(String release, List<Long> lines) {}

    static final class Sku {
        public final String code;

        Sku(String code) {
            this.code = code;
        }

        @Override
        public String toString() {
            return "Sku(" + code + ")";
        }
    }

    /** The work of all calls. While it is told to hold, it waits with its key or lock. */
    static class Service {
        private final String release;
        private final Semaphore gate = new Semaphore(0);
        private final AtomicInteger runs = new AtomicInteger();
        private volatile boolean holding;

        Service(@Value("${test.release}") String release) {
            this.release = release;
        }

        public Receipt work() throws InterruptedException {
            runs.incrementAndGet();
            if (holding) {
                holding = false;
                assertThat(gate.tryAcquire(60, TimeUnit.SECONDS)).isTrue();
            }
            return new Receipt(release, List.of(1L));
        }

        public int control(String what) {
            holding |= what.equals("hold");
            gate.release(what.equals("resume") ? 1 : 0);
            return runs.get();
        }

        @Idempotent(key = "#payout.number", waitFor = "0s")
        public Receipt content(Payout payout) throws Exception {
            return work();
        }

        @Idempotent(key = "#id", waitFor = "0s", ignore = "id")
        public Receipt bytes(ByteBuffer id, Payout payout) throws Exception {
            return work();
        }

        @Idempotent(key = "#sku", waitFor = "0s")
        @Transactional
        public Receipt joined(Sku sku, Payout payout) throws Exception {
            return work();
        }

        @Idempotent(key = "'shop:' + #sku", waitFor = "0s")
        public Receipt wrapped(Sku sku, Payout payout) throws Exception {
            return work();
        }

        @Idempotent(
                from = Idempotent.From.ARGUMENTS,
                ttl = "1h",
                waitFor = "0s",
                onDuplicate = Idempotent.OnDuplicate.REPLAY)
        public Receipt arguments(Payout payout) throws Exception {
            return work();
        }

        @DistributedLock(key = "#sku")
        public Receipt locked(Sku sku) throws Exception {
            return work();
        }

        @Idempotent(key = "#sku", recover = "find")
        public String charge(Sku sku, Payout payout) {
            throw new IllegalStateException(Attempt.current().derivedKey("charge"));
        }

        public Optional<String> find(Sku sku, Payout payout) {
            return Optional.of(Attempt.current().derivedKey("charge"));
        }
    }

    static class Sender {

        @Idempotent(key = "#payout.number", waitFor = "0s", ignore = "service")
        public Receipt send(Payout payout, Service service) throws Exception {
            return service.work();
        }
    }

    static class Twins {

        @Bean
        Sender sms() {
            return new Sender();
        }

        @Bean
        Sender mail() {
            return new Sender();
        }
    }

    private final Service service;
    private final Sender sms;
    private final Idem idem;

    BothReleases(Service service, @Qualifier("sms") Sender sms, Idem idem) {
        this.service = service;
        this.sms = sms;
        this.idem = idem;
    }

    /** Returns the release that ran the call, or else why it was refused. */
    static String call(int port, String call, int number, int amount) {
        if (REQUESTS.contains(call)) {
            Http request = Http.post(port, call).user("alice").key("k" + number).header("Channel", "card");
            Http.Reply reply = (switch (call) {
                        case "/form" -> request.body("application/x-www-form-urlencoded", "a=%B6%A9&amount=" + amount);
                        case "/empty" -> request.path("/empty?number=" + number).json("");
                        default -> request.json("{\"amount\":" + amount + "}");
                    })
                    .send();
            return reply.status() == 200 ? reply.body() : reply.field("code");
        }
        return Http.post(port, "/call/" + call + "/" + number + "/" + amount)
                .user("alice")
                .send()
                .body();
    }

    /** Returns the number of runs on the instance. */
    static int control(int port, String what) {
        return Integer.parseInt(Http.post(port, "/control/" + what).send().body());
    }

    @PostMapping({"/plain", "/twin", "/form"})
    @Idempotent(waitFor = "0s")
    String handle() throws InterruptedException {
        return service.work().release();
    }

    @PostMapping(path = "/twin", headers = "Channel")
    @Idempotent(waitFor = "0s")
    String handleByChannel() throws InterruptedException {
        return service.work().release();
    }

    @PostMapping("/empty")
    @Idempotent(
            from = Idempotent.From.ARGUMENTS,
            ttl = "1h",
            waitFor = "0s",
            onDuplicate = Idempotent.OnDuplicate.REPLAY)
    String handleByRequest() throws InterruptedException {
        return service.work().release();
    }

    @PostMapping("/control/{what}")
    int control(@PathVariable String what) {
        return service.control(what);
    }

    @PostMapping("/call/{call}/{number}/{amount}")
    String call(@PathVariable String call, @PathVariable int number, @PathVariable int amount) throws Exception {
        Payout payout = new Payout("n" + number, BigDecimal.valueOf(amount));
        Sku sku = new Sku("s" + number);
        try {
            return switch (call) {
                case "content" -> service.content(payout).release();
                case "bytes" ->
                    service.bytes(ByteBuffer.allocate(number), payout).release();
                case "joined" -> service.joined(sku, payout).release();
                case "wrapped" -> service.wrapped(sku, payout).release();
                case "arguments" -> service.arguments(payout).release();
                case "twin" -> sms.send(payout, service).release();
                case "lambda" ->
                    idem.guard("lambda", "n" + number)
                            .waitFor(Duration.ZERO)
                            .content(payout)
                            .call(Receipt.class, service::work)
                            .release();
                case "locked" -> service.locked(sku).release();
                default -> service.charge(sku, payout);
            };
        } catch (IdemException refusal) {
            return refusal.code();
        } catch (IllegalStateException failure) {
            return failure.getMessage();
        }
    }
}
