package dev.idem.spring.internal.aop;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.engine.Call;
import dev.idem.engine.Engine;
import dev.idem.internal.attempt.Execution;
import dev.idem.internal.attempt.ValueAttempt;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.reactor.MonoSubscription;
import java.lang.reflect.Type;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;

/** Guards plain methods, whose content is their arguments and whose result is their return value. */
public final class ServiceAdapter implements Adapter {
    private final Engine engine;
    private final Predicate<Throwable> clientError;

    /** The predicate tells the exceptions that the web layer answers with a 4xx. */
    public ServiceAdapter(Engine engine, Predicate<Throwable> clientError) {
        this.engine = engine;
        this.clientError = clientError;
    }

    @Override
    public MethodInterceptor adviceFor(GuardSpec spec) {
        if (!spec.guarded().isRequestHandler()) {
            return new Advice(spec);
        }
        // Few handlers are ever called as plain methods, and an application must start without its web server too.
        Supplier<MethodInterceptor> onFirstCall = SingletonSupplier.of(() -> new Advice(spec));
        return invocation -> onFirstCall.get().invoke(invocation);
    }

    private final class Advice implements MethodInterceptor {
        private final GuardSpec spec;
        private final @Nullable MethodExpression key;
        private final TenantRule tenant;
        private final ArgumentContent content;
        private final String operation;
        private final Type type;

        Advice(GuardSpec spec) {
            this.spec = spec;
            GuardedMethod guarded = spec.guarded();
            this.key = spec.key(Set.of());
            this.tenant = spec.tenant(Set.of());
            if (key == null && spec.annotation().from() != Idempotent.From.ARGUMENTS) {
                throw guarded.refuse(
                        "it is not called as a request handler, so it gets no token and no header.",
                        "Give it a key such as key = \"#order.orderNo\", or from = ARGUMENTS.");
            }
            ReturnTypes.requireFinished(
                    guarded, spec.asyncKind() == AsyncReturnKind.SERVLET ? guarded.returnType() : spec.result());
            requireCodec();
            this.content = new ArgumentContent(engine.values(), spec);
            this.operation = Objects.requireNonNullElse(spec.name(), guarded.signature());
            this.type = spec.result().getType();
        }

        @Override
        public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
            if (spec.asyncKind() != AsyncReturnKind.MONO) {
                return guard(invocation, null);
            }
            return MonoSubscription.advise(engine, invocation, (subscription, each) ->
                    (CompletableFuture<?>) requireNonNull(guard(each, subscription)));
        }

        /** Returns a future in place of a Mono. */
        private @Nullable Object guard(MethodInvocation invocation, @Nullable MonoSubscription subscription)
                throws Throwable {
            @Nullable Object[] arguments = invocation.getArguments();
            String text = key == null ? "" : KeyText.of(key.value(arguments, Map.of()));
            if (text == null && spec.annotation().required()) {
                throw engine.refused(
                        operation,
                        new IdemException.KeyMissing(spec.annotation().key()));
            }
            if (text == null) {
                Object result = MethodCall.unguarded(invocation);
                return subscription == null ? result : subscription.subscribe(result);
            }
            Caller caller = engine.currentCaller();
            Caller named = tenant.named(operation, caller, arguments, Map.of());
            Call.Kind kind = key == null ? Call.Kind.ARGUMENTS : Call.Kind.BUSINESS_KEY;
            Call call = spec.call(operation, kind, text, named != null ? named : caller, content.of(arguments));
            return MethodCall.guard(spec, invocation, call, named, method -> {
                MethodTask task = new MethodTask(method, subscription);
                return spec.asyncKind() == AsyncReturnKind.NONE
                        ? method.runBlocking(List.of(call), () -> open(call, Execution.Mode.BLOCKING), task)
                        : spec.shownLater(open(call, Execution.Mode.ASYNC).runAsync(task, engine.workers()));
            });
        }

        private ValueAttempt open(Call call, Execution.Mode mode) {
            return engine.values().open(call, mode, type, clientError);
        }

        private void requireCodec() {
            boolean textOnly = Stream.concat(
                            Stream.of(spec.guarded().method().getParameterTypes()),
                            Stream.of(spec.result().toClass()))
                    .allMatch(each -> each == String.class || each == void.class);
            if (engine.values().handlesTextOnly() && !textOnly) {
                throw spec.guarded()
                        .refuse(
                                "there is no Jackson to compare its arguments and store its result.",
                                "Add spring-boot-starter-json, or declare a dev.idem.Codec bean.");
            }
        }
    }
}
