package dev.idem.it.boot;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.SetupException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Setup;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;

/** On a {@code @Bean} method, an annotation would guard the making of the bean and none of the calls to it. */
class BeanMethodTest {

    @Configuration
    static class Guarded {
        @Bean
        @Idempotent(key = "#p0")
        Consumer<String> pay(@Value("shop") String name) {
            return id -> {};
        }
    }

    static class ByArguments {
        @Bean
        @Idempotent(from = Idempotent.From.ARGUMENTS)
        Consumer<String> pay() {
            return id -> {};
        }
    }

    static class KeyOverTheFunctionsInput {
        @Bean
        @Idempotent(key = "#id")
        Function<String, String> pay() {
            return id -> id;
        }
    }

    @Configuration
    static class Locked {
        @Bean
        @DistributedLock(key = "'all'")
        Runnable pay() {
            return () -> {};
        }
    }

    static class Static {
        @Bean
        @DistributedLock(key = "'all'")
        static Runnable pay() {
            return () -> {};
        }
    }

    @Retention(RetentionPolicy.RUNTIME)
    @Bean
    @Lazy
    @Idempotent(from = Idempotent.From.ARGUMENTS)
    @interface LazyGuardedBean {}

    static class Composed {
        @LazyGuardedBean
        Consumer<String> pay() {
            return id -> {};
        }
    }

    static class AsAdvised {
        static final List<String> PAID = new CopyOnWriteArrayList<>();

        static class Payments {
            @Idempotent(key = "#id")
            public void pay(String id) {
                PAID.add(id);
            }
        }

        @Bean
        Consumer<String> payments(Payments payments) {
            return payments::pay;
        }
    }

    @ParameterizedTest
    @ValueSource(
            classes = {
                Guarded.class,
                ByArguments.class,
                KeyOverTheFunctionsInput.class,
                Locked.class,
                Static.class,
                Composed.class
            })
    void anAnnotatedBeanMethodStopsTheApplicationWithAdvice(Class<?> configuration) {
        SetupException refusal = memory(configuration).startupFailure();

        assertThat(refusal.problem()).contains(configuration.getName() + "#pay(", "@Bean method");
        assertThat(refusal.fix()).contains("method of another bean");
    }

    @Test
    @SuppressWarnings("unchecked")
    void aConsumerThatCallsAGuardedMethodOfAnotherBeanIsGuarded() {
        try (App app = memory(AsAdvised.class, AsAdvised.Payments.class).start()) {
            List.of("a", "a", "b").forEach(app.context().getBean("payments", Consumer.class));

            assertThat(AsAdvised.PAID).containsExactly("a", "b");
        }
    }

    private static Setup memory(Class<?>... beans) {
        return new Setup(beans).withoutWeb().set("idem.store", "memory");
    }
}
