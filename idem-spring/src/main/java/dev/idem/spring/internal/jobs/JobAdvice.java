package dev.idem.spring.internal.jobs;

import static dev.idem.SetupException.Kind.UNSUPPORTED_RETURN_TYPE;
import static java.util.Objects.requireNonNull;

import dev.idem.spring.internal.aop.LockAdvice;
import dev.idem.spring.internal.method.GuardedMethod;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.ReactiveAdapter;
import org.springframework.core.ReactiveAdapterRegistry;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * The outermost advice of a scheduled method that is guarded, locked or both. It ends a run that repeats another instance's before any
 * other advice sees it, and stands outside {@code @Async} because only the scheduler's thread knows the run.
 */
final class JobAdvice implements MethodInterceptor {
    private static final Logger LOG = System.getLogger(JobAdvice.class.getName());

    private static final Set<String> REACTOR_TYPES =
            Set.of("reactor.core.publisher.Mono", "reactor.core.publisher.Flux");

    private final @Nullable Supplier<Job> job;
    private final Set<String> taskNames;
    private final boolean reactive;

    /** What a skipped run returns. A proxy may not return null for a primitive type. */
    private final @Nullable Object noResult;

    /** The method's schedules by name, each in the order of its first run, which is the same on all instances. */
    private final Map<String, List<Schedule>> schedules = new HashMap<>();

    /** The job is null for a method that claims no ticks, such as one with only a lock. */
    JobAdvice(GuardedMethod guarded, Object bean, @Nullable Supplier<Job> job) {
        this.job = job;
        Method called = AopUtils.selectInvocableMethod(guarded.method(), bean.getClass());
        this.taskNames = Set.copyOf(Stream.of(called.getDeclaringClass(), bean.getClass())
                .map(type -> type.getName() + "." + called.getName())
                .toList());
        Class<?> type = guarded.method().getReturnType();
        ReactiveAdapter adapter = ReactiveAdapterRegistry.getSharedInstance().getAdapter(type);
        this.reactive = adapter != null && adapter.getDescriptor().isDeferred();
        if (reactive && !REACTOR_TYPES.contains(type.getName())) {
            throw guarded.refuse(
                    UNSUPPORTED_RETURN_TYPE,
                    "it is a job that returns a " + type.getName() + ".",
                    "Return a Mono or a Flux.");
        }
        this.noResult = type.isPrimitive() && type != void.class ? Array.get(Array.newInstance(type, 1), 0) : null;
    }

    /**
     * Returns the texts that {@code toString()} may give for Spring's task of this method, which shows its method in no other way. The
     * text has the declaring class for a blocking method, and the proxy's class for a reactive one.
     */
    Set<String> taskNames() {
        return taskNames;
    }

    @Override
    public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
        if (reactive) {
            // Spring calls such a method once, and subscribes to its result for each run.
            Object publisher = invocation.proceed();
            return publisher == null ? null : Reactor.onlyIf(() -> mayRun(invocation), publisher);
        }
        Object result = mayRun(invocation) ? invocation.proceed() : null;
        return result != null ? result : noResult;
    }

    private boolean mayRun(MethodInvocation invocation) {
        ScheduledRun run = ScheduledRun.take(taskNames);
        if (run == null) {
            return true;
        }
        ((ProxyMethodInvocation) invocation).setUserAttribute(LockAdvice.SCHEDULED, true);
        if (job == null) {
            return true;
        }
        Schedule schedule = requireNonNull(run.schedule());
        boolean claimed = schedule.claimRun(run.open(job.get()), indexOf(schedule));
        if (!claimed) {
            LOG.log(
                    Level.DEBUG,
                    "{0} skips a run that another instance has claimed",
                    job.get().operation());
        }
        return claimed;
    }

    private synchronized int indexOf(Schedule schedule) {
        List<Schedule> alike = schedules.computeIfAbsent(schedule.name(), unused -> new ArrayList<>());
        if (!alike.contains(schedule)) {
            alike.add(schedule);
        }
        return alike.indexOf(schedule);
    }

    /** A class of its own, so that it is loaded only with Reactor. */
    private static final class Reactor {
        static Object onlyIf(BooleanSupplier condition, Object publisher) {
            if (publisher instanceof Mono<?> mono) {
                return Mono.<Object>defer(() -> condition.getAsBoolean() ? mono : Mono.empty());
            }
            return Flux.<Object>defer(
                    () -> condition.getAsBoolean() ? Flux.<Object>from((Flux<?>) publisher) : Flux.empty());
        }
    }
}
