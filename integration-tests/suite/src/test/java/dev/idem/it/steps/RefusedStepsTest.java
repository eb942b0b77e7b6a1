package dev.idem.it.steps;

import static dev.idem.spring.Idempotent.Effects.STEPS;
import static org.assertj.core.api.Assertions.assertThat;

import com.baomidou.dynamic.datasource.annotation.DSTransactional;
import dev.idem.SetupException;
import dev.idem.it.rig.Backend;
import dev.idem.spring.Idempotent;
import dev.idem.spring.OutboxHandler;
import java.security.Principal;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Scope;
import org.springframework.context.annotation.ScopedProxyMode;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** Each method that cannot have steps, be resumed or handle the outbox stops the application, with its fix. */
@Tag("wide")
@Timeout(60)
class RefusedStepsTest {

    static class Later {
        @Idempotent(key = "#id", effects = STEPS)
        public CompletableFuture<String> pay(String id) {
            return CompletableFuture.completedFuture(id);
        }
    }

    static class ByArguments {
        @Idempotent(from = Idempotent.From.ARGUMENTS, effects = STEPS)
        public void pay(String id) {}
    }

    static class OptionalKey {
        @Idempotent(key = "#id", effects = STEPS, required = false)
        public void pay(String id) {}
    }

    @Transactional
    static class InTransaction {
        @Idempotent(key = "#id", effects = STEPS)
        public void pay(String id) {}
    }

    static class InDynamicTransaction {
        @Idempotent(key = "#id", effects = STEPS)
        @DSTransactional
        public void pay(String id) {}
    }

    static class Recovered {
        @Idempotent(key = "#id", effects = STEPS, recover = "find")
        public void pay(String id) {}
    }

    static class Rerun {
        @Idempotent(key = "#id", effects = STEPS, whenInDoubt = Idempotent.WhenInDoubt.RERUN)
        public void pay(String id) {}
    }

    static class NoProgress {
        @Idempotent(name = "pay", key = "#id", resumeWithin = "1h")
        public void pay(String id) {}
    }

    @RestController
    static class Handler {
        @PostMapping("/pay")
        @Idempotent(name = "pay", key = "#id", effects = STEPS, resumeWithin = "1h")
        public void pay(String id) {}
    }

    static class Unnamed {
        @Idempotent(key = "#id", effects = STEPS, resumeWithin = "1h")
        public void pay(String id) {}
    }

    static class Credential {
        @Idempotent(name = "pay", key = "#id", effects = STEPS, resumeWithin = "1h")
        public void pay(String id, Principal user) {}
    }

    @Scope("prototype")
    static class Prototype {
        @Idempotent(name = "pay", key = "#id", effects = STEPS, resumeWithin = "1h")
        public void pay(String id) {}
    }

    @Scope(scopeName = "prototype", proxyMode = ScopedProxyMode.TARGET_CLASS)
    static class Proxied {
        @Idempotent(name = "pay", key = "#id", effects = STEPS, resumeWithin = "1h")
        public void pay(String id) {}
    }

    static class Listener {
        @JmsListener(destination = "pay")
        @Idempotent(name = "pay", key = "#id", effects = STEPS, resumeWithin = "1h")
        public void pay(String id) {}
    }

    static class BatchListener {
        @JmsListener(destination = "pay")
        @Idempotent(key = "#item", effects = STEPS)
        public void pay(List<String> ids) {}
    }

    static class TwoPayloads {
        @OutboxHandler("pay")
        public void pay(String id, int amount) {}
    }

    static class PrivateHandler {
        @OutboxHandler("pay")
        @SuppressWarnings("unused")
        private void pay(String id) {}
    }

    static class StaticHandler {
        @OutboxHandler("pay")
        static void pay(String id) {}
    }

    static class LaterHandler {
        @OutboxHandler("pay")
        public CompletableFuture<String> pay(String id) {
            return CompletableFuture.completedFuture(id);
        }
    }

    static class UnknownProperty {
        @OutboxHandler("${nowhere}")
        public void pay(String id) {}
    }

    @Scope("prototype")
    static class PrototypeHandler {
        @OutboxHandler("pay")
        public void pay(String id) {}
    }

    static class TwoResumed {
        @Idempotent(name = "pay", key = "#id", effects = STEPS, resumeWithin = "1h")
        public void pay(String id) {}

        @Idempotent(name = "pay", key = "#id", effects = STEPS, resumeWithin = "1h")
        public void payAgain(String id) {}
    }

    static class TwoHandlers {
        @OutboxHandler("pay")
        public void pay(String id) {}

        @OutboxHandler("pay")
        public void payAgain(String id) {}
    }

    static Stream<Arguments> methods() {
        return Stream.of(
                Arguments.of(Later.class, "Guard the blocking method"),
                Arguments.of(ByArguments.class, "Remove from = ARGUMENTS"),
                Arguments.of(OptionalKey.class, "required = false"),
                Arguments.of(InTransaction.class, "NOT_SUPPORTED"),
                Arguments.of(InDynamicTransaction.class, "transaction steps"),
                Arguments.of(Recovered.class, "Keep the steps"),
                Arguments.of(Rerun.class, "Keep the steps"),
                Arguments.of(NoProgress.class, "or a recover method"),
                Arguments.of(Handler.class, "to a service method"),
                Arguments.of(Unnamed.class, "Give it a name"),
                Arguments.of(Credential.class, "user's id"),
                Arguments.of(Prototype.class, "singleton"),
                Arguments.of(Proxied.class, "singleton"),
                Arguments.of(Listener.class, "Remove resumeWithin"),
                Arguments.of(BatchListener.class, "one message at a time"),
                Arguments.of(TwoPayloads.class, "its one parameter"),
                Arguments.of(PrivateHandler.class, "neither private nor static"),
                Arguments.of(StaticHandler.class, "neither private nor static"),
                Arguments.of(LaterHandler.class, "Return the finished result"),
                Arguments.of(UnknownProperty.class, "Define the property"),
                Arguments.of(PrototypeHandler.class, "singleton"));
    }

    private static SetupException refusalOf(Class<?> bean) {
        return Backend.H2.setup(bean).withoutWeb().startupFailure();
    }

    @ParameterizedTest
    @MethodSource("methods")
    void aMethodIsNamedWithItsFix(Class<?> bean, String fix) {
        SetupException refusal = refusalOf(bean);

        assertThat(refusal.problem()).contains(bean.getName() + "#pay(");
        assertThat(refusal.fix()).contains(fix);
    }

    @ParameterizedTest
    @ValueSource(classes = {TwoResumed.class, TwoHandlers.class})
    void twoMethodsCannotShareAName(Class<?> bean) {
        assertThat(refusalOf(bean).problem()).containsIgnoringCase("two").contains("'pay'");
    }
}
