package dev.idem.spring.internal.tx;

import dev.idem.spi.transaction.MethodTransaction;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.interceptor.TransactionAspectSupport;

/** The transaction that Spring's advice has just given a method, as advice directly inside it sees it. */
public final class CurrentMethodTransaction implements MethodTransaction {

    private final TransactionStatus status = TransactionAspectSupport.currentTransactionStatus();

    @Override
    public boolean isNew() {
        return status.isNewTransaction();
    }

    @Override
    public boolean isRollbackOnly() {
        // Inside a transaction of dynamic-datasource, Spring's rollback may do nothing.
        return status.isRollbackOnly() && DynamicDataSourceTransactions.current() == null;
    }

    @Override
    public void leaveUnused() {
        BlockingTransaction transaction = isNew() ? BlockingTransaction.open() : null;
        if (transaction != null) {
            transaction.leaveUnused();
        }
    }
}
