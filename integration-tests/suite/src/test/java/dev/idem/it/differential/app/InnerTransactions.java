package dev.idem.it.differential.app;

import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.function.ThrowingSupplier;

/** A service further in, which runs code in each kind of transaction. */
public class InnerTransactions {

    private final TransactionTemplate template;

    InnerTransactions(PlatformTransactionManager manager) {
        template = new TransactionTemplate(manager);
        template.setName(InnerTransactions.class.getName() + ".template");
    }

    public <T> T inTemplate(ThrowingSupplier<T> code) {
        return template.execute(status -> code.get());
    }

    @Transactional
    public <T> T joining(ThrowingSupplier<T> code) {
        return code.get();
    }

    @Transactional(propagation = Propagation.REQUIRES_NEW)
    public void inNew(Runnable code) {
        code.run();
    }

    @Transactional(propagation = Propagation.NESTED)
    public void inNested(Runnable code) {
        code.run();
    }

    @Transactional(propagation = Propagation.NOT_SUPPORTED)
    public void inNone(Runnable code) {
        code.run();
    }
}
