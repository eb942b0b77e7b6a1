package dev.idem.spring.webflux;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.engine.Engine;
import dev.idem.engine.Pending;
import dev.idem.engine.Task;
import dev.idem.spring.advice.Callers;
import dev.idem.spring.advice.Deferral;
import dev.idem.spring.advice.GuardSpec;
import dev.idem.spring.advice.Monos;
import dev.idem.spring.advice.Site;
import dev.idem.spring.http.RequestAttempt;
import java.lang.System.Logger.Level;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.core.annotation.AnnotatedMethod;
import org.springframework.validation.annotation.ValidationAnnotationUtils;
import org.springframework.web.bind.annotation.RequestBody;
import reactor.core.publisher.Mono;

/** One request to a handler that is guarded or locked, as its advice sees it. */
final class Visit {
    private static final ThreadLocal<@Nullable Visit> CURRENT = new ThreadLocal<>();

    final Site site;

    /** Completes with a replay's signal or a refusal, which must pass the application's exception handlers by. */
    final CompletableFuture<Throwable> shortCut = new CompletableFuture<>();

    private final Engine engine;
    private final ReactiveView view;

    /** Both are null if the request is not guarded. */
    private final @Nullable RequestAttempt attempt;

    private final @Nullable BufferedRequest request;

    /** The steps for the thread that holds the attempt's transaction. */
    private final BlockingQueue<Runnable> steps = new LinkedBlockingQueue<>();

    private volatile @Nullable Thread holder;
    private boolean running;

    Visit(
            Engine engine,
            Site site,
            ReactiveView view,
            @Nullable RequestAttempt attempt,
            @Nullable BufferedRequest request) {
        this.engine = engine;
        this.site = site;
        this.view = view;
        this.attempt = attempt;
        this.request = request;
    }

    /** Returns the visit whose own call of the handler this thread is making, or null. */
    static @Nullable Visit awaiting(Site site) {
        Visit visit = CURRENT.get();
        return visit != null && !visit.running && visit.site.equals(site) ? visit : null;
    }

    /** Calls a handler that returns no Mono, and then stays for as long as its transaction is open. */
    void serve(Runnable call) {
        CURRENT.set(this);
        try {
            Callers.within(view, null, () -> {
                call.run();
                return null;
            });
        } finally {
            CURRENT.remove();
            while (attempt != null && Thread.currentThread().equals(holder) && attempt.isInTransaction()) {
                runNextStep();
            }
        }
    }

    /** Runs a step of the attempt's end on a thread that may block, and that has its transaction if there is one. */
    Mono<Void> step(Runnable step) {
        return Monos.offload(this::execute, () -> {
            step.run();
            return null;
        });
    }

    /** The advice of a handler that returns no Mono. */
    @Nullable
    Object advise(MethodInvocation invocation) throws Throwable {
        holder = Thread.currentThread();
        RequestAttempt begun = begin(invocation);
        running = true;
        try {
            if (begun == null) {
                return invocation.proceed();
            }
            GuardSpec spec = begun.spec();
            return spec.deferral() == Deferral.NONE
                    ? begun.run(spec.task(invocation))
                    : later(begun, spec.stageTask(invocation));
        } finally {
            running = false;
        }
    }

    /** The advice of a handler that returns a Mono, for one subscription. */
    CompletableFuture<?> advise(Monos subscription, MethodInvocation invocation) throws Throwable {
        RequestAttempt begun = begin(invocation);
        Monos inside = subscription.without(Visit.class);
        return begun == null ? inside.proceed(invocation) : later(begun, inside.task(begun.spec(), invocation));
    }

    /** Sees to an attempt that the request has left behind, as it does when advice further out times it out. */
    void leave() {
        if (attempt != null) {
            attempt.leaveRequest();
            if (attempt.isOpen()) {
                execute(attempt::letGo);
            }
        }
    }

    /** Returns true, and ends the request, if the failure says that the handler is not to run. */
    boolean cutShortBy(Throwable thrown) {
        boolean refused = thrown instanceof IdemException && (attempt == null || !attempt.isOpen());
        return (refused || thrown instanceof RequestAttempt.Replayed) && shortCut.complete(thrown);
    }

    private @Nullable RequestAttempt begin(MethodInvocation invocation) {
        if (attempt == null) {
            return null;
        }
        validate(invocation.getArguments());
        return attempt.begin(view, invocation, requireNonNull(request)::digest) ? attempt : null;
    }

    /** Spring decodes and validates a Mono only when the handler subscribes, by when a bad one has spent its key. */
    private void validate(@Nullable Object[] arguments) {
        for (int i = 0; i < arguments.length; i++) {
            if (arguments[i] instanceof Mono<?> input
                    && Stream.of(new AnnotatedMethod(site.method()).getMethodParameters()[i].getParameterAnnotations())
                            .anyMatch(each -> each instanceof RequestBody
                                    || ValidationAnnotationUtils.determineValidationHints(each) != null)) {
                arguments[i] = Mono.justOrEmpty(input.block());
            }
        }
    }

    private CompletableFuture<?> later(RequestAttempt begun, Task<Throwable> task) throws Throwable {
        Object first = begun.run(task);
        CompletableFuture<?> outcome = first instanceof Pending pending
                ? pending.then(begun::resume, Visit.this::execute)
                : CompletableFuture.completedFuture(first);
        return begun.spec().shownLater(outcome);
    }

    private void execute(Runnable step) {
        if (attempt != null
                && attempt.isInTransaction()
                && !Thread.currentThread().equals(holder)) {
            steps.add(step);
        } else if (Engine.ownsThisThread()) {
            step.run();
        } else {
            engine.workers().execute(step);
        }
    }

    private void runNextStep() {
        try {
            steps.take().run();
        } catch (InterruptedException e) {
            // The thread is Idem's own, so this is a flag that the handler left behind.
            System.getLogger(Visit.class.getName()).log(Level.DEBUG, "The transaction must still be ended", e);
        }
    }
}
