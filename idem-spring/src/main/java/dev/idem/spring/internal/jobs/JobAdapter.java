package dev.idem.spring.internal.jobs;

import static dev.idem.SetupException.Kind.JOB_SETUP;

import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.aop.MethodAdapter;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import java.util.List;
import java.util.Set;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.scheduling.annotation.Schedules;

/**
 * Takes the scheduled methods that have no key. Their ticks are claimed further out, by {@link JobAdvice}, so this only checks them at
 * start-up and lets each call pass.
 */
public final class JobAdapter implements MethodAdapter {
    /** A job is never replayed or run again, so the other attributes would have no effect. */
    private static final Set<String> ATTRIBUTES = Set.of("name", "global", "maxRunTime");

    /** Looks for the annotation in the same way as Spring does. */
    static boolean isScheduled(GuardedMethod guarded) {
        return !AnnotatedElementUtils.getMergedRepeatableAnnotations(guarded.method(), Scheduled.class, Schedules.class)
                .isEmpty();
    }

    /** Returns false for a scheduled method that has a key of its own, which is guarded as a service. */
    public static boolean runsOncePerTick(GuardedMethod guarded) {
        Idempotent annotation = guarded.find(Idempotent.class);
        return annotation != null
                && annotation.key().isBlank()
                && annotation.from() == Idempotent.From.AUTO
                && isScheduled(guarded);
    }

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        if (!runsOncePerTick(spec.guarded())) {
            return null;
        }
        MergedAnnotation<Idempotent> annotation = MergedAnnotation.from(spec.annotation());
        List<String> unused = annotation.filterDefaultValues().asMap().keySet().stream()
                .filter(attribute -> !ATTRIBUTES.contains(attribute))
                .toList();
        if (!unused.isEmpty()) {
            throw spec.guarded()
                    .refuse(
                            JOB_SETUP,
                            "it is a job, which runs at most once for each tick, so " + String.join(" and ", unused)
                                    + " would have no effect.",
                            "Remove those attributes. If the work needs them, let the job call a service that has a key.");
        }
        return MethodCall::unguarded;
    }
}
