package dev.idem.boot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.spring.IdemEvent;
import dev.idem.store.MemoryStore;
import java.util.concurrent.CompletableFuture;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.embedded.EmbeddedDatabase;
import org.springframework.test.context.event.ApplicationEvents;
import org.springframework.test.context.event.RecordApplicationEvents;
import org.springframework.test.context.junit.jupiter.SpringJUnitConfig;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** An application builds its own {@link Idem} with no word of Spring, and the starter connects it to the context. */
@SpringJUnitConfig
@RecordApplicationEvents
class OwnIdemBeanTest {

    @Configuration(proxyBeanMethods = false)
    @ImportAutoConfiguration(IdemAutoConfiguration.class)
    static class Application {
        @Bean
        Idem ownIdem() {
            return Idem.builder("own", new MemoryStore()).build();
        }

        @Bean
        EmbeddedDatabase dataSource() {
            return Shop.newDatabase();
        }

        @Bean
        PlatformTransactionManager transactionManager(DataSource dataSource) {
            return new DataSourceTransactionManager(dataSource);
        }
    }

    private final Idem idem;
    private final TransactionTemplate transaction;

    @Autowired
    OwnIdemBeanTest(Idem idem, PlatformTransactionManager manager) {
        this.idem = idem;
        this.transaction = new TransactionTemplate(manager);
    }

    @Test
    void aFailureFreesTheKeyIfNoTransactionHasCommitted() {
        failAfter("rolled-back", () -> transaction.executeWithoutResult(status -> status.setRollbackOnly()));

        assertThat(idem.guard("pay", "rolled-back").call(String.class, () -> "ran again"))
                .isEqualTo("ran again");
    }

    @Test
    void aFailureAfterACommitLeavesTheKeyInDoubt() {
        failAfter("committed", () -> transaction.executeWithoutResult(status -> {}));

        assertThatThrownBy(() -> idem.guard("pay", "committed").run(() -> {}))
                .isInstanceOf(IdemException.OutcomeUnknown.class);
    }

    @Test
    void aLockTakenInATransactionIsHeldUntilTheCommit() {
        transaction.executeWithoutResult(status -> {
            idem.lock("stock", "book").run(() -> {});

            assertThatThrownBy(this::lockOnAnotherThread).hasCauseInstanceOf(IdemException.Locked.class);
        });

        assertThat(lockOnAnotherThread()).isEqualTo("taken");
    }

    @Test
    void aReplayIsPublishedAsAnApplicationEvent(ApplicationEvents events) {
        idem.guard("pay", "repeated").run(() -> {});
        idem.guard("pay", "repeated").run(() -> {});

        assertThat(events.stream(IdemEvent.class)).containsExactly(new IdemEvent.Replayed("pay", "repeated", ""));
    }

    private void failAfter(String key, Runnable work) {
        assertThatThrownBy(() -> idem.guard("pay", key).effectsInTransactions().run(() -> {
                    work.run();
                    throw new IllegalStateException("The work fails");
                }))
                .hasMessage("The work fails");
    }

    private String lockOnAnotherThread() {
        return CompletableFuture.supplyAsync(() -> idem.lock("stock", "book").call(() -> "taken"))
                .join();
    }
}
