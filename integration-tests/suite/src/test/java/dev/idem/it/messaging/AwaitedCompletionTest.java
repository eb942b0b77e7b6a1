package dev.idem.it.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.spi.Observer;
import dev.idem.spring.Idempotent;
import dev.idem.store.Store;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;

/** A message is acknowledged only once the store has confirmed its record, whatever its key is made of. */
@Tag("once")
class AwaitedCompletionTest {

    static class Threads implements Observer {
        final CompletableFuture<Thread> ofWork = new CompletableFuture<>();
        final CompletableFuture<Thread> ofConfirmation = new CompletableFuture<>();

        @Override
        public void storeCalled(Store store, String command, long nanos) {
            if (command.equals("finish")) {
                ofConfirmation.complete(Thread.currentThread());
            }
        }
    }

    static class Listener {
        private final Threads threads;

        Listener(Threads threads) {
            this.threads = threads;
        }

        @JmsListener(destination = "awaited")
        @Idempotent(key = "#orderNo", whenInDoubt = Idempotent.WhenInDoubt.HOLD)
        public void ship(String orderNo) {
            threads.ofWork.complete(Thread.currentThread());
        }
    }

    @Test
    void aListenerWithABusinessKeyWaitsForItsCompletion() throws Exception {
        try (App app = Backend.POSTGRESQL
                .setup(Listener.class, Threads.class)
                .withoutWeb()
                .with("jms")
                .start()) {
            Threads threads = app.bean(Threads.class);

            app.bean(JmsTemplate.class).convertAndSend("awaited", "order-1");

            assertThat(threads.ofConfirmation.get(30, TimeUnit.SECONDS)).isSameAs(threads.ofWork.join());
        }
    }
}
