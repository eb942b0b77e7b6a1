package dev.idem.spring.internal.aop;

import static dev.idem.SetupException.Kind.ADVICE_ORDER;
import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.spi.CallContext;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.coroutine.SuspendingCalls;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.reactor.ReactiveTransactionAdvice;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import java.lang.reflect.Method;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.Advisor;
import org.springframework.aop.Pointcut;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.aop.support.StaticMethodMatcherPointcut;
import org.springframework.beans.factory.BeanFactory;

/**
 * The advice of one method in one proxy, and the places of Idem's own in it. No other advice is moved.
 *
 * <pre>
 * &#64;Async
 *   call scope                keeps an attempt open, so that a retry from further out is no duplicate
 *     security, aspects of high order
 *       gate                  takes the lock, finds the key, and claims it unless the transaction can hold the record
 *         retries, circuit breakers
 *           outer checkpoint  sees each try, and claims in the transaction that comes next
 *             transaction
 *               inner checkpoint
 *                 aspects with no order, validation, and the method
 * </pre>
 */
final class AdviceChain {

    private static final String ASYNC_CALLER = AdviceChain.class.getName();

    /** With these, advice or Spring MVC has more to do with the result after the commit. */
    private static final List<String> RESULT_CHANGERS = List.of(
            "org.springframework.security.access.prepost.PostAuthorize",
            "org.springframework.security.access.prepost.PostFilter",
            "org.springframework.security.authorization.method.AuthorizeReturnObject",
            "org.springframework.web.bind.annotation.SessionAttributes");

    private final Advised proxy;
    private final GuardedMethod guarded;
    private final GuardAdvisor marker;
    private final List<Advisor> chain;
    private final List<AdviceKind> kinds;
    private final Pointcut thisMethod;
    private final boolean hasGuard;
    private final AsyncReturnKind asyncKind;
    private @Nullable DeclaredTransaction transaction;
    private int transactionAt = -1;

    /** The lock and the guard, which cannot be built while the proxy is still being made. */
    private volatile @Nullable MethodInterceptor gateAdvice;

    AdviceChain(BeanFactory beans, Advised proxy, GuardAdvisor marker, GuardedMethod guarded) {
        this.proxy = proxy;
        this.guarded = guarded;
        this.marker = marker;
        this.chain = Stream.of(proxy.getAdvisors())
                .filter(advisor -> advisor.equals(marker) || AdviceKind.applies(advisor, guarded))
                .toList();
        this.kinds = chain.stream().map(AdviceKind::of).toList();
        this.thisMethod = new StaticMethodMatcherPointcut() {
            @Override
            public boolean matches(Method method, Class<?> type) {
                return GuardedMethod.of(method, guarded.type()).equals(guarded);
            }
        };
        this.hasGuard = guarded.find(Idempotent.class) != null;
        this.asyncKind = AsyncReturnKind.of(guarded.returnType());
        for (int i = 0; i < chain.size() && transaction == null; i++) {
            transaction = DeclaredTransaction.of(beans, chain.get(i).getAdvice(), guarded.method(), guarded.type());
            transactionAt = transaction == null ? -1 : i;
        }
    }

    /** Adds Idem's advice for this method, from the outside in. */
    Layout arrange(Supplier<@Nullable String> twinName) {
        int first = kinds.indexOf(AdviceKind.ASYNC) + 1;
        int gate = placeOfGate(first);
        Layout layout = new Layout(transaction, resultIsFinal(), twinName);
        if (guarded.isSuspending()) {
            addBefore(
                    0,
                    SuspendingCalls.outermost(
                            guarded.signature(),
                            guarded.returnType().getGeneric(0).toClass()));
        }
        if (first > 0) {
            carryCallerAcross(first - 1);
        }
        if (hasGuard && !kinds.subList(first, gate).stream().allMatch(AdviceKind::isPassive)) {
            addBefore(first, call -> CallScope.within(CallScope.begin(call, layout), scope -> call.proceed()));
        }
        int validation = kinds.indexOf(AdviceKind.VALIDATION);
        if (validation > gate) {
            addBefore(gate, new ValidationBeforeRefusal((MethodInterceptor)
                    chain.get(validation).getAdvice()));
        }
        addBefore(gate, call -> gateAdvice().invoke(CallScope.begin(call, layout)));
        if (hasGuard && asyncKind == AsyncReturnKind.NONE) {
            IntStream.range(first, Math.max(gate, transactionAt)).forEach(this::hideRepeatsFrom);
        }
        if (transaction != null) {
            addBefore(transactionAt, this::outerCheckpoint);
            addAfter(transactionAt, this::innerCheckpoint);
        } else if (hasGuard) {
            proxy.addAdvisor(new IdemAdvisor(thisMethod, this::outerCheckpoint));
        }
        if (guarded.isSuspending()) {
            proxy.addAdvisor(new IdemAdvisor(thisMethod, SuspendingCalls.innermost()));
        }
        return layout;
    }

    private MethodInterceptor gateAdvice() {
        MethodInterceptor known = gateAdvice;
        if (known == null) {
            known = marker.methods().adviceFor(guarded);
            gateAdvice = known;
        }
        return known;
    }

