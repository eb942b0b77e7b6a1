package dev.idem.spring.tx;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.engine.Engine;
import dev.idem.engine.Fate;
import dev.idem.engine.OwnTransaction;
import dev.idem.engine.Transactions;
import dev.idem.store.Store;
import java.lang.reflect.Method;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.transaction.CannotCreateTransactionException;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionManager;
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
    private final TransactionManager manager;
    private final Method method;
    private final Class<?> type;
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
        setTransactionAttributeSource(advice.getTransactionAttributeSource());
        this.manager = requireNonNull(determineTransactionManager(declared, type));
        this.method = method;
        this.type = type;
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
    public boolean holdsRecordOf(Engine engine, Store store) {
        return !isReactive()
                && alwaysWrites()
                && engine.holdsRecords(store, () -> begin(TransactionDefinition.withDefaults()));
    }

    /** A reactive transaction cannot hold the record, so the engine neither begins nor ends it. */
    public boolean isReactive() {
        return !(manager instanceof PlatformTransactionManager);
    }

    /** Puts Spring's own handling of a reactive transaction around the method. */
    public @Nullable Object around(Work<?, Throwable> work) throws Throwable {
        return invokeWithinTransaction(method, type, work::call);
    }

    public boolean joinsCallers() {
        int propagation = attribute.getPropagationBehavior();
        return propagation != TransactionDefinition.PROPAGATION_REQUIRES_NEW
                && propagation != TransactionDefinition.PROPAGATION_NOT_SUPPORTED;
    }

    public boolean isUndoneBy(Throwable failure) {
        return alwaysWrites() && attribute.rollbackOn(failure);
    }

    private boolean alwaysWrites() {
        int propagation = attribute.getPropagationBehavior();
        return !attribute.isReadOnly()
                && propagation != TransactionDefinition.PROPAGATION_SUPPORTS
                && propagation != TransactionDefinition.PROPAGATION_NOT_SUPPORTED
                && propagation != TransactionDefinition.PROPAGATION_NEVER;
    }

    private PlatformTransactionManager platform() {
        return (PlatformTransactionManager) manager;
    }

    @Override
    public OwnTransaction get() {
        return begin(attribute);
    }

    private OwnTransaction begin(TransactionDefinition definition) {
        try {
            return new Begun(platform().getTransaction(definition));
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
                    prepareTransactionInfo(platform(), attribute, String.valueOf(attribute.getName()), status);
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
            platform().commit(status);
            fate = Fate.COMMITTED;
        }

        @Override
        public void rollback() {
            platform().rollback(status);
        }

        @Override
        public Fate fate() {
            return fate;
        }
    }
}
