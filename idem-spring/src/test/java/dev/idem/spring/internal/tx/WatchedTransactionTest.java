package dev.idem.spring.internal.tx;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.spi.transaction.TransactionWatcher;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class WatchedTransactionTest {
    private final WatchedTransaction transaction = new WatchedTransaction();
    private final List<String> events = new ArrayList<>();

    @Test
    void theFirstWatcherRunsClosestToTheCommit() {
        watch("lock");
        watch("key");

        commit();

        assertThat(events)
                .containsExactly("key before commit", "lock before commit", "lock COMMITTED", "key COMMITTED");
    }

    @Test
    void aFailureBeforeTheCommitIsSentIsARollback() {
        watch("key");

        transaction.beforeCommit();
        transaction.end(false);

        assertThat(events).containsExactly("key before commit", "key ROLLED_BACK");
    }

    @Test
    void aFailureAfterTheCommitMayHaveBeenSentLeavesTheOutcomeUnknown() {
        watch("key");

        transaction.commitMayBeSent();
        transaction.end(false);

        assertThat(events).containsExactly("key UNKNOWN");
    }

    @Test
    void aRollbackToASavepointUndoesOnlyTheWorkSinceThen() {
        watch("first");
        transaction.savepointMade("outer");
        watch("second");
        transaction.savepointMade("inner");
        watch("third");

        transaction.rolledBackTo("inner");
        assertThat(events).containsExactly("third ROLLED_BACK");

        events.clear();
        transaction.rolledBackTo("outer");
        commit();
        assertThat(events).containsExactly("second ROLLED_BACK", "first before commit", "first COMMITTED");
    }

    /** A transaction whose manager is not a bean is watched only from its first guarded call. */
    @Test
    void aRollbackToASavepointFromBeforeTheWatchingBeganUndoesAllWork() {
        watch("key");

        transaction.rolledBackTo("unseen");
        commit();

        assertThat(events).containsExactly("key ROLLED_BACK");
    }

    @Test
    void aWatcherThatComesAfterTheEndIsToldAtOnce() {
        commit();

        watch("late");

        assertThat(events).containsExactly("late COMMITTED");
    }

    @Test
    void aWatcherThatFailsAtTheEndDoesNotStopTheOthers() {
        transaction.watch(new TransactionWatcher(() -> {}, outcome -> {
            throw new IllegalStateException("The store is down");
        }));
        watch("key");

        transaction.end(false);

        assertThat(events).containsExactly("key ROLLED_BACK");
    }

    private void watch(String name) {
        transaction.watch(new TransactionWatcher(
                () -> events.add(name + " before commit"), outcome -> events.add(name + " " + outcome)));
    }

    private void commit() {
        transaction.beforeCommit();
        transaction.commitMayBeSent();
        transaction.end(true);
    }
}
