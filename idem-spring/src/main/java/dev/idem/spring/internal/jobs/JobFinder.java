package dev.idem.spring.internal.jobs;

import static dev.idem.SetupException.Kind.JOB_SETUP;
import static dev.idem.SetupException.Kind.PROXY_BYPASSED;
import static java.util.Objects.requireNonNull;

import dev.idem.spi.Engine;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.aop.GuardedMethods;
import dev.idem.spring.internal.method.Durations;
import dev.idem.spring.internal.method.GuardedMethod;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.AopInfrastructureBean;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.support.StaticMethodMatcherPointcutAdvisor;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.env.Environment;
import org.springframework.scheduling.annotation.SchedulingConfigurer;
import org.springframework.scheduling.config.ScheduledTaskRegistrar;
import org.springframework.util.function.SingletonSupplier;

/**
 * Gives each scheduled method that is guarded or locked its {@link JobAdvice}, and puts a {@link JobScheduler} before the scheduler of
 * an application that has one. It has no order, so it sees a bean after its proxy is made and before Spring schedules it.
 */
public final class JobFinder implements BeanPostProcessor, SmartInitializingSingleton {
    private final ConfigurableListableBeanFactory beans;
    private final Set<String> advisedBeans = ConcurrentHashMap.newKeySet();
    private final Map<Class<?>, List<GuardedMethod>> jobsByClass = new ConcurrentHashMap<>();
    private final Map<String, GuardedMethod> jobsByTaskName = new ConcurrentHashMap<>();
    private @Nullable ScheduledTaskRegistrar registrar;

    public JobFinder(ConfigurableListableBeanFactory beans) {
        this.beans = beans;
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        // Spring schedules the target of a scoped proxy, and not that proxy.
        if (!(bean instanceof AopInfrastructureBean)) {
            jobsByClass
                    .computeIfAbsent(AopProxyUtils.ultimateTargetClass(bean), JobFinder::jobsOf)
                    .forEach(guarded -> add(guarded, bean, name));
        }
        return bean;
    }

    /** Spring hands the tasks to the scheduler only after this. */
    @Override
    public void afterSingletonsInstantiated() {
        // A bean that another post-processor depends on has been proxied and scheduled before this one was there.
        for (String name : beans.getSingletonNames()) {
            if (!advisedBeans.contains(name) && beans.getSingleton(name) instanceof Advised proxy) {
                postProcessAfterInitialization(proxy, name);
            }
        }
        // Spring calls a configurer that is registered this late after all others, any of which may set the scheduler.
        beans.registerSingleton("idemSchedulingConfigurer", (SchedulingConfigurer) this::configureTasks);
    }

    private synchronized void configureTasks(ScheduledTaskRegistrar tasks) {
        registrar = tasks;
        wrapScheduler();
    }

    private static List<GuardedMethod> jobsOf(Class<?> type) {
        return GuardedMethod.allOf(type).stream()
                .filter(JobAdapter::isScheduled)
                .toList();
    }

    private void add(GuardedMethod guarded, Object bean, String beanName) {
        guarded.requireInterceptable();
        if (!(bean instanceof Advised proxy)) {
            throw guarded.refuse(
                    PROXY_BYPASSED,
                    "the scheduler would call the bean '" + beanName
                            + "' without its proxy, as it does in a circular reference.",
                    "Break the cycle, for example with @Lazy where this bean is injected.");
        }
        boolean oncePerTick = JobAdapter.runsOncePerTick(guarded);
        if (oncePerTick && guarded.isRequestHandler()) {
            throw guarded.refuse(
                    JOB_SETUP,
                    "it is both a request handler and a job.",
                    "Move the job to another bean, and let the handler call it.");
        }
        JobAdvice advice =
                new JobAdvice(guarded, bean, oncePerTick ? SingletonSupplier.of(() -> read(guarded, beanName)) : null);
        proxy.addAdvisor(0, new StaticMethodMatcherPointcutAdvisor(advice) {
            @Override
            public boolean matches(Method method, Class<?> type) {
                return GuardedMethod.of(method, guarded.type()).equals(guarded);
            }
        });
        advisedBeans.add(beanName);
        advice.taskNames().forEach(taskName -> jobsByTaskName.put(taskName, guarded));
        wrapScheduler();
    }

    /** This waits for the first run, since a post-processor must not make the engine. */
    private Job read(GuardedMethod guarded, String beanName) {
        Idempotent annotation = requireNonNull(guarded.find(Idempotent.class));
        Environment environment = beans.getBean(Environment.class);
        return new Job(
                beans.getBean(Engine.class),
                annotation.name().isBlank()
                        ? defaultName(guarded, beanName)
                        : environment.resolveRequiredPlaceholders(annotation.name()),
                Durations.maxRunTime(environment.resolveRequiredPlaceholders(annotation.maxRunTime())));
    }

    /** The name is part of stored ids. Two beans of one class are two jobs. */
    private String defaultName(GuardedMethod guarded, String beanName) {
        Set<String> owners = beans.getBean(GuardedMethods.class).beansWith(guarded);
        return owners.size() > 1 && owners.contains(beanName)
                ? guarded.signature() + " @" + beanName
                : guarded.signature();
    }

    /** The first job may be that of a lazy bean, which comes after the scheduler. */
    private synchronized void wrapScheduler() {
        if (registrar != null && !jobsByTaskName.isEmpty() && !(registrar.getScheduler() instanceof JobScheduler)) {
            registrar.setTaskScheduler(new JobScheduler(requireNonNull(registrar.getScheduler()), jobsByTaskName));
        }
    }
}
