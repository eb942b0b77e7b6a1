package dev.idem.spring.internal.aop;

import static dev.idem.SetupException.Kind.CONTENT_NOT_COMPARABLE;
import static dev.idem.SetupException.Kind.KEY_NOT_DECLARED;
import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.spi.Background;
import dev.idem.spi.Call;
import dev.idem.spi.CallContext;
import dev.idem.spi.Engine;
import dev.idem.spi.Outcome;
import dev.idem.spi.Reply;
import dev.idem.spi.RunningAttempt;
import dev.idem.spi.content.Digester;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.Content;
import dev.idem.spring.internal.method.ContentExpression;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.method.KeyExpression;
import dev.idem.spring.internal.method.ReturnTypes;
import dev.idem.spring.internal.method.TenantRule;
import dev.idem.spring.internal.reactor.MonoSubscription;
import dev.idem.spring.internal.request.NumberedCall;
import dev.idem.spring.internal.request.RequestKey;
import dev.idem.spring.internal.request.RequestKeys;
import dev.idem.spring.internal.type.Types;
import dev.idem.store.Digest;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.util.function.SingletonSupplier;

/**
 * Guards plain methods, whose content is their arguments and whose result is their return value.
 *
 * @param errors says how the web layer would answer an exception
 */
public record ServiceAdapter(Engine engine, Function<Throwable, Reply.Kind> errors, RequestKeys requestKeys)
        implements MethodAdapter {

    private static final Logger LOG = System.getLogger(ServiceAdapter.class.getName());

    /** The name of the user attribute that has the {@link Background.Resumption} of an invocation. */
    public static final String RESUMPTION = Background.Resumption.class.getName();

    private static final Set<String> DENIALS = Set.of(
            "org.springframework.security.access.AccessDeniedException",
            "org.springframework.security.core.AuthenticationException");

    /** The key of a call that its arguments or its request stand for. */
    private static final KeyExpression.Key NO_KEY = new KeyExpression.Key("", "");

    @Override
    public MethodInterceptor adviceFor(GuardSpec spec) {
        return adviceFor(spec, () -> false);
    }

    /** The supplier says whether the method that has just returned on this thread is going to give its result in another way. */
    public MethodInterceptor adviceFor(GuardSpec spec, BooleanSupplier answersLater) {
        if (!spec.guarded().isRequestHandler()) {
            return new Advice(spec, answersLater);
        }
        // A handler with neither key nor from cannot be called as a service. That must not stop the start-up, so it is
        // checked late.
        Supplier<MethodInterceptor> onFirstCall = SingletonSupplier.of(() -> new Advice(spec, answersLater));
        return invocation -> onFirstCall.get().invoke(invocation);
    }

    private final class Advice implements MethodInterceptor {
        private final GuardSpec spec;
        private final @Nullable KeyExpression key;
        private final RequestKeys.@Nullable Reader requestKey;
        private final Call.Kind kind;
        private final TenantRule tenant;
        private final @Nullable ContentExpression ownContent;
        private final ArgumentContent content;
        private final String operation;
        private final String format1Operation;
        private final BooleanSupplier answersLater;

        Advice(GuardSpec spec, BooleanSupplier answersLater) {
            this.spec = spec;
            this.answersLater = answersLater;
            GuardedMethod guarded = spec.guarded();
            this.key = spec.key(Set.of());
            this.requestKey = requestKeys.readerFor(spec);
            Call.Kind ofRequest =
                    spec.annotation().from() == Idempotent.From.TOKEN ? Call.Kind.TOKEN : Call.Kind.CLIENT_KEY;
            this.kind = key != null ? Call.Kind.BUSINESS_KEY : requestKey != null ? ofRequest : Call.Kind.ARGUMENTS;
            this.tenant = spec.tenant(Set.of());
            if (kind == Call.Kind.ARGUMENTS && spec.annotation().from() != Idempotent.From.ARGUMENTS) {
                throw guarded.refuse(
                        KEY_NOT_DECLARED,
                        "it has no key, and it is not called as a controller"
                                + " method, which would take one from the request.",
                        "Give it a key such as key = \"#order.orderNo\". Or set from = HEADER or TOKEN to use the key"
                                + " of the current request, or from = ARGUMENTS to use the arguments as the key.");
            }
            ReturnTypes.requireFinished(
                    guarded, spec.asyncKind() == AsyncReturnKind.SERVLET ? guarded.returnType() : spec.result());
            requireCodec();
            warnIfNeverReplayed();
            this.ownContent = spec.content(Set.of());
            this.content = new ArgumentContent(engine.values(), spec);
            this.operation = Objects.requireNonNullElse(spec.name(), guarded.operation());
            this.format1Operation = Objects.requireNonNullElse(spec.name(), guarded.signature());
        }

        @Override
        public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
            if (spec.asyncKind() == AsyncReturnKind.MONO) {
                return MonoSubscription.advise(engine, invocation, (subscription, each) ->
                        (CompletableFuture<?>) requireNonNull(guard(each, subscription)));
            }
            try {
                return guard(invocation, null);
            } catch (IdemException rejection) {
                throw rejection;
            } catch (Exception failure) {
                requestKeys.noteFailure();
                throw failure;
            }
        }

        /** Returns a future in place of a Mono. */
        private @Nullable Object guard(MethodInvocation invocation, @Nullable MonoSubscription subscription)
                throws Throwable {
            if (resumptionOf(invocation) instanceof Background.Resumption resumption) {
                // The stored identity counts, whatever this release would make of the arguments.
                return run(invocation, resumption.call(operation, spec.policy()), null, null, null);
            }
            @Nullable Object[] arguments = invocation.getArguments();
            RequestKey sent = requestKey == null ? null : requestKey.read(invocation);
            KeyExpression.Key found =
                    key != null ? key.of(arguments, Map.of()) : requestKey == null || sent != null ? NO_KEY : null;
            if (found == null && spec.annotation().required()) {
                throw engine.countRefusal(
                        operation,
                        new IdemException.KeyMissing(spec.annotation().key()));
            }
            if (found == null) {
                Object result = MethodCall.unguarded(invocation);
                return subscription == null ? result : subscription.subscribe(result);
            }
            Caller caller = sent == null ? engine.currentCaller() : sent.caller();
            Caller inTenant = tenant.callerInTenant(operation, caller, arguments, Map.of());
            Content compared = ownContent == null ? content.of(arguments) : ownContent.of(null, arguments, Map.of());
            Caller owner = inTenant != null ? inTenant : caller;
            try {
                if (sent == null) {
                    return run(invocation, callOf(invocation, found, owner, compared), inTenant, subscription, null);
                }
                Call bare = spec.call(nameOf(invocation), Call.Kind.CLIENT_KEY, sent.text(), owner, compared.digest());
                if (runnerOf(invocation) != null) {
                    // The method is the RPC itself, and so is called once for it.
                    return run(invocation, bare, inTenant, subscription, null);
                }
                return NumberedCall.make(
                        spec,
                        invocation,
                        sent,
                        bare,
                        subscription,
                        numbered -> run(invocation, numbered.firstChoice(), inTenant, subscription, numbered));
            } finally {
                compared.unloaded().callHasEnded();
            }
        }

        private @Nullable Object run(
                MethodInvocation invocation,
                Call call,
                @Nullable Caller inTenant,
                @Nullable MonoSubscription subscription,
                @Nullable NumberedCall numbered)
                throws Throwable {
            if (runnerOf(invocation) instanceof ServiceRunner runner) {
                return runner.run(spec, invocation, call, inTenant);
            }
            boolean inOutboxHandler = spec.policy().hasSteps()
                    && Stream.iterate(CallContext.current().attempt(), Objects::nonNull, RunningAttempt::outer)
                            .anyMatch(Background.Delivery.class::isInstance);
            return MethodCall.guard(spec, invocation, call, inTenant, method -> {
                MethodTask task = new MethodTask(method, call, subscription) {
                    @Override
                    public @Nullable Reply replyToResult(@Nullable Object result, boolean committing) {
                        return result == null && answersLater.getAsBoolean()
                                ? Reply.NO_RESULT
                                : super.replyToResult(result, committing);
                    }

                    @Override
                    public Reply replyToFailure(Throwable failure) {
                        // A call that Idem makes has no credentials, so a denial is not its caller's fault, and must
                        // not end it.
                        boolean lacksCredentials =
                                (resumption() != null || inOutboxHandler) && Types.isAnyOf(failure.getClass(), DENIALS);
                        return lacksCredentials ? Reply.UNKNOWN_ERROR : new Reply(errors.apply(failure), null);
                    }

                    @Override
                    public Background.@Nullable Resumption resumption() {
                        return (Background.Resumption) resumptionOf(invocation);
                    }

                    @Override
                    public @Nullable KeyWatcher keyWatcher() {
                        return numbered;
                    }
                };
                boolean blocking = spec.asyncKind() == AsyncReturnKind.NONE;
                Function<Call, Outcome> execute =
                        each -> blocking ? method.runInScope(List.of(each), task) : engine.execute(List.of(each), task);
                Outcome outcome = numbered == null ? execute.apply(call) : numbered.run(execute);
                return blocking ? task.resultOf(outcome) : spec.futureForCaller(futureOf(task, outcome));
            });
        }

        private static @Nullable Object runnerOf(MethodInvocation invocation) {
            return ((ProxyMethodInvocation) invocation).getUserAttribute(ServiceRunner.ATTRIBUTE);
        }

        private static @Nullable Object resumptionOf(MethodInvocation invocation) {
            return ((ProxyMethodInvocation) invocation).getUserAttribute(RESUMPTION);
        }

        private String nameOf(MethodInvocation invocation) {
            return spec.name() == null ? CallScope.withTwinName(operation, invocation) : operation;
        }

        private Call callOf(MethodInvocation invocation, KeyExpression.Key found, Caller caller, Content compared) {
            @Nullable Object[] arguments = invocation.getArguments();
            return spec.call(nameOf(invocation), kind, found.text(), caller, compared.digest())
                    .withFormat1(new Call.Format1(
                            format1Operation, found.format1Text(), () -> inFormat1(arguments, compared)));
        }

        private @Nullable Digest inFormat1(@Nullable Object[] arguments, Content compared) {
            if (ownContent == null && !Digester.isMarkedAsFormat2(compared.digest())) {
                return compared.digest();
            }
            // Under ARGUMENTS each call is digested in both formats. That must not load what the method has not loaded.
            boolean hasFormat1 =
                    key != null || (ownContent == null && compared.unloaded().isEmpty());
            return hasFormat1 ? content.inFormat1(arguments) : null;
        }

        private void warnIfNeverReplayed() {
            String reason = spec.rejectsRepeats(kind)
                    ? null
                    : engine.values().whyNeverReplayed(spec.result().getType());
            if (reason != null) {
                LOG.log(
                        Level.WARNING,
                        () -> "The result of " + spec.guarded().signature() + " has a type that can never be replayed: "
                                + reason
                                + ". If a result holds such a value, repeats are rejected as duplicates. Return plain data, or set onDuplicate = REJECT.");
            }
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
                            spec.guarded().parameterTypes().stream(),
                            Stream.of(spec.result().toClass()))
                    .allMatch(each -> each == String.class || each == void.class);
            if (engine.values().handlesTextOnly() && !textOnly) {
                throw spec.guarded()
                        .refuse(
                                CONTENT_NOT_COMPARABLE,
                                "the application's own Idem bean has no codec to compare its arguments and store its result.",
                                "Give its builder a dev.idem.Codec.");
            }
        }
    }
}
