package dev.idem.it.crash;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import java.io.UncheckedIOException;
import org.aspectj.lang.ProceedingJoinPoint;
import org.aspectj.lang.annotation.Around;
import org.aspectj.lang.annotation.Aspect;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.core.annotation.Order;

/** Advice outside the transaction may still change a response, which therefore cannot commit with the rows. */
@Tag("once")
class OuterAdviceCrashTest {

    @Aspect
    @Order(0)
    static class Dying {
        @Around("execution(* ownTransaction(..))")
        Object dieAfterTheCommit(ProceedingJoinPoint call) throws Throwable {
            Object response = call.proceed();
            if (Boolean.getBoolean("test.die")) {
                Runtime.getRuntime().halt(137);
            }
            return response;
        }
    }

    @Test
    void aCrashBetweenTheCommitAndTheStoringOfTheResponseGivesDuplicate() {
        Setup setup = Backend.POSTGRESQL
                .setup(Handlers.class, Dying.class)
                .set("idem.lease", "500ms")
                .jvm("-Dtest.die=true");
        try (App survivor = setup.start();
                Forked doomed = setup.fork()) {
            Stub stub = Stub.plain();
            Http order = survivor.keyed("/own-transaction", stub);

            assertThatThrownBy(order.at(doomed.port())::send).isInstanceOf(UncheckedIOException.class);

            assertThat(order.send().outcome()).isEqualTo("409 duplicate");
            assertThat(survivor.rows(stub)).isEqualTo(1);
            assertThat(survivor.bean(Idem.class).keysInDoubt(1)).isEmpty();
        }
    }
}
