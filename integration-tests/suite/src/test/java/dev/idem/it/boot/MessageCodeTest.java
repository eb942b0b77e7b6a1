package dev.idem.it.boot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Output;
import dev.idem.spring.Idempotent;
import java.util.Locale;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MessageCodeTest {

    @RegisterExtension
    final Output output = new Output();

    static class Coupons {
        @Idempotent(from = Idempotent.From.ARGUMENTS, ttl = "1h", message = "{no.such.code}")
        public void claim(String id) {}
    }

    @ParameterizedTest
    @ValueSource(strings = {"refusals", "no-such-bundle"})
    void anUnknownCodeIsLoggedAtStartUpAndNeverShown(String bundle) {
        try (App app = Backend.H2
                .setup(Coupons.class)
                .set("spring.messages.basename", bundle)
                .set("spring.messages.use-code-as-default-message", true)
                .withoutWeb()
                .start()) {
            assertThat(output.toString()).contains("message code no.such.code");
            app.bean(Coupons.class).claim("a");

            IdemException refusal =
                    (IdemException) catchThrowable(() -> app.bean(Coupons.class).claim("a"));

            assertThat(refusal.userMessage(Locale.ENGLISH)).isEqualTo("This was already submitted.");
        }
    }
}
