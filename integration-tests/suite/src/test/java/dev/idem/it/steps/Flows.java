package dev.idem.it.steps;

import dev.idem.Steps;
import dev.idem.spring.Idempotent;
import java.net.ConnectException;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Guarded methods whose steps are written by the test that calls them. A test may change them between runs, as a deployment would. */
class Flows {

    private static final Map<String, Flow> ALL = new ConcurrentHashMap<>();

    interface Flow {
        String run(Steps steps) throws Exception;
    }

    record Cart(String id, int amount) {}

    static class Declined extends RuntimeException {
        final String code;

        Declined(String code) {
            super("Declined: " + code);
            this.code = code;
        }

        static class Stolen extends Declined {
            Stolen() {
                super("stolen");
            }
        }
    }

    static Cart newCart() {
        return new Cart(UUID.randomUUID().toString(), 10);
    }

    static void define(Cart cart, Flow flow) {
        ALL.put(cart.id, flow);
    }

    private static String run(Cart cart) throws Exception {
        return ALL.get(cart.id).run(Steps.current());
    }

    @Idempotent(
            key = "#cart.id",
            effects = Idempotent.Effects.STEPS,
            keepOn = Declined.class,
            retryOn = ConnectException.class)
    public String byRepeat(Cart cart) throws Exception {
        return run(cart);
    }

    @Idempotent(key = "#cart.id", effects = Idempotent.Effects.STEPS, ttl = "1ms")
    public String forgottenAtOnce(Cart cart) throws Exception {
        return run(cart);
    }

    @Idempotent(key = "#cart.id", effects = Idempotent.Effects.STEPS, unless = "#result == 'refused'")
    public String unlessRefused(Cart cart) throws Exception {
        return run(cart);
    }

    @Idempotent(
            name = "checkout",
            key = "#cart.id",
            effects = Idempotent.Effects.STEPS,
            resumeWithin = "1h",
            keepOn = Declined.class)
    public String byItself(Cart cart) throws Exception {
        return run(cart);
    }

    @Idempotent(name = "hurried", key = "#cart.id", effects = Idempotent.Effects.STEPS, resumeWithin = "300ms")
    public String inAHurry(Cart cart) throws Exception {
        return run(cart);
    }

    @RestController
    static class Handlers {

        private final Flows service;

        Handlers(Flows service) {
            this.service = service;
        }

        @PostMapping("/steps")
        @Idempotent(effects = Idempotent.Effects.STEPS)
        String withSteps(@RequestBody Cart cart) throws Exception {
            return run(cart);
        }

        @PostMapping("/checkout")
        String overAService(@RequestBody Cart cart) throws Exception {
            return service.byItself(cart);
        }
    }
}
