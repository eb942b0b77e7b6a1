package dev.idem.spring.internal.aop;

import static dev.idem.SetupException.Kind.PROXY_BYPASSED;
import static dev.idem.SetupException.Kind.TRANSACTION_SETUP;

import dev.idem.spi.Engine;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.method.ReturnTypes;
import dev.idem.spring.internal.method.SharedUnless;
import dev.idem.spring.internal.reactor.Monos;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import dev.idem.spring.internal.type.DeclaredBean;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.Advisor;
import org.springframework.aop.interceptor.ExposeInvocationInterceptor;
import org.springframework.beans.factory.NoSuchBeanDefinitionException;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;

/** Builds each annotated method's advice once, at start-up, so that a bad one stops the application. */
public final class GuardedMethods implements SmartInitializingSingleton {

    private final ConfigurableListableBeanFactory beans;
    final Engine engine;
    private final AdviceArranger arranger;
    private final List<MethodAdapter> adapters;
    private final @Nullable SharedUnless sharedUnless;
    private final Map<GuardedMethod, GuardSpec> specs = new ConcurrentHashMap<>();
    private final Map<GuardedMethod, MethodInterceptor> advice = new ConcurrentHashMap<>();
    private final Map<GuardedMethod, String> beanNames = new ConcurrentHashMap<>();

    /** The first adapter that takes a method guards it. */
    public GuardedMethods(
            ConfigurableListableBeanFactory beans,
            Engine engine,
            AdviceArranger arranger,
            List<MethodAdapter> adapters,
            @Nullable SharedUnless sharedUnless) {
        this.beans = beans;
        this.engine = engine;
        this.arranger = arranger;
        this.adapters = adapters;
        this.sharedUnless = sharedUnless;
    }

    /** Goes by the types of all beans, so that lazy and scoped ones are checked too. */
    @Override
    public void afterSingletonsInstantiated() {
        DeclaredBean.forEach(beans, declared -> {
            String name = declared.name();
            Object bean = declared.instance();
            for (GuardedMethod guarded : GuardedMethod.allOf(declared.type())) {
                guarded.requireInterceptable();
                beanNames.put(guarded, name);
                if (bean == null) {
                    // A lazy or scoped bean is a twin of the others before it is made.
                    Supplier<?> unused = arranger.noteOwner(guarded, name);
                }
                // A bean that a post-processor depends on may have been proxied before the arranger was there.
                if (bean != null && !arranger.arrange(bean, name)) {
                    throw guarded.refuse(
                            PROXY_BYPASSED,
                            "the bean '" + name + "' has no proxy that guards it.",
                            "Let Spring create the bean, and do not let a BeanPostProcessor depend on it.");
                }
                adviceFor(guarded);
            }
        });
    }

    public Collection<GuardSpec> all() {
        return specs.values();
    }

    /** Returns the names of all beans that have the method. */
    public Set<String> beansWith(GuardedMethod guarded) {
        return arranger.ownersOf(guarded);
    }

    /** Returns whether nothing outside the method's transaction can change its result. It may make a lazy bean. */
    public boolean resultIsFinal(GuardedMethod guarded) {
        String name = beanNames.get(guarded);
        if (name == null || !beans.isSingleton(name)) {
            return false;
        }
        beans.getBean(name);
        AdviceChain.Layout layout = arranger.layoutOf(guarded);
        return layout != null && layout.resultIsFinal();
    }

    MethodInterceptor adviceFor(GuardedMethod guarded) {
        MethodInterceptor known = advice.get(guarded);
        if (known != null) {
            return known;
        }
        // Not computeIfAbsent: building may create beans, which may call guarded methods.
        MethodInterceptor built = build(guarded);
        return Objects.requireNonNullElse(advice.putIfAbsent(guarded, built), built);
    }

