package dev.idem.spring.internal.method;

import static dev.idem.SetupException.Kind.UNSUPPORTED_RETURN_TYPE;

import dev.idem.spring.internal.type.Types;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.core.ResolvableType;

/** Recognises the return types whose work goes on after the method has returned. */
public final class ReturnTypes {

    private static final String FLOW = "kotlinx.coroutines.flow.Flow";

    private static final Set<String> DEFERRED = Set.of(
            "java.util.concurrent.Future",
            "java.util.concurrent.CompletionStage",
            "java.util.concurrent.Callable",
            "java.util.concurrent.Flow$Publisher",
            "java.util.stream.BaseStream",
            "org.reactivestreams.Publisher",
            "io.vavr.control.Try",
            "kotlin.sequences.Sequence",
            "kotlinx.coroutines.Job",
            "kotlinx.coroutines.channels.ReceiveChannel",
            FLOW,
            "org.springframework.web.context.request.async.DeferredResult",
            "org.springframework.web.context.request.async.WebAsyncTask",
            "org.springframework.web.servlet.mvc.method.annotation.ResponseBodyEmitter",
            "org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody");

    private ReturnTypes() {}

    /** Returns whether a result is of such a type, which the declared type of its method may not show. */
    public static boolean isUnfinished(@Nullable Object result) {
        return result != null
                && (Types.isAnyOf(result.getClass(), DEFERRED)
                        || ReactiveAdapterRegistry.getSharedInstance().getAdapter(result.getClass()) != null);
    }

    public static void requireFinished(GuardedMethod guarded, ResolvableType result) {
        if (Types.is(result.toClass(), FLOW)) {
            throw guarded.refuse(
                    UNSUPPORTED_RETURN_TYPE,
                    "it returns a Flow, whose work is done later, and again for each collector.",
                    "Make it a suspend function that returns the whole result, such as flow.toList().");
        }
        if (guarded.isSuspending()
                && result.getType().equals(guarded.returnType().getType())) {
            throw guarded.refuse(
                    UNSUPPORTED_RETURN_TYPE,
                    "it is a suspend function, and what calls it would go on before it has ended.",
                    "Remove 'suspend', and do its work inside runBlocking.");
        }
        if (Types.isAnyOf(result.toClass(), DEFERRED)) {
            throw guarded.refuse(
                    UNSUPPORTED_RETURN_TYPE,
                    "its work may go on after it returns " + result + ".",
                    "Return the finished result, or a single asynchronous result where that"
                            + " is supported. Or guard the method that does the work.");
        }
    }
}
