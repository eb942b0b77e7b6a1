package dev.idem.it.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import org.junit.jupiter.api.Test;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;

/** A listener that is refused further in has already begun, unlike one that waits for its own key or lock. */
class InnerRefusalTest {

    static class Notifier {
        private final Idem idem;

        Notifier(Idem idem) {
            this.idem = idem;
        }

        /** Each run of the stub stands for a text message to a customer. */
        @JmsListener(destination = "notices")
        @Idempotent(key = "#stubId", whenInDoubt = Idempotent.WhenInDoubt.HOLD)
        public void notifyCustomer(String stubId) throws Exception {
            Stub.run(stubId);
            idem.lock("customer", stubId).run(() -> {});
        }
    }

    @Test
    void aListenerThatMeetsABusyLockAfterAnEffectDoesNotRepeatIt() {
        try (App app = Backend.POSTGRESQL
                .setup(Notifier.class)
                .withoutWeb()
                .with("jms")
                .start()) {
            Idem idem = app.bean(Idem.class);
            JmsTemplate jms = app.bean(JmsTemplate.class);
            Stub notice = Stub.plain();

            idem.lock("customer", notice.id()).run(() -> {
                jms.convertAndSend("notices", notice.id());
                Machine.until(
                        "a verdict",
                        () -> notice.runs() > 1 || !idem.keysInDoubt(1).isEmpty());
            });
            assertThat(notice.runs()).isEqualTo(1);

            assertThat(idem.settleAsDone(idem.keysInDoubt(1).get(0))).isTrue();
            Drain.bySentinel(1, sentinel -> jms.convertAndSend("notices", sentinel.id()))
                    .assertFinalCount(notice::runs, 1);
        }
    }
}
