package dev.idem.spring.internal.method;

import static dev.idem.SetupException.Kind.INVALID_ATTRIBUTES;
import static dev.idem.SetupException.Kind.UNSUPPORTED_RETURN_TYPE;

import dev.idem.Caller;
import dev.idem.spi.Call;
import dev.idem.spi.Engine;
import dev.idem.spi.Policy;
import dev.idem.spi.Policy.Rule;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import dev.idem.store.Digest;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.core.ResolvableType;

/** What {@link Idempotent} says of one method, read and checked once. */
public final class GuardSpec {

    private static final Logger LOG = System.getLogger(GuardSpec.class.getName());
    private static final Duration DOUBLE_CLICK = Duration.ofSeconds(5);

    private final BeanFactory beans;
    private final Engine engine;
    private final GuardedMethod guarded;
    private final Idempotent annotation;
    private final @Nullable String name;
    private final AsyncReturnKind asyncKind;
    private final Idempotent.OnDuplicate onDuplicate;
    private final ResolvableType result;
    private final Policy replaying;
    private final Policy rejecting;
    private final RefusalMessage message;
    private final @Nullable MethodExpression unless;
    private final @Nullable SharedUnless sharedUnless;
    private final @Nullable Recovery recovery;
    private final @Nullable DeclaredTransaction transaction;

    public GuardSpec(
            BeanFactory beans,
            Engine engine,
            GuardedMethod guarded,
            Idempotent annotation,
            UnaryOperator<String> placeholders,
            @Nullable SharedUnless sharedUnless,
            @Nullable DeclaredTransaction transaction) {
        Policy defaults = engine.defaultPolicy();
        this.beans = beans;
        this.engine = engine;
        this.sharedUnless = sharedUnless;
        this.guarded = guarded;
        this.annotation = annotation;
        this.onDuplicate = annotation.onDuplicate();
        this.transaction = transaction;
        this.asyncKind = AsyncReturnKind.of(guarded.returnType());
        this.result = AsyncReturnKind.resultOf(guarded.returnType());
        this.name = annotation.name().isBlank() ? null : guarded.read(() -> placeholders.apply(annotation.name()));
        this.replaying = guarded.read(() -> policy(defaults, placeholders, false));
        this.rejecting = policy(defaults, placeholders, true);
        this.message = new RefusalMessage(beans, guarded, annotation.message(), placeholders);
        requireConsistent();
        StepRules.check(guarded, annotation, transaction);
        this.unless = annotation.unless().isBlank()
                ? null
                : new MethodExpression(beans, guarded, "unless", annotation.unless(), Set.of("result"));
        this.recovery = annotation.recover().isBlank() ? null : new Recovery(guarded, annotation.recover(), result);
    }

    public GuardedMethod guarded() {
        return guarded;
    }

    public Idempotent annotation() {
        return annotation;
    }

    /** Returns the operation's name, if the annotation gives one. */
    public @Nullable String name() {
        return name;
    }

    /** Returns the business key's expression, which may also use the adapter's own variables. */
    public @Nullable KeyExpression key(Set<String> extras) {
        return annotation.key().isBlank() ? null : KeyExpression.ofGuard(beans, guarded, annotation.key(), extras);
    }

    /** Returns null if the adapter's default content is compared. */
    public @Nullable ContentExpression content(Set<String> extras) {
        return annotation.content().isBlank()
                ? null
                : new ContentExpression(beans, engine.values(), guarded, annotation, extras);
    }

    /** Returns the rule for the tenant, whose expression may also use the adapter's own variables. */
    public TenantRule tenant(Set<String> extras) {
        return new TenantRule(beans, engine, guarded, annotation.tenant(), annotation.global(), extras);
    }

    public RefusalMessage message() {
        return message;
    }

    public AsyncReturnKind asyncKind() {
        return asyncKind;
    }

    /** Returns the type of the result, without the future or Mono around it. */
    public ResolvableType result() {
        return result;
    }

    /** Returns null for a method with no result, whose recover method returns a value only to say "found". */
    public @Nullable Object resultForCaller(@Nullable Object value) {
        return result.toClass() == void.class ? null : value;
    }

    public CompletableFuture<?> futureForCaller(CompletableFuture<?> outcome) {
        return result.toClass() == void.class ? outcome.thenApply(this::resultForCaller) : outcome;
    }

    public @Nullable DeclaredTransaction transaction() {
        return transaction;
    }

    public boolean isExactlyOnce(Store store) {
        return asyncKind == AsyncReturnKind.NONE && transaction != null && transaction.holdsRecordsOf(store);
    }

    /** Returns whether a call can do without a tenant of its own. */
    public boolean needsNoTenant() {
        return annotation.global() || !annotation.tenant().isBlank();
    }

    /** Returns whether a repeat with this kind of key is refused, in place of being given the stored result. */
    public boolean rejectsRepeats(Call.Kind kind) {
        return switch (onDuplicate) {
            case AUTO -> kind == Call.Kind.TOKEN || kind == Call.Kind.ARGUMENTS;
            case REPLAY -> false;
            case REJECT -> true;
        };
    }

