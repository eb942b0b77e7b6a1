package dev.idem.spring.internal.tx;

import static java.util.Objects.requireNonNull;

import dev.idem.spi.CallContext;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.sql.Connection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.Advisor;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.MethodClassKey;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;
import org.springframework.util.ConcurrentReferenceHashMap;
import org.springframework.util.ReflectionUtils;

/**
 * Follows dynamic-datasource's {@code @DSTransactional}, which commits its connections without Spring. It has no listener,
 * so one interceptor stands directly outside its advice, and one directly inside. That advice and its connections can only
 * be told by the names of their classes.
 */
public final class DynamicDataSourceTransactions {

    private static final String ROOT = "com.baomidou.dynamic.datasource";
    private static final String ADVISED_CALL = DynamicDataSourceTransactions.class.getName();
    private static final ClassLoader LOADER = DynamicDataSourceTransactions.class.getClassLoader();
    private static final @Nullable Method GET_ID = ClassUtils.isPresent(ROOT + ".tx.TransactionContext", LOADER)
            ? ClassUtils.getMethod(ClassUtils.resolveClassName(ROOT + ".tx.TransactionContext", LOADER), "getXID")
            : null;

    /** The library has no method that lists a transaction's connections. This field holds them by transaction and database. */
    private static final @Nullable Field CONNECTIONS = ClassUtils.isPresent(ROOT + ".tx.ConnectionFactory", LOADER)
            ? ReflectionUtils.findField(
                    ClassUtils.resolveClassName(ROOT + ".tx.ConnectionFactory", LOADER), "CONNECTION_HOLDER")
            : null;

    /** Among Spring's resources, a transaction also tells the database store that this thread may hold a connection. */
    private record ResourceKey(String transactionId) {}

    private static final Map<MethodClassKey, MergedAnnotation<?>> ANNOTATIONS = new ConcurrentReferenceHashMap<>();

    private DynamicDataSourceTransactions() {}

    public static boolean isTransactionAdvisor(Advisor advisor) {
        return GET_ID != null
                && advisor.getAdvice().getClass().getName().equals(ROOT + ".aop.DynamicLocalTransactionInterceptor");
    }

    public static @Nullable Object outsideAdvice(MethodInvocation invocation) throws Throwable {
        AdvisedCall call = new AdvisedCall(invocation);
        ((ProxyMethodInvocation) invocation).setUserAttribute(ADVISED_CALL, call);
        Throwable failure = null;
        try {
            return invocation.proceed();
        } catch (Throwable thrown) {
            failure = thrown;
            throw thrown;
        } finally {
            call.end(failure);
        }
    }

    public static @Nullable Object insideAdvice(MethodInvocation invocation) throws Throwable {
        return ((AdvisedCall) requireNonNull(((ProxyMethodInvocation) invocation).getUserAttribute(ADVISED_CALL)))
                .run(invocation);
    }

    static @Nullable WatchedTransaction current() {
        String id = currentId();
        return id == null
                ? null
                : (WatchedTransaction) TransactionSynchronizationManager.getResource(new ResourceKey(id));
    }

    /**
     * Returns whether Spring's transaction runs on a connection of dynamic-datasource, on which its commit and rollback
     * do nothing.
     */
    static boolean holdsSpringTransaction() {
        return current() != null
                && TransactionSynchronizationManager.getResourceMap().values().stream()
                        .anyMatch(resource -> resource instanceof ConnectionHolder holder
                                && holder.getConnectionHandle() != null
                                && holder.getConnection().getClass().getName().equals(ROOT + ".tx.ConnectionProxy"));
    }

    static void requireFollowed() {
        if (currentId() != null && current() == null) {
            throw new IllegalStateException("A guarded or locked call was made inside a dynamic-datasource transaction"
                    + " that was begun by hand, whose end Idem cannot see. Begin it with @DSTransactional.");
        }
    }

    private static @Nullable String currentId() {
        return GET_ID == null ? null : (String) ReflectionUtils.invokeMethod(GET_ID, null);
    }

