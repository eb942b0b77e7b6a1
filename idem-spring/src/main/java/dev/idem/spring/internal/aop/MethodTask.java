package dev.idem.spring.internal.aop;

import dev.idem.internal.attempt.Rule;
import dev.idem.internal.attempt.Task;
import dev.idem.spring.internal.reactor.MonoSubscription;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A guarded method as the engine's task. Adapters override what their kind of call does in another way. */
public class MethodTask implements Task<Throwable> {

    private final MethodCall method;
    private final @Nullable MonoSubscription subscription;

    public MethodTask(MethodCall method) {
        this(method, null);
    }

    /** The subscription is that to the method's Mono, if it returns one. */
    public MethodTask(MethodCall method, @Nullable MonoSubscription subscription) {
        this.method = method;
        this.subscription = subscription;
    }

    @Override
    public @Nullable Object work(List<Integer> fresh) throws Throwable {
        return method.proceed(method.arguments(), subscription);
    }

    @Override
    public Optional<?> recover(int index) throws Throwable {
        return method.recover(method.arguments());
    }

    @Override
    public Rule ruleFor(@Nullable Object result) {
        return method.ruleFor(result, method.arguments());
    }

    @Override
    public final @Nullable TransactionAdvice<Throwable> transactionAdvice() {
        return method.transactionAdvice();
    }

    @Override
    public final boolean reportsMethodStart() {
        return true;
    }
}