    public Call call(String operation, Call.Kind kind, String key, Caller caller, Digest content) {
        // A token belongs to the tenant in which it was issued. If the annotation names a tenant, the token needs none.
        boolean global = kind == Call.Kind.TOKEN ? needsNoTenant() : annotation.global();
        return new Call(operation, kind, key, caller, content, rejectsRepeats(kind) ? rejecting : replaying, global);
    }

    /** Returns the policy of a call whose repeats are replayed. */
    public Policy policy() {
        return replaying;
    }

    /** Returns the call with a policy that replays its repeats. */
    public Call replaying(Call call) {
        return call.withPolicy(replaying);
    }

    public Engine engine() {
        return engine;
    }

    public Optional<?> recover(MethodInvocation invocation) throws Throwable {
        return recovery == null ? Optional.empty() : recovery.ask(invocation);
    }

    /** The work is done when this is asked, so an expression that fails must not fail the call. */
    public Rule ruleFor(@Nullable Object result, @Nullable Object[] arguments) {
        try {
            if (unless != null) {
                return unless.test(arguments, Collections.singletonMap("result", result)) ? Rule.FREE : Rule.NONE;
            }
            return sharedUnless != null && sharedUnless.test(result) ? Rule.FREE_UNLESS_COMMITTED : Rule.NONE;
        } catch (RuntimeException e) {
            String setting = unless != null ? "unless" : "idem.unless";
            LOG.log(
                    Level.WARNING,
                    setting + " failed on a result of " + guarded.signature() + ", so that result is kept",
                    e);
            return Rule.NONE;
        }
    }

    private Policy policy(Policy defaults, UnaryOperator<String> placeholders, boolean reject) {
        Duration ttl = annotation.from() == Idempotent.From.ARGUMENTS ? DOUBLE_CLICK : defaults.ttl();
        return new Policy(
                annotation.ttl().isBlank() ? ttl : Durations.parse("ttl", placeholders.apply(annotation.ttl())),
                annotation.waitFor().isBlank()
                        ? defaults.waitFor()
                        : Durations.parse("waitFor", placeholders.apply(annotation.waitFor())),
                Durations.maxRunTime(placeholders.apply(annotation.maxRunTime())),
                reject,
                annotation.shared(),
                inDoubt(),
                Policy.Effects.valueOf(annotation.effects().name()),
                resumeWithin(placeholders),
                List.of(annotation.retryOn()),
                List.of(annotation.keepOn()),
                annotation.retryOn().length == 0 ? defaults.sharedRetryOn() : List.of());
    }

    private Duration resumeWithin(UnaryOperator<String> placeholders) {
        if (annotation.resumeWithin().isBlank()) {
            return Duration.ZERO;
        }
        Duration limit = Durations.parse("resumeWithin", placeholders.apply(annotation.resumeWithin()));
        Policy.requireAtLeast("resumeWithin", limit, Duration.ofMillis(1));
        return limit;
    }

    private Policy.InDoubt inDoubt() {
        if (!annotation.recover().isBlank()) {
            return Policy.InDoubt.RECOVER;
        }
        return annotation.whenInDoubt() == Idempotent.WhenInDoubt.RERUN ? Policy.InDoubt.RERUN : Policy.InDoubt.HOLD;
    }

    private void requireConsistent() {
        if (transaction != null && transaction.isReactive() && asyncKind != AsyncReturnKind.MONO) {
            throw guarded.refuse(
                    UNSUPPORTED_RETURN_TYPE, "it has a reactive transaction, but returns no Mono.", "Return a Mono.");
        }
        if (annotation.effects() == Idempotent.Effects.TRANSACTIONS && asyncKind != AsyncReturnKind.NONE) {
            throw guarded.refuse(
                    UNSUPPORTED_RETURN_TYPE,
                    "it has effects = TRANSACTIONS, but its work may go on in threads whose transactions Idem cannot see.",
                    "Guard the blocking method that does the work, or leave effects at ANY.");
        }
        if (!annotation.key().isBlank() && annotation.from() != Idempotent.From.AUTO) {
            throw guarded.refuse(
                    INVALID_ATTRIBUTES,
                    "it has both key and from.",
                    "Keep one. To use both, put from on the controller method and key on the service that it calls.");
        }
        if (annotation.shared() && annotation.key().isBlank()) {
            throw guarded.refuse(
                    INVALID_ATTRIBUTES,
                    "it has shared = true, but only a business key can be shared.",
                    "Give it a key, or remove shared.");
        }
        if (name == null && replaying.ttl().compareTo(Policy.FOREVER) >= 0) {
            throw guarded.refuse(
                    INVALID_ATTRIBUTES,
                    "its records are kept for ever, but it has no name, so Idem would no"
                            + " longer find them if the method or route were renamed.",
                    "Give it a name, such as name = \"claim-coupon\".");
        }
        if (!annotation.recover().isBlank() && annotation.whenInDoubt() != Idempotent.WhenInDoubt.AUTO) {
            throw guarded.refuse(INVALID_ATTRIBUTES, "it has both recover and whenInDoubt.", "Keep one.");
        }
        if (!Collections.disjoint(List.of(annotation.retryOn()), List.of(annotation.keepOn()))) {
            throw guarded.refuse(
                    INVALID_ATTRIBUTES,
                    "one exception is in both retryOn and keepOn.",
                    "Remove it from one of the two lists.");
        }
    }
}