    /** Stands directly outside the transaction advice, or directly around a method that has none. */
    private @Nullable Object outerCheckpoint(MethodInvocation call) throws Throwable {
        MethodInterceptor guard = CallScope.waitingAtOuterCheckpoint(call);
        if (guard != null) {
            return guard.invoke(call);
        }
        // The call is not guarded, but it may be locked, and a reactive transaction must check those locks.
        return transaction != null && transaction.isReactive()
                ? ReactiveTransactionAdvice.enter(call, marker.methods().engine, (unused, inside) -> inside.proceed())
                : call.proceed();
    }

    private @Nullable Object innerCheckpoint(MethodInvocation call) throws Throwable {
        if (requireNonNull(transaction).isReactive()) {
            return ReactiveTransactionAdvice.inside(call);
        }
        MethodInterceptor guard = CallScope.waitingAtInnerCheckpoint(call);
        return guard == null ? call.proceed() : guard.invoke(call);
    }

    private int placeOfGate(int first) {
        int gate = chain.indexOf(marker);
        if (transactionAt >= 0 && transactionAt < gate) {
            if (kinds.subList(transactionAt, gate).contains(AdviceKind.SECURITY)) {
                throw guarded.refuse(
                        ADVICE_ORDER,
                        "its transaction begins before method security runs, but the guard"
                                + " must run after security and before the transaction.",
                        "Leave the order of @EnableTransactionManagement at its default.");
            }
            gate = transactionAt;
        }
        int routing = kinds.lastIndexOf(AdviceKind.ROUTING);
        if (hasGuard && routing > gate && (transactionAt < 0 || routing < transactionAt)) {
            // A key is kept on the route that the gate sees, which must be the method's own and not each caller's.
            gate = routing + 1;
        }
        return hasGuard && asyncKind != AsyncReturnKind.NONE ? outsideRetries(first, gate) : gate;
    }

    /** An async attempt ends with its future or Mono. A retry outside the gate would meet its own key, so the gate moves out. */
    private int outsideRetries(int first, int gate) {
        int retry = kinds.indexOf(AdviceKind.RETRY);
        if (retry < first || retry > gate) {
            return gate;
        }
        if (!kinds.subList(retry, gate).stream()
                .allMatch(kind -> kind.reactsToFailures() || kind == AdviceKind.EXPOSE_INVOCATION)) {
            throw guarded.refuse(
                    ADVICE_ORDER,
                    "it is asynchronous and its retry stands outside security or an aspect,"
                            + " so a retry would be treated as a repeat of the first try.",
                    "Move the retry annotation to a method of another bean, and call that from this method.");
        }
        return retry;
    }

    private boolean resultIsFinal() {
        return IntStream.range(0, Math.max(0, transactionAt))
                        .allMatch(i -> kinds.get(i).isPassive() || chain.get(i).equals(marker))
                && RESULT_CHANGERS.stream().noneMatch(guarded::hasOnMethodOrClass);
    }

    /** The guard of an {@code @Async} method runs on that method's thread, and needs its caller there. */
    private void carryCallerAcross(int async) {
        addBefore(async, call -> {
            ((ProxyMethodInvocation) call)
                    .setUserAttribute(ASYNC_CALLER, marker.methods().engine.currentCaller());
            return call.proceed();
        });
        addAfter(
                async,
                call -> CallContext.runAs(
                        (Caller) ((ProxyMethodInvocation) call).getUserAttribute(ASYNC_CALLER), call::proceed));
    }

    private void hideRepeatsFrom(int index) {
        AdviceKind kind = kinds.get(index);
        if (kind.reactsToFailures() || kind == AdviceKind.CACHE) {
            addBefore(index, RepeatBypass::restore);
            addAfter(index, kind == AdviceKind.CACHE ? RepeatBypass::hideReplay : RepeatBypass::hideRefusal);
        }
    }

    private void addBefore(int index, MethodInterceptor advice) {
        proxy.addAdvisor(
                index == chain.size() ? proxy.getAdvisorCount() : proxy.indexOf(chain.get(index)),
                new IdemAdvisor(thisMethod, advice));
    }

    private void addAfter(int index, MethodInterceptor advice) {
        proxy.addAdvisor(proxy.indexOf(chain.get(index)) + 1, new IdemAdvisor(thisMethod, advice));
    }

    /** An advisor that Idem has added for a guarded or locked method. */
    static final class IdemAdvisor extends DefaultPointcutAdvisor {

        IdemAdvisor(Pointcut pointcut, MethodInterceptor advice) {
            super(pointcut, advice);
        }
    }

    /**
     * What stands around one guarded method in its proxy.
     *
     * @param transaction null if no transaction advice applies to the method
     * @param resultIsFinal whether nothing outside the transaction can change what the method returns
     * @param twinName gives the name of the bean if another bean has the same method, and otherwise null
     */
    record Layout(
            @Nullable DeclaredTransaction transaction, boolean resultIsFinal, Supplier<@Nullable String> twinName) {}
}
