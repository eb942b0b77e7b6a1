package dev.idem.spring.internal.aop;

import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Reply;
import dev.idem.spi.Task;
import dev.idem.spi.transaction.MethodTransaction;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.reactor.MonoSubscription;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A guarded method as the engine's task. It stores the return value; adapters override what their calls do otherwise. */
public class MethodTask implements Task {
    private final MethodCall method;
    private final Call call;
    private final @Nullable MonoSubscription subscription;

    /** The subscription is that to the method's Mono, if it returns one. */
    public MethodTask(MethodCall method, Call call, @Nullable MonoSubscription subscription) {
        this.method = method;
        this.call = call;
        this.subscription = subscription;
    }

    /** Returns or throws as the method would. A replay is decoded, and pending work gives a future. */
    public final @Nullable Object resultOf(Outcome outcome) throws Throwable {
        return outcome instanceof Outcome.Replayed replay
                ? method.spec
                        .engine()
                        .values()
                        .decode(
                                call.operation(),
                                replay.stored(),
                                method.spec.result().getType())
                : outcome.<Throwable>getOrFuture();
    }

    @Override
    public @Nullable Object work(List<Integer> newCalls) throws Throwable {
        return method.proceed(method.arguments(), subscription);
    }

    @Override
    public Mode mode() {
        return method.spec.asyncKind() == AsyncReturnKind.NONE ? Mode.BLOCKING : Mode.ASYNC;
    }

    @Override
    public @Nullable Reply replyToResult(@Nullable Object result, boolean committing) {
        return method.spec
                .engine()
                .values()
                .encode(call.operation(), result, method.spec.result().getType());
    }

    @Override
    public Policy.Rule ruleFor(@Nullable Object result) {
        return method.spec.ruleFor(result, method.arguments());
    }

    @Override
    public Optional<?> recover(int index) throws Throwable {
        return method.recover(method.arguments());
    }

    @Override
    public final MethodTransaction.@Nullable Advice transactionAdvice() {
        return method.transactionAdvice();
    }

    @Override
    public final boolean reportsTries() {
        return true;
    }
}
