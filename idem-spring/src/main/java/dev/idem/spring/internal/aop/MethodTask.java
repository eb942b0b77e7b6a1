package dev.idem.spring.internal.aop;

import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Reply;
import dev.idem.spi.Task;
import dev.idem.spi.transaction.MethodTransaction;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.StoredArguments;
import dev.idem.spring.internal.reactor.MonoSubscription;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;

/** A guarded method as the engine's task. It stores the return value; adapters override what their calls do otherwise. */
public class MethodTask implements Task {
    private final MethodCall method;
    private final GuardSpec spec;
    private final String operation;
    private final @Nullable MonoSubscription subscription;

    /** The subscription is that to the method's Mono, if it returns one. */
    public MethodTask(MethodCall method, Call call, @Nullable MonoSubscription subscription) {
        this.method = method;
        this.spec = method.spec;
        this.operation = call.operation();
        this.subscription = subscription;
    }

    /** Returns or throws as the method would. A replay is decoded, and pending work gives a future. */
    public final @Nullable Object resultOf(Outcome outcome) throws Throwable {
        Type type = spec.result().getType();
        return outcome instanceof Outcome.Replayed replay
                ? spec.engine().values().decode(operation, replay.stored(), type)
                : outcome.<Throwable>getOrFuture();
    }

    @Override
    public @Nullable Object work(List<Integer> newCalls) throws Throwable {
        return method.proceed(method.arguments(), subscription);
    }

    @Override
    public Mode mode() {
        return spec.asyncKind() == AsyncReturnKind.NONE ? Mode.BLOCKING : Mode.ASYNC;
    }

    @Override
    public @Nullable Reply replyToResult(@Nullable Object result, boolean committing) {
        return spec.engine().values().encode(operation, result, spec.result().getType());
    }

    @Override
    public byte @Nullable [] foreseenResult() {
        Class<?> type = spec.result().toClass();
        Reply reply = type == void.class || type == Void.class ? replyToResult(null, false) : null;
        return reply == null ? null : reply.bytes();
    }

    @Override
    public Policy.Rule ruleFor(@Nullable Object result) {
        return spec.ruleFor(result, method.arguments());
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
    public final List<byte[]> storedArguments() {
        return StoredArguments.encode(spec, method.arguments());
    }

    @Override
    public List<Class<?>> failureTypes() {
        String withStatus = "org.springframework.web.server.ResponseStatusException";
        ClassLoader loader = MethodTask.class.getClassLoader();
        List<Class<?>> types = new ArrayList<>(List.of(spec.guarded().method().getExceptionTypes()));
        if (ClassUtils.isPresent(withStatus, loader)) {
            types.add(ClassUtils.resolveClassName(withStatus, loader));
        }
        return types;
    }

    @Override
    public final boolean reportsTries() {
        return true;
    }
}
