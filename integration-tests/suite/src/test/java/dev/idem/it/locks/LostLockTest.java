package dev.idem.it.locks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.LockLostException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.spring.DistributedLock;
import dev.idem.test.Race;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** A commit that was checked says nothing of the work that comes after it under the same lock. */
class LostLockTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Reports.class).withoutWeb());

    static class Reports {
        private final Effects effects;

        Reports(Effects effects) {
            this.effects = effects;
        }

        @DistributedLock(key = "#saved")
        public void saveAndPublish(String saved, String published) throws Exception {
            effects.makeInTransaction(saved);
            Stub.run(published);
        }

        @DistributedLock(key = "#saved")
        @Transactional
        public void save(String saved) throws Exception {
            effects.make(saved);
        }
    }

    private final App app = APPS.on(Backend.POSTGRESQL);

    @Test
    void aLockLostAfterOneCommitInsideItIsReported() {
        Stub saved = Stub.plain();
        Stub published = Stub.of(run -> loseAllLocks());

        assertThatThrownBy(() -> app.bean(Reports.class).saveAndPublish(saved.id(), published.id()))
                .isInstanceOf(LockLostException.class);

        assertThat(app.rows(saved)).isEqualTo(1);
    }

    /** All of the work was done under the lock, and an exception would invite a second run. */
    @Test
    void aLockLostAfterTheMethodsOwnCommitIsNoFailure() throws Exception {
        Stub saved = Stub.of(
                run -> TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                    @Override
                    public void afterCommit() {
                        loseAllLocks();
                    }
                }));

        app.bean(Reports.class).save(saved.id());

        assertThat(app.rows(saved)).isEqualTo(1);
    }

    /** Uses another thread, so that the deletion joins no transaction of the holder's. */
    private void loseAllLocks() {
        assertThat(Race.of(1, i -> app.bean(JdbcTemplate.class).update("DELETE FROM idem_record")))
                .containsExactly(1);
    }
}
