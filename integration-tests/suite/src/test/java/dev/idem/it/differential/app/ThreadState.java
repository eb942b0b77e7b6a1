package dev.idem.it.differential.app;

import com.baomidou.dynamic.datasource.tx.TransactionContext;
import java.util.StringJoiner;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.web.context.request.RequestContextHolder;

/** Describes what application code would find bound to the current thread. */
public final class ThreadState {

    /** Aspects set this around a call, as they do a tenant in real applications. */
    public static final ThreadLocal<String> TENANT = new ThreadLocal<>();

    private ThreadState() {}

    static String describe() {
        StringJoiner state = new StringJoiner(", ");
        state.add(Thread.currentThread().getName().replaceFirst("-.*", "") + " thread");
        if (TransactionSynchronizationManager.isActualTransactionActive()) {
            state.add("in " + TransactionEvents.shorten(TransactionSynchronizationManager.getCurrentTransactionName()));
        }
        if (TransactionSynchronizationManager.isCurrentTransactionReadOnly()) {
            state.add("read-only");
        }
        if (TransactionSynchronizationManager.getCurrentTransactionIsolationLevel() != null) {
            state.add("isolation " + TransactionSynchronizationManager.getCurrentTransactionIsolationLevel());
        }
        if (TransactionSynchronizationManager.isSynchronizationActive()) {
            state.add("synchronized");
        }
        if (TransactionContext.getXID() != null) {
            state.add("in @DSTransactional");
        }
        OpenSession.describe().ifPresent(state::add);
        if (TENANT.get() != null) {
            state.add("tenant " + TENANT.get());
        }
        if (SecurityContextHolder.getContext().getAuthentication() == null) {
            state.add("no user");
        }
        if (RequestContextHolder.getRequestAttributes() == null) {
            state.add("no request");
        }
        return state.toString();
    }
}