    private static List<Connection> connectionsOf(String transactionId) {
        if (CONNECTIONS == null) {
            return List.of();
        }
        ReflectionUtils.makeAccessible(CONNECTIONS);
        return ReflectionUtils.getField(CONNECTIONS, null) instanceof ThreadLocal<?> holder
                        && holder.get() instanceof Map<?, ?> byTransaction
                        && byTransaction.get(transactionId) instanceof Map<?, ?> byDatabase
                ? byDatabase.values().stream().map(Connection.class::cast).toList()
                : List.of();
    }

    /** One call through the advice of dynamic-datasource. */
    private static final class AdvisedCall {

        private final @Nullable String callersId = currentId();
        private final MergedAnnotation<?> annotation;
        private @Nullable ResourceKey begun;
        private @Nullable Throwable thrownInside;
        private boolean commits;

        AdvisedCall(MethodInvocation invocation) {
            Class<?> type = AopProxyUtils.ultimateTargetClass(requireNonNull(invocation.getThis()));
            this.annotation = ANNOTATIONS.computeIfAbsent(
                    new MethodClassKey(invocation.getMethod(), type),
                    unused -> annotationOf(invocation.getMethod(), type));
        }

        private static MergedAnnotation<?> annotationOf(Method method, Class<?> type) {
            MergedAnnotations.Search search = MergedAnnotations.search(MergedAnnotations.SearchStrategy.TYPE_HIERARCHY);
            String name = ROOT + ".annotation.DSTransactional";
            MergedAnnotation<?> onMethod =
                    search.from(AopUtils.getMostSpecificMethod(method, type)).get(name);
            return onMethod.isPresent() ? onMethod : search.from(type).get(name);
        }

        @Nullable
        Object run(MethodInvocation invocation) throws Throwable {
            String id = currentId();
            if (id == null || id.equals(callersId)) {
                return isNested() ? runFromSavepoint(invocation) : invocation.proceed();
            }
            WatchedTransaction transaction = new WatchedTransaction();
            CallContext.current().watchersOfNewTransaction().forEach(transaction::watch);
            begun = new ResourceKey(id);
            TransactionSynchronizationManager.bindResource(begun, transaction);
            try {
                return runAndCheck(invocation, transaction);
            } catch (Throwable thrown) {
                thrownInside = thrown;
                throw thrown;
            } finally {
                // If only some of the databases have given up the transaction, the work in the others still commits.
                commits = !rollsBack(thrownInside) && !AbortedTransactions.includeAll(connectionsOf(id));
                if (commits) {
                    transaction.commitMayBeSent();
                }
            }
        }

        /** Any failure but the one that came from inside is that of the commit or of its hooks. */
        void end(@Nullable Throwable failure) {
            if (begun != null) {
                ((WatchedTransaction) TransactionSynchronizationManager.unbindResource(begun))
                        .end(commits && Objects.equals(failure, thrownInside));
            }
        }

        private @Nullable Object runAndCheck(MethodInvocation invocation, WatchedTransaction transaction)
                throws Throwable {
            Object result;
            try {
                result = invocation.proceed();
            } catch (Throwable thrown) {
                if (!rollsBack(thrown)) {
                    transaction.beforeCommit();
                }
                throw thrown;
            }
            transaction.beforeCommit();
            return result;
        }

        private @Nullable Object runFromSavepoint(MethodInvocation invocation) throws Throwable {
            WatchedTransaction transaction = current();
            if (transaction == null) {
                return invocation.proceed();
            }
            transaction.savepointMade(this);
            try {
                return invocation.proceed();
            } catch (Throwable thrown) {
                if (rollsBack(thrown)) {
                    transaction.rolledBackTo(this);
                }
                throw thrown;
            }
        }

        private boolean isNested() {
            return annotation.getValue("propagation").map(String::valueOf).equals(Optional.of("NESTED"));
        }

        /** The library's rule differs from Spring's: an Error commits, and noRollbackFor always wins. */
        private boolean rollsBack(@Nullable Throwable thrown) {
            return thrown instanceof Exception
                    && !isListed("noRollbackFor", thrown).orElse(false)
                    && isListed("rollbackFor", thrown).orElse(true);
        }

        private Optional<Boolean> isListed(String attribute, Throwable thrown) {
            return annotation
                    .getValue(attribute, Class[].class)
                    .map(types -> Stream.of(types).anyMatch(type -> type.isInstance(thrown)));
        }
    }
}
