package dev.idem.spring.advice;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.Work;
import dev.idem.engine.Call;
import dev.idem.engine.Engine;
import dev.idem.engine.Pending;
import dev.idem.engine.Policy;
import dev.idem.engine.Task;
import dev.idem.spring.Idempotent;
import dev.idem.spring.tx.MethodTransaction;
import dev.idem.store.Digest;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ResolvableType;

/** What {@link Idempotent} says of one method, read and checked once. */
public final class GuardSpec {

    private static final Duration DOUBLE_CLICK = Duration.ofSeconds(5);

    private final Site site;
    private final Idempotent annotation;
    private final @Nullable String name;
    private final Deferral deferral;
    private final Idempotent.OnDuplicate onDuplicate;
    private final ResolvableType result;
    private final Policy replaying;
    private final Policy rejecting;
    private final @Nullable MethodExpression unless;
    private final @Nullable Recovery recovery;
    private final @Nullable MethodTransaction transaction;

    GuardSpec(
            Site site,
            Idempotent annotation,
            Policy defaults,
            UnaryOperator<String> placeholders,
            @Nullable MethodTransaction transaction) {
        this.site = site;
        this.annotation = annotation;
        this.onDuplicate = annotation.onDuplicate();
        this.transaction = transaction;
        this.deferral = Deferral.of(site.returnType());
        this.result = Deferral.resultOf(site.returnType());
        this.name = annotation.name().isBlank() ? null : site.read(() -> placeholders.apply(annotation.name()));
        this.replaying = site.read(() -> policy(defaults, placeholders, false));
        this.rejecting = policy(defaults, placeholders, true);
        requireConsistent();
        this.unless = annotation.unless().isBlank()
                ? null
                : new MethodExpression(site, "unless", annotation.unless(), Set.of("result"));
        this.recovery = annotation.recover().isBlank() ? null : new Recovery(site, annotation.recover(), result);
    }

    public Site site() {
        return site;
    }

    public Idempotent annotation() {
        return annotation;
    }

    /** Returns the operation's name, if the annotation gives one. */
    public @Nullable String name() {
        return name;
    }

    /** Returns the business key's expression, which may also use the adapter's own variables. */
    public @Nullable MethodExpression key(Set<String> extras) {
        return annotation.key().isBlank() ? null : MethodExpression.key(site, annotation.key(), extras);
    }

    public Deferral deferral() {
        return deferral;
    }

    /** Returns the type of the result, without the future or Mono around it. */
    public ResolvableType result() {
        return result;
    }

    /** Returns what the caller is given. Where there is no result, what recovery finds is only a sign. */
    public @Nullable Object shown(@Nullable Object value) {
        return result.toClass() == void.class ? null : value;
    }

    public CompletableFuture<?> shownLater(CompletableFuture<?> outcome) {
        return result.toClass() == void.class ? outcome.thenApply(this::shown) : outcome;
    }

    public @Nullable MethodTransaction transaction() {
        return transaction;
    }

    public boolean isExactlyOnce(Engine engine, Store store) {
        return deferral == Deferral.NONE && transaction != null && transaction.holdsRecordOf(engine, store);
    }

    public Call call(String operation, Call.Kind kind, String key, Caller caller, Digest content) {
        boolean reject = switch (onDuplicate) {
            case AUTO -> kind == Call.Kind.TOKEN || kind == Call.Kind.ARGUMENTS;
            case REPLAY -> false;
            case REJECT -> true;
        };
        return new Call(
                operation,
                kind,
                key,
                caller,
                content,
                reject ? rejecting : replaying,
                transaction == null || transaction.isReactive() ? null : transaction);
    }

    /** Calls the method inside the transaction that the engine has begun for it. */
    public @Nullable Object proceed(MethodInvocation invocation) throws Throwable {
        if (transaction != null) {
            AdviceOrder.skip(transaction.replaced(), invocation);
        }
        return deferral == Deferral.NONE ? invocation.proceed() : EventLoops.proceed(invocation);
    }

    public Task<Throwable> task(MethodInvocation invocation) {
        return task(invocation, () -> proceed(invocation));
    }

    /** For a method that returns a stage, whose outcome comes when that completes. */
    public Task<Throwable> stageTask(MethodInvocation invocation) {
        return task(invocation, () -> Pending.of(proceed(invocation)));
    }

    public Task<Throwable> task(MethodInvocation invocation, Work<?, Throwable> work) {
        Recovery recover = recovery;
        MethodExpression unwanted = unless;
        return new Task<>(
                work,
                recover == null ? null : () -> recover.ask(invocation),
                value -> unwanted != null
                        && unwanted.test(invocation.getArguments(), Collections.singletonMap("result", value)));
    }

    private Policy policy(Policy defaults, UnaryOperator<String> placeholders, boolean reject) {
        Duration ttl = annotation.from() == Idempotent.From.ARGUMENTS ? DOUBLE_CLICK : defaults.ttl();
        return new Policy(
                annotation.ttl().isBlank() ? ttl : Durations.parse("ttl", placeholders.apply(annotation.ttl())),
                annotation.waitFor().isBlank()
                        ? defaults.waitFor()
                        : Durations.parse("waitFor", placeholders.apply(annotation.waitFor())),
                reject,
                annotation.retryOn().length == 0 ? defaults.retryOn() : List.of(annotation.retryOn()),
                List.of(annotation.keepOn()),
                !annotation.recover().isBlank() || annotation.whenInDoubt() == Idempotent.WhenInDoubt.RERUN);
    }

    private void requireConsistent() {
        if (transaction != null && transaction.isReactive() && deferral != Deferral.MONO) {
            throw site.refuse("it has a reactive transaction, but returns no Mono.", "Return a Mono.");
        }
        if (!annotation.key().isBlank() && annotation.from() != Idempotent.From.AUTO) {
            throw site.refuse(
                    "it has both key and from.", "Keep one. To stack them, guard the handler and its service.");
        }
        if (name == null && replaying.ttl().compareTo(Idem.FOREVER) >= 0) {
            throw site.refuse(
                    "its records are kept for ever, but renaming the method or route would orphan them.",
                    "Give it a name, such as name = \"claim-coupon\".");
        }
        if (!annotation.recover().isBlank() && annotation.whenInDoubt() != Idempotent.WhenInDoubt.AUTO) {
            throw site.refuse("it has both recover and whenInDoubt.", "Keep one.");
        }
        if (!Collections.disjoint(List.of(annotation.retryOn()), List.of(annotation.keepOn()))) {
            throw site.refuse("one exception is in both retryOn and keepOn.", "Take it out of one.");
        }
    }
}
