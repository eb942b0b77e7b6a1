package dev.idem.spring.internal.aop;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.spi.Call;
import dev.idem.spi.Engine;
import dev.idem.spi.Outcome;
import dev.idem.spi.Reply;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.method.KeyText;
import dev.idem.spring.internal.method.MethodExpression;
import dev.idem.spring.internal.method.ReturnTypes;
import dev.idem.spring.internal.method.TenantRule;
import dev.idem.spring.internal.reactor.MonoSubscription;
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

/**
 * Guards plain methods, whose content is their arguments and whose result is their return value.
 *
 * @param clientError matches the exceptions that the web layer answers with a 4xx
 */
public record ServiceAdapter(Engine engine, Predicate<Throwable> clientError) implements MethodAdapter {

    @Override
    public MethodInterceptor adviceFor(GuardSpec spec) {
        if (!spec.guarded().isRequestHandler()) {
            return new Advice(spec);
        }
        // A handler without a business key cannot be called as a service. That must not stop the start-up, so it is
        // checked late.
        Supplier<MethodInterceptor> onFirstCall = SingletonSupplier.of(() -> new Advice(spec));
        return invocation -> onFirstCall.get().invoke(invocation);
    }

    private final class Advice implements MethodInterceptor {
        private final GuardSpec spec;
        private final @Nullable MethodExpression key;
        private final TenantRule tenant;
        private final ArgumentContent content;
        private final String operation;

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
                throw engine.countRefusal(
                        operation,
                        new IdemException.KeyMissing(spec.annotation().key()));
            }
            if (text == null) {
                Object result = MethodCall.unguarded(invocation);
                return subscription == null ? result : subscription.subscribe(result);
            }
            Caller caller = engine.currentCaller();
            Caller inTenant = tenant.callerInTenant(operation, caller, arguments, Map.of());
            Call.Kind kind = key == null ? Call.Kind.ARGUMENTS : Call.Kind.BUSINESS_KEY;
            Call call = spec.call(operation, kind, text, inTenant != null ? inTenant : caller, content.of(arguments));
            return MethodCall.guard(spec, invocation, call, inTenant, method -> {
                MethodTask task = new MethodTask(method, call, subscription) {
                    @Override
                    public Reply replyToFailure(Throwable failure) {
                        return clientError.test(failure)
                                ? new Reply(Reply.Kind.CALLER_ERROR, null)
                                : Reply.UNKNOWN_ERROR;
                    }
                };
                return spec.asyncKind() == AsyncReturnKind.NONE
                        ? task.resultOf(method.runInScope(List.of(call), task))
                        : spec.futureForCaller(futureOf(task, engine.execute(List.of(call), task)));
            });
        }

        /** A refusal comes through the future, but a missing tenant is thrown at once, as a missing key is. */
        private CompletableFuture<?> futureOf(MethodTask task, Outcome outcome) throws Throwable {
            try {
                Object result = task.resultOf(outcome);
                return outcome instanceof Outcome.Pending
                        ? (CompletableFuture<?>) requireNonNull(result)
                        : CompletableFuture.completedFuture(result);
            } catch (IdemException refusal) {
                if (outcome instanceof Outcome.Threw || refusal instanceof IdemException.TenantUnknown) {
                    throw refusal;
                }
                return CompletableFuture.failedFuture(refusal);
            }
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
