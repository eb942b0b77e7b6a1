package dev.idem.spring.tx;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.Work;
import dev.idem.engine.Engine;
import dev.idem.engine.Fate;
import dev.idem.engine.OwnTransaction;
import dev.idem.engine.Transactions;
import java.lang.reflect.Method;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.transaction.CannotCreateTransactionException;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.annotation.AnnotationTransactionAttributeSource;
import org.springframework.transaction.interceptor.DelegatingTransactionAttribute;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.transaction.interceptor.TransactionAttribute;
import org.springframework.transaction.interceptor.TransactionAttributeSource;
import org.springframework.transaction.interceptor.TransactionInterceptor;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;

/** Begins one method's transaction as Spring's advice would, but leaves its end to the engine. */
public final class MethodTransaction extends TransactionAspectSupport implements Supplier<OwnTransaction> {

    private final TransactionAttribute attribute;
    private final PlatformTransactionManager manager;
    private final TransactionInterceptor replaced;

    private MethodTransaction(
            BeanFactory beans,
            TransactionInterceptor advice,
            TransactionAttribute declared,
            Method method,
            Class<?> type) {
        setBeanFactory(beans);
        setTransactionManager(advice.getTransactionManager());
        String name = ClassUtils.getQualifiedMethodName(method, type);
        this.attribute = new DelegatingTransactionAttribute(declared) {
            private static final long serialVersionUID = 1L;

            @Override
            public String getName() {
                return name;
            }
        };
        if (!(determineTransactionManager(declared, type) instanceof PlatformTransactionManager platform)) {
            throw new SetupException(name + " has a reactive transaction.", "Use a blocking transaction manager.");
        }
        this.manager = platform;
        this.replaced = advice;
    }

    /** Returns the advice whose work this does. */
    public TransactionInterceptor replaced() {
        return replaced;
    }

    /** Returns null if no transaction advice applies to the method. */
    public static @Nullable MethodTransaction of(ListableBeanFactory beans, Method method, Class<?> type) {
        for (TransactionInterceptor advice :
                beans.getBeansOfType(TransactionInterceptor.class, false, false).values()) {
            TransactionAttributeSource source = advice.getTransactionAttributeSource();
            // Any other source belongs to an advisor with a pointcut of its own, which may not cover this method.
            TransactionAttribute declared = source instanceof AnnotationTransactionAttributeSource
                    ? source.getTransactionAttribute(method, type)
                    : null;
            if (declared != null) {
                return new MethodTransaction(beans, advice, declared, method, type);
            }
        }
        return null;
    }

    /** Returns whether the method always runs in a read-write transaction on the database that is the store. */
    public boolean holdsRecordOf(Engine engine) {
        int propagation = attribute.getPropagationBehavior();
        return !attribute.isReadOnly()
                && propagation != TransactionDefinition.PROPAGATION_SUPPORTS
                && propagation != TransactionDefinition.PROPAGATION_NOT_SUPPORTED
                && propagation != TransactionDefinition.PROPAGATION_NEVER
                && engine.holdsRecords(() -> begin(TransactionDefinition.withDefaults()));
    }

    @Override
    public OwnTransaction get() {
        return begin(attribute);
    }

    private OwnTransaction begin(TransactionDefinition definition) {
        try {
            return new Begun(manager.getTransaction(definition));
        } catch (CannotCreateTransactionException e) {
            throw new IdemException.StoreUnavailable("The transaction could not begin: " + e.getMessage(), e);
        }
    }

    private final class Begun implements OwnTransaction {

        private final TransactionStatus status;
        private final boolean writes;
        private final boolean withinCallers;
        private Fate fate = Fate.UNKNOWN;

        Begun(TransactionStatus status) {
            this.status = status;
            this.writes = status.hasTransaction() && !TransactionSynchronizationManager.isCurrentTransactionReadOnly();
            this.withinCallers = status.hasTransaction() && !status.isNewTransaction();
        }

        @Override
        public boolean writes() {
            return writes;
        }

        @Override
        public boolean withinCallers() {
            return withinCallers;
        }

        @Override
        public <E extends Throwable> @Nullable Object run(Work<?, E> work) throws E {
            TransactionInfo info =
                    prepareTransactionInfo(manager, attribute, String.valueOf(attribute.getName()), status);
            try {
                return work.call();
            } finally {
                cleanupTransactionInfo(info);
            }
        }

        @Override
        public boolean rollsBackOn(Throwable failure) {
            return attribute.rollbackOn(failure);
        }

        @Override
        public boolean isRollbackOnly() {
            return status.isRollbackOnly();
        }

        @Override
        public void flush() {
            status.flush();
        }

        @Override
        public void commit() {
            if (!withinCallers && SpringTransactions.isWriting()) {
                TransactionEnd.ofWhole(
                        new Transactions.Watcher(() -> {}, ended -> fate = ended),
                        SpringTransactions.listensTo(manager));
            }
            manager.commit(status);
            fate = Fate.COMMITTED;
        }

        @Override
        public void rollback() {
            manager.rollback(status);
        }

        @Override
        public Fate fate() {
            return fate;
        }
    }
}
