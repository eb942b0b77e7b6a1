package dev.idem;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.store.MemoryStore;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The lambda API with nothing but the JDK. */
class GuardTest {

    private final Idem idem = Idem.builder("test", new MemoryStore()).build();
    private final AtomicInteger runs = new AtomicInteger();

    @AfterEach
    void close() {
        idem.close();
    }

    @Test
    void aRepeatGetsTheResultUnlessItsContentOrCallerDiffers() {
        assertThat(pay(guard().content("10"))).isEqualTo("run 1");
        assertThat(pay(guard().content("10"))).isEqualTo("run 1");

        assertThatThrownBy(() -> pay(guard().content("99"))).isInstanceOf(IdemException.KeyReused.class);
        assertThatThrownBy(() -> pay(guard().content("10").caller(Caller.of("bob"))))
                .isInstanceOf(IdemException.Duplicate.class);
        assertThatThrownBy(() -> pay(guard().content("10").rejectDuplicates()))
                .isInstanceOf(IdemException.Duplicate.class);
        assertThatThrownBy(() -> guard().content(new Object())).hasRootCauseInstanceOf(IOException.class);
    }

    @Test
    void theClosestListedExceptionDecides() {
        Guard guard = guard().retryOn(RuntimeException.class).keepOn(IllegalArgumentException.class);

        fail(guard, new IllegalStateException());
        fail(guard, new NumberFormatException());

        assertThatThrownBy(() -> pay(guard)).isInstanceOf(IdemException.Duplicate.class);
    }

    @Test
    void aKeyInDoubtIsHeldUnlessTheCallSaysToRerun() {
        fail(guard(), new IllegalStateException());

        assertThatThrownBy(() -> pay(guard())).isInstanceOf(IdemException.OutcomeUnknown.class);
        assertThat(pay(guard().rerunWhenInDoubt())).isEqualTo("run 1");
    }

    @Test
    void aDerivedKeyIsTheSameOnARetryAndForTheOperatorButNotForAnotherStepOrKey() {
        List<String> keys = new ArrayList<>();
        assertThatThrownBy(() -> guard().run(() -> {
                    keys.add(Attempt.current().derivedKey("charge"));
                    keys.add(Attempt.current().derivedKey("refund"));
                    throw new IllegalStateException();
                }))
                .isInstanceOf(IllegalStateException.class);
        keys.add(idem.guard("pay", "other")
                .call(String.class, () -> Attempt.current().derivedKey("charge")));

        assertThat(keys)
                .doesNotHaveDuplicates()
                .allMatch(key -> UUID.fromString(key).version() == 4);
        assertThat(idem.keysInDoubt(1).get(0).derivedKey("charge")).isEqualTo(keys.get(0));
        assertThat(guard().call(
                                String.class,
                                () -> "ran",
                                () -> Optional.of(Attempt.current().derivedKey("charge"))))
                .isEqualTo(keys.get(0));
        assertThatThrownBy(Attempt::current).isInstanceOf(IllegalStateException.class);
    }

    private Guard guard() {
        return idem.guard("pay", "order-1");
    }

    private String pay(Guard guard) {
        return guard.call(String.class, () -> "run " + runs.incrementAndGet());
    }

    private static void fail(Guard guard, RuntimeException failure) {
        assertThatThrownBy(() -> guard.run(() -> {
                    throw failure;
                }))
                .isSameAs(failure);
    }
}
