package dev.idem.spring.internal.coroutine;

import dev.idem.spi.CallContext;
import dev.idem.spring.internal.caller.Callers;
import java.util.Objects;
import java.util.function.Function;
import kotlin.coroutines.AbstractCoroutineContextElement;
import kotlin.coroutines.CoroutineContext;
import kotlinx.coroutines.ThreadContextElement;
import org.jspecify.annotations.Nullable;

/**
 * Sets Idem's thread-locals whenever a coroutine, or a child of it, resumes on a thread. It sets all of them, even to
 * nothing: a coroutine with no dispatcher resumes in the middle of whatever woke it, which may be another user's call.
 */
final class ThreadState extends AbstractCoroutineContextElement implements ThreadContextElement<Runnable> {

    private static final CoroutineContext.Key<ThreadState> KEY = new CoroutineContext.Key<>() {};

    private final CallContext call;
    private final Callers.Binding caller;
    private final Function<CoroutineContext, Runnable> onResume;

    ThreadState(CallContext call, Callers.@Nullable Binding caller) {
        this(call, caller, context -> () -> {});
    }

    /**
     * Makes the state of one coroutine.
     *
     * @param caller null if the thread is to be asked for its request
     * @param onResume runs each time too, and returns what is to run when the coroutine leaves the thread
     */
    ThreadState(CallContext call, Callers.@Nullable Binding caller, Function<CoroutineContext, Runnable> onResume) {
        super(KEY);
        this.call = call;
        this.caller = Objects.requireNonNullElseGet(caller, () -> new Callers.Binding(null, null));
        this.onResume = onResume;
    }

    @Override
    public Runnable updateThreadContext(CoroutineContext context) {
        Runnable leaveCall = call.enter();
        Runnable leaveCaller = caller.enter();
        Runnable onLeave = onResume.apply(context);
        return () -> {
            onLeave.run();
            leaveCaller.run();
            leaveCall.run();
        };
    }

    @Override
    public void restoreThreadContext(CoroutineContext context, Runnable leave) {
        leave.run();
    }
}
