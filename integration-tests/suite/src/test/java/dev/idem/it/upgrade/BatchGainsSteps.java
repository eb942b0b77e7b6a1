package dev.idem.it.upgrade;

import static dev.idem.spring.Idempotent.Effects.STEPS;
import static dev.idem.spring.Idempotent.WhenInDoubt.RERUN;

import dev.idem.IdemException;
import dev.idem.Steps;
import dev.idem.it.rig.Stub;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArraySet;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.KafkaListenerErrorHandler;
import org.springframework.kafka.listener.ListenerExecutionFailedException;
import org.springframework.messaging.Message;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** An operation that is a batch listener on the first release, and runs keys in doubt again, and has steps on this one. */
final class BatchGainsSteps {

    /** Tells the test what the listener has run or refused. */
    @RestController("events")
    static class Events implements KafkaListenerErrorHandler {
        final Set<String> all = new CopyOnWriteArraySet<>();

        @GetMapping("/events")
        String all() {
            return String.join(", ", all);
        }

        @Override
        public Object handleError(Message<?> message, ListenerExecutionFailedException failure) {
            all.add(
                    failure.getCause() instanceof IdemException refusal
                            ? refusal.code()
                            : String.valueOf(failure.getCause()));
            return null;
        }
    }

    static class Before {
        private final Events events;

        Before(Events events) {
            this.events = events;
        }

        @KafkaListener(id = "${test.topic}", topics = "${test.topic}", batch = "true", errorHandler = "events")
        @Idempotent(name = "labels", key = "#item", waitFor = "0s", whenInDoubt = RERUN)
        public void print(List<String> ids) {
            ids.forEach(id -> events.all.add("ran " + id));
        }
    }

    static class After {
        @Idempotent(name = "labels", key = "#id", effects = STEPS)
        public int print(String id) throws Exception {
            return Steps.current().remote("print", Integer.class, key -> Stub.run(id));
        }
    }

    private BatchGainsSteps() {}
}
