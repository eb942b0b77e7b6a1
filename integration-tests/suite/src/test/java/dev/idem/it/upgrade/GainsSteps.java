package dev.idem.it.upgrade;

import static dev.idem.spring.Idempotent.Effects.STEPS;
import static dev.idem.spring.Idempotent.WhenInDoubt.RERUN;

import dev.idem.IdemException;
import dev.idem.Steps;
import dev.idem.it.rig.Forked;
import dev.idem.it.upgrade.BothReleases.Sku;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.context.annotation.Import;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** An application whose methods run a key in doubt again on the first release, and have steps on this one. */
@RestController
@Import(GainsSteps.Receiver.class)
class GainsSteps {

    /** The first has the same id and content in both formats, the second another content, and the third another id. */
    static final List<String> CALLS = List.of("rerun", "recovered", "wrapped");

    /** What the work does on one instance. */
    static class Receiver {
        final AtomicInteger requests = new AtomicInteger();
        volatile String behaviour = "answers";

        String send() {
            requests.incrementAndGet();
            if (behaviour.equals("hangs")) {
                Forked.hangUntilKilled();
            }
            if (behaviour.equals("fails")) {
                throw new IllegalStateException("failed");
            }
            return "done";
        }
    }

    abstract static class Service {
        @Autowired
        Receiver receiver;

        public abstract String rerun(String key);

        public abstract String recovered(String key);

        public abstract String wrapped(Sku key);
    }

    static class Before extends Service {

        @Override
        @Idempotent(name = "rerun", key = "#key", ignore = "key", waitFor = "0s", whenInDoubt = RERUN)
        public String rerun(String key) {
            return receiver.send();
        }

        @Override
        @Idempotent(name = "recovered", key = "#key", waitFor = "0s", recover = "find")
        public String recovered(String key) {
            return receiver.send();
        }

        public Optional<String> find(String key) {
            return Optional.empty();
        }

        @Override
        @Idempotent(name = "wrapped", key = "#key", waitFor = "0s", whenInDoubt = RERUN)
        public String wrapped(Sku key) {
            return receiver.send();
        }
    }

    static class After extends Service {

        @Override
        @Idempotent(name = "rerun", key = "#key", ignore = "key", waitFor = "0s", effects = STEPS)
        public String rerun(String key) {
            return sendInAStep();
        }

        @Override
        @Idempotent(name = "recovered", key = "#key", waitFor = "0s", effects = STEPS, resumeWithin = "1h")
        public String recovered(String key) {
            return sendInAStep();
        }

        @Override
        @Idempotent(name = "wrapped", key = "#key", waitFor = "0s", effects = STEPS)
        public String wrapped(Sku key) {
            return sendInAStep();
        }

        private String sendInAStep() {
            return Steps.current().remote("send", String.class, key -> receiver.send());
        }
    }

    private final Service service;
    private final Receiver receiver;

    GainsSteps(Service service, Receiver receiver) {
        this.service = service;
        this.receiver = receiver;
    }

    /** Its response is the call's result, its failure, or why it was refused. */
    static Http request(int port, String call, String key) {
        return Http.post(port, "/call/" + call + "/" + key).user("alice");
    }

    /** Sets the behaviour of an instance's receiver, and returns how many requests that has had. */
    static int receiver(int port, String behaviour) {
        return Integer.parseInt(Http.post(port, "/receiver/" + behaviour).send().body());
    }

    @PostMapping("/receiver/{behaviour}")
    int behave(@PathVariable String behaviour) {
        receiver.behaviour = behaviour;
        return receiver.requests.get();
    }

    @PostMapping("/call/{call}/{key}")
    String call(@PathVariable String call, @PathVariable String key) {
        try {
            return switch (call) {
                case "rerun" -> service.rerun(key);
                case "recovered" -> service.recovered(key);
                default -> service.wrapped(new Sku(key));
            };
        } catch (IdemException refusal) {
            return refusal.code();
        } catch (IllegalStateException failure) {
            return failure.getMessage();
        }
    }
}
