package dev.idem.it.request;

import dev.idem.it.rig.Effects;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** What the application does for a request, in order. A test that reads them sends one request at a time. */
final class Events {

    static final List<String> ALL = new CopyOnWriteArrayList<>();

    private Events() {}

    /** Runs a stub, and notes that and the end of its transaction. */
    static Effects.Done work(Effects effects, String stubId) throws Exception {
        boolean inTransaction = TransactionSynchronizationManager.isActualTransactionActive();
        ALL.add("work, in a transaction: " + inTransaction);
        if (inTransaction) {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCompletion(int status) {
                    ALL.add(status == STATUS_COMMITTED ? "commit" : "rollback");
                }
            });
        }
        return effects.make(stubId);
    }
}