    private MethodInterceptor build(GuardedMethod guarded) {
        // Spring calls a @Bean method before afterSingletonsInstantiated can check it.
        guarded.requireInterceptable();
        if (guarded.isSuspending()) {
            requireFitToSuspend(guarded);
        }
        UnaryOperator<String> placeholders = beans.getBean(Environment.class)::resolveRequiredPlaceholders;
        Idempotent idempotent = guarded.find(Idempotent.class);
        DistributedLock lock = guarded.find(DistributedLock.class);
        MethodInterceptor guard =
                idempotent == null ? ExposeInvocationInterceptor.INSTANCE : guard(guarded, idempotent, placeholders);
        MethodInterceptor whole =
                lock == null ? guard : new LockAdvice(beans, engine, guarded, lock, placeholders, guard);
        if (AsyncReturnKind.of(guarded.returnType()) == AsyncReturnKind.STAGE) {
            whole = offEventLoop(whole);
        }
        for (MethodAdapter adapter : adapters) {
            whole = adapter.around(guarded, whole);
        }
        return whole;
    }

    private void requireFitToSuspend(GuardedMethod guarded) {
        ReturnTypes.requireFinished(guarded, guarded.returnType().getGeneric(0));
        DeclaredTransaction transaction = transactionOf(guarded);
        if (transaction != null && transaction.alwaysHasOne() && !transaction.isReactive()) {
            throw guarded.refuse(
                    TRANSACTION_SETUP,
                    "it is a suspend function with a blocking transaction, which Spring commits before the function begins.",
                    "Move both annotations to a blocking function of another bean, and call that inside withContext(Dispatchers.IO)."
                            + " With R2DBC, name the reactive manager in @Transactional.");
        }
    }

    /** Moves the advice of a method that returns a stage off Reactor's event loops, since it may wait. */
    private MethodInterceptor offEventLoop(MethodInterceptor advice) {
        boolean reactor = ClassUtils.isPresent(
                "reactor.core.scheduler.Schedulers", getClass().getClassLoader());
        return reactor ? invocation -> Monos.stageOffEventLoop(engine, () -> advice.invoke(invocation)) : advice;
    }

    private MethodInterceptor guard(GuardedMethod guarded, Idempotent annotation, UnaryOperator<String> placeholders) {
        GuardSpec spec;
        try {
            spec = new GuardSpec(
                    beans,
                    engine,
                    guarded,
                    withKeyOfRpc(guarded, annotation),
                    placeholders,
                    sharedUnless,
                    transactionOf(guarded));
        } catch (NoSuchBeanDefinitionException e) {
            throw guarded.refuse(
                    TRANSACTION_SETUP,
                    "Idem cannot tell which transaction manager it uses: " + e.getMessage() + ".",
                    "Name one in @Transactional, or mark one as @Primary.");
        }
        specs.put(guarded, spec);
        return adapters.stream()
                .map(adapter -> adapter.adviceFor(spec))
                .filter(Objects::nonNull)
                .findFirst()
                .orElseThrow();
    }

    private Idempotent withKeyOfRpc(GuardedMethod guarded, Idempotent annotation) {
        if (!annotation.key().isBlank()
                || annotation.from() != Idempotent.From.AUTO
                || adapters.stream().noneMatch(adapter -> adapter.servesRpc(guarded))) {
            return annotation;
        }
        Map<String, Object> attributes = AnnotationUtils.getAnnotationAttributes(annotation);
        attributes.put("from", Idempotent.From.HEADER);
        return AnnotationUtils.synthesizeAnnotation(attributes, Idempotent.class, guarded.method());
    }

    /** A lazy or scoped bean has no proxy yet, so this asks the advisors that it is going to get. */
    private @Nullable DeclaredTransaction transactionOf(GuardedMethod guarded) {
        AdviceChain.Layout layout = arranger.layoutOf(guarded);
        if (layout != null) {
            return layout.transaction();
        }
        return beans.getBeansOfType(Advisor.class, false, false).values().stream()
                .filter(advisor -> AdviceKind.applies(advisor, guarded))
                .map(advisor -> DeclaredTransaction.of(beans, advisor.getAdvice(), guarded.method(), guarded.type()))
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }
}
