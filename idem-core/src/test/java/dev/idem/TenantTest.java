package dev.idem;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.store.MemoryStore;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** An application that has tenants runs nothing for a call whose tenant is unknown. */
class TenantTest {

    private static final Caller ACME = new Caller(null, "acme");
    private static final Caller GLOBEX = new Caller(null, "globex");

    private final Idem idem =
            Idem.builder("test", new MemoryStore()).requireTenants().build();
    private final AtomicInteger runs = new AtomicInteger();

    @AfterEach
    void close() {
        idem.close();
    }

    @Test
    void aCallWithNoTenantIsRefusedAndToldTheWaysOut() {
        List<Runnable> calls = List.of(
                this::pay,
                () -> idem.lock("account", "1").run(runs::incrementAndGet),
                () -> idem.forEachNew("pay", List.of("1"), Function.identity(), fresh -> runs.incrementAndGet()),
                () -> idem.tokens().createToken("alice"),
                () -> idem.runAs(Caller.of("alice"), this::pay));

        assertThat(calls)
                .allSatisfy(call -> assertThatThrownBy(call::run)
                        .isInstanceOf(IdemException.TenantUnknown.class)
                        .hasMessageContainingAll("tenant =", "runAs", "global"));
        assertThat(runs).hasValue(0);
    }

    @Test
    void aJobRunsOneKeyOnceForEachTenant() {
        assertThat(Stream.of(ACME, GLOBEX, ACME).map(tenant -> idem.runAs(tenant, this::pay)))
                .containsExactly("run 1", "run 2", "run 1");
    }

    @Test
    void runAsEndsWithItsWorkHoweverThatEnds() {
        idem.runAs(ACME, () -> {
            assertThatThrownBy(() -> idem.runAs(GLOBEX, () -> {
                        pay();
                        throw new IllegalStateException();
                    }))
                    .isInstanceOf(IllegalStateException.class);
            assertThat(pay()).isEqualTo("run 2");
        });

        assertThatThrownBy(this::pay).isInstanceOf(IdemException.TenantUnknown.class);
    }

    @Test
    void aGlobalKeyIsOneForAllTenantsAndNeedsNone() {
        assertThat(payGlobally()).isEqualTo("run 1");
        assertThat(idem.runAs(ACME, this::payGlobally)).isEqualTo("run 1");
    }

    @Test
    void aGlobalResultIsNotGivenToAUserOfTheSameNameInAnotherTenant() {
        idem.runAs(new Caller("alice", "acme"), this::payGlobally);

        assertThatThrownBy(() -> idem.runAs(new Caller("alice", "globex"), this::payGlobally))
                .isInstanceOf(IdemException.Duplicate.class);
    }

    @Test
    void theLocksOfTwoTenantsMeetOnlyIfTheyAreGlobal() {
        CompletableFuture<String> work = new CompletableFuture<>();
        List<CompletableFuture<String>> holders = idem.runAs(
                ACME,
                () -> List.of(
                        idem.lock("account", "1").callAsync(() -> work),
                        idem.lock("rates", "1").global().callAsync(() -> work)));

        assertThat(idem.runAs(GLOBEX, () -> idem.lock("account", "1").call(() -> "taken")))
                .isEqualTo("taken");
        assertThatThrownBy(
                        () -> idem.runAs(ACME, () -> idem.lock("account", "1").run(() -> {})))
                .isInstanceOf(IdemException.Locked.class);
        assertThatThrownBy(() -> idem.lock("rates", "1").global().run(() -> {}))
                .isInstanceOf(IdemException.Locked.class);

        work.complete("done");
        assertThat(holders).extracting(CompletableFuture::join).containsOnly("done");
    }

    private String pay() {
        return idem.guard("pay", "1").call(String.class, () -> "run " + runs.incrementAndGet());
    }

    private String payGlobally() {
        return idem.guard("pay", "1").global().call(String.class, () -> "run " + runs.incrementAndGet());
    }
}
