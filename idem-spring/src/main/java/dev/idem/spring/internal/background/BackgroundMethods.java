package dev.idem.spring.internal.background;

import static dev.idem.SetupException.Kind.BEAN_NOT_SINGLETON;
import static dev.idem.SetupException.Kind.OUTBOX_SETUP;
import static dev.idem.SetupException.Kind.TENANT_SETUP;
import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.SetupException;
import dev.idem.spi.Background;
import dev.idem.spi.Call;
import dev.idem.spi.CallContext;
import dev.idem.spi.Engine;
import dev.idem.spring.CallerScope;
import dev.idem.spring.Idempotent;
import dev.idem.spring.OutboxHandler;
import dev.idem.spring.internal.aop.BackgroundInvocation;
import dev.idem.spring.internal.aop.GuardedMethods;
import dev.idem.spring.internal.aop.ServiceAdapter;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.method.ReturnTypes;
import dev.idem.spring.internal.method.StoredArguments;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import dev.idem.spring.internal.type.DeclaredBean;
import dev.idem.store.RoutingStore;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.scope.ScopedProxyUtils;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.context.SmartLifecycle;
import org.springframework.core.MethodIntrospector;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;

/** Names the methods with {@code resumeWithin} or {@link OutboxHandler} to the engine, and has it run them while the context does. */
public final class BackgroundMethods implements SmartLifecycle {

    private static final Logger LOG = System.getLogger(BackgroundMethods.class.getName());

    /** A handler of the outbox. Its transaction is null if it has none. */
    public record Handler(
            String name, GuardedMethod method, @Nullable DeclaredTransaction transaction) {}

    private final ConfigurableListableBeanFactory beans;
    private final Engine engine;
    private final Background background;
    private final Duration shutdownTimeout;
    private final List<Handler> handlers = new CopyOnWriteArrayList<>();
    private boolean found;
    private volatile boolean running;

    public BackgroundMethods(ConfigurableListableBeanFactory beans, Engine engine, Duration shutdownTimeout) {
        this.beans = beans;
        this.engine = engine;
        this.background = engine.background();
        this.shutdownTimeout = shutdownTimeout;
    }

    public List<Handler> handlers() {
        return List.copyOf(handlers);
    }

    /** It starts before web servers and listeners, whose calls need the tables, and stops after them and before the stores. */
    @Override
    public int getPhase() {
        return 2;
    }

    @Override
    public void start() {
        if (!found) {
            found = true;
            beans.getBeanProvider(GuardedMethods.class)
                    .ifAvailable(methods -> List.copyOf(methods.all()).forEach(spec -> add(methods, spec)));
            DeclaredBean.forEach(beans, this::findHandlers);
        }
        running = true;
        background.start();
    }

