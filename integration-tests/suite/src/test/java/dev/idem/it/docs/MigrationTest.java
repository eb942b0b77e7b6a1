package dev.idem.it.docs;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.junit.jupiter.api.Test;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** The replacements that docs/migrating.md shows. */
class MigrationTest {

    @Retention(RetentionPolicy.RUNTIME)
    @Idempotent(from = Idempotent.From.ARGUMENTS, ttl = "5s")
    @interface RepeatSubmit {}

    @RestController
    static class Moved {
        private final Effects effects;

        Moved(Effects effects) {
            this.effects = effects;
        }

        @PostMapping("/token")
        @Idempotent(from = Idempotent.From.TOKEN)
        @Transactional
        Effects.Done token(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId());
        }

        @PostMapping("/window")
        @RepeatSubmit
        Effects.Done window(@RequestBody Effects.Job job) throws Exception {
            return effects.make(job.stubId());
        }

        @DistributedLock(name = "stock", key = "#sku", waitFor = "3s")
        @Transactional
        public void reserve(String sku) throws Exception {
            if (effects.count(sku) == 0) {
                effects.make(sku);
            }
        }
    }

    @Test
    void eachReplacementLeavesOneEffect() {
        try (App app = Backend.H2
                .setup(Moved.class)
                .set("idem.token.header", "Submit-Token")
                .start()) {
            Stub byToken = Stub.plain();
            Stub byWindow = Stub.plain();
            Stub byLock = Stub.plain();

            Race.assertOneEffect(
                    app.post("/token", byToken).header("Submit-Token", app.token("alice"))::send,
                    () -> app.rows(byToken));
            Race.assertOneEffect(app.post("/window", byWindow)::send, () -> app.rows(byWindow));
            Race.assertOneEffect(
                    () -> {
                        app.bean(Moved.class).reserve(byLock.id());
                        return null;
                    },
                    () -> app.rows(byLock));
        }
    }
}
