package dev.idem.rpc;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.spring.Idempotent;

/** Guarded work that fails harmlessly at its end, so that its key is free and it runs again. */
public class Rerun {

    static class Harmless extends RuntimeException {}

    public static void twice(Shop shop, String key, Runnable work) {
        for (int run = 0; run < 2; run++) {
            assertThatThrownBy(() -> shop.bean(Rerun.class).run(key, work)).isInstanceOf(Harmless.class);
        }
    }

    @Idempotent(key = "#key", ignore = "work", retryOn = Harmless.class)
    public void run(String key, Runnable work) {
        work.run();
        throw new Harmless();
    }
}