    @Override
    public void stop() {
        running = false;
        try {
            if (!background.stop(shutdownTimeout)) {
                LOG.log(
                        Level.WARNING,
                        "Some resumed calls or outbox handlers did not end within idem.shutdown-timeout, and will run again");
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    private void add(GuardedMethods methods, GuardSpec spec) {
        if (spec.policy().hasSteps()) {
            Idempotent annotation = spec.annotation();
            // A service's second call in a request has a key that is made from the token.
            if (annotation.from() != Idempotent.From.TOKEN || !spec.guarded().isRequestHandler()) {
                background.expectSteps(engine.storeOf(Call.Kind.BUSINESS_KEY));
            }
            boolean isHandler =
                    spec.guarded().isRequestHandler() || spec.guarded().isGraphQlHandler();
            if (annotation.from() == Idempotent.From.TOKEN
                    || (isHandler && annotation.key().isBlank() && annotation.from() == Idempotent.From.AUTO)) {
                background.expectSteps(engine.storeOf(Call.Kind.TOKEN));
            }
        }
        if (!spec.policy().resumes()) {
            return;
        }
        CallerScope scope = scopeFor(spec.guarded(), engine.storeOf(Call.Kind.BUSINESS_KEY));
        for (String bean : methods.beansWith(spec.guarded())) {
            BackgroundInvocation invocation = invocationOf(bean, spec.guarded());
            background.resumeWith(requireNonNull(spec.name()), resumption -> {
                MethodInterceptor first = call -> {
                    ((ProxyMethodInvocation) call).setUserAttribute(ServiceAdapter.RESUMPTION, resumption);
                    return CallContext.runAs(resumption.caller(), () -> proceedFor(resumption.caller(), scope, call));
                };
                invocation.invoke(
                        StoredArguments.decode(spec, resumption.arguments()), first, MethodInvocation::proceed);
            });
        }
    }

    private void findHandlers(DeclaredBean bean) {
        if (ScopedProxyUtils.isScopedTarget(bean.name())
                || !AnnotationUtils.isCandidateClass(bean.type(), OutboxHandler.class)) {
            return;
        }
        Class<?> type = ClassUtils.getUserClass(bean.type());
        Map<Method, OutboxHandler> annotated =
                MethodIntrospector.selectMethods(type, (MethodIntrospector.MetadataLookup<OutboxHandler>)
                        method -> AnnotatedElementUtils.findMergedAnnotation(method, OutboxHandler.class));
        annotated.forEach((method, annotation) -> addHandler(bean.name(), new GuardedMethod(method, type), annotation));
    }

    private void addHandler(String bean, GuardedMethod method, OutboxHandler annotation) {
        if (method.parameterCount() != 1
                || (method.method().getModifiers() & (Modifier.PRIVATE | Modifier.STATIC)) != 0) {
            throw new SetupException(
                    OUTBOX_SETUP,
                    "The outbox handler " + method.signature() + " cannot be called.",
                    "Give it the payload as its one parameter, and make it neither private nor static.");
        }
        ReturnTypes.requireFinished(method, method.returnType());
        String name =
                method.read(() -> beans.getBean(Environment.class).resolveRequiredPlaceholders(annotation.value()));
        CallerScope scope = scopeFor(method, background.outboxStore());
        BackgroundInvocation invocation = invocationOf(bean, method);
        Type payloadType = StoredArguments.typeOf(method, 0);
        background.handleWith(name, new Background.Handler() {
            @Override
            public Type payloadType() {
                return payloadType;
            }

            @Override
            public void handle(@Nullable Object payload, Background.Delivery delivery) throws Throwable {
                invocation.invoke(
                        new Object[] {payload},
                        call -> proceedFor(delivery.caller(), scope, call),
                        call -> delivery.runMethod(call::proceed));
            }
        });
        handlers.add(new Handler(name, method, invocation.transaction(beans)));
    }

    private BackgroundInvocation invocationOf(String bean, GuardedMethod method) {
        if (!beans.isSingleton(bean) || beans.containsBean(ScopedProxyUtils.getTargetBeanName(bean))) {
            throw method.refuse(
                    BEAN_NOT_SINGLETON,
                    "Idem calls it in the background, but its bean '" + bean + "' is not a singleton.",
                    "Move it to a singleton bean.");
        }
        return new BackgroundInvocation(beans.getBean(bean), method);
    }

    /** Without the application's help, one tenant's work would run on the default database. */
    private CallerScope scopeFor(GuardedMethod method, Store store) {
        CallerScope declared = beans.getBeanProvider(CallerScope.class).getIfAvailable();
        if (declared == null && engine.hasTenants() && store instanceof RoutingStore routing && routing.routes()) {
            throw method.refuse(
                    TENANT_SETUP,
                    "Idem calls it in the background with no request, so the"
                            + " routing DataSource would not know the tenant.",
                    "Declare a CallerScope bean that sets the tenant and clears it again.");
        }
        return declared != null ? declared : caller -> () -> {};
    }

    private static @Nullable Object proceedFor(Caller caller, CallerScope scope, MethodInvocation call)
            throws Throwable {
        try (AutoCloseable unused = scope.enter(caller)) {
            return call.proceed();
        }
    }
}
