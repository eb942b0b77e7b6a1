package dev.idem.spring.internal.reactor;

import dev.idem.spi.Engine;
import dev.idem.spring.internal.tx.ReactiveTransaction;
import dev.idem.spring.internal.tx.WatchedTransaction;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import reactor.core.publisher.Mono;

/** Gets from just outside Spring's reactive transaction advice to just inside it, which happens on each subscription. */
public final class ReactiveTransactionAdvice {

    /** What runs directly inside the advice, and returns the method's Mono. */
    public interface Body {
        /** The transaction is null if the method has none, or a read-only one. */
        @Nullable
        Object run(@Nullable WatchedTransaction transaction, MethodInvocation inside) throws Throwable;
    }

    private record Entry(Engine engine, Body body) {}

    private ReactiveTransactionAdvice() {}

    /** Goes on into the advice, and has the body run inside it. */
    public static Object enter(MethodInvocation outside, Engine engine, Body body) {
        Entry entry = new Entry(engine, body);
        // Each subscription needs a clone, since an invocation that is used a second time skips all further advice.
        return Mono.defer(() -> Monos.orError(((ProxyMethodInvocation) outside).invocableClone()::proceed))
                .contextWrite(context -> context.put(Entry.class, entry));
    }

    /** The interceptor that stands directly inside the advice. It has the locks around the call checked before the commit. */
    public static Object inside(MethodInvocation invocation) {
        return Mono.deferContextual(context -> {
            Entry entry = context.get(Entry.class);
            WatchedTransaction transaction = ReactiveTransaction.of(context, entry.engine);
            if (transaction != null) {
                MonoSubscription.locksIn(context).forEach(lock -> transaction.watch(lock.watchInnerTransaction()));
            }
            return Monos.orError(() -> entry.body.run(transaction, invocation));
        });
    }
}
