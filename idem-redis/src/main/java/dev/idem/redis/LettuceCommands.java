package dev.idem.redis;

import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.output.CommandOutput;
import io.lettuce.core.output.NestedMultiOutput;
import io.lettuce.core.output.ValueOutput;
import io.lettuce.core.protocol.AsyncCommand;
import io.lettuce.core.protocol.Command;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.CommandType;
import io.lettuce.core.protocol.RedisCommand;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.springframework.core.NestedExceptionUtils;

/** Turns a script's run into Lettuce's commands, which the caller may send alone or with others. */
final class LettuceCommands {
    private static final ByteArrayCodec BYTES = ByteArrayCodec.INSTANCE;

    /** A way to the server. */
    interface Route {
        void dispatch(RedisCommand<byte[], byte[], ?> command);
    }

    /** False once the server has turned out to be older than Redis 7. */
    private volatile boolean setsAndGets = true;

    /** Sends one command by the first route. If the server refuses that, the script goes by the other. */
    @SuppressWarnings("FutureReturnValueIgnored") // The inner future is composed in the next step.
    CompletableFuture<List<Object>> run(Script script, Route first, Route again) {
        Step claim = script.loneClaim();
        if (claim == null || !setsAndGets) {
            return evalSha(script, first)
                    .exceptionallyCompose(failure ->
                            isRefusal(failure) ? eval(script, again) : CompletableFuture.failedFuture(failure));
        }
        // One command costs the server a fraction of a script. It settles a new key and a finished one.
        CommandArgs<byte[], byte[]> set = new CommandArgs<>(BYTES)
                .addKey(claim.key)
                .addValue(claim.record)
                .add("NX")
                .add("PX")
                .add(claim.time)
                .add("GET");
        return send(first, CommandType.SET, new ValueOutput<>(BYTES), set)
                .handle((old, failure) -> {
                    if (failure == null && (old == null || Steps.isDone(old))) {
                        return CompletableFuture.completedFuture(List.<Object>of(old == null ? Steps.YES : old));
                    }
                    if (failure != null && String.valueOf(failure.getMessage()).contains("syntax error")) {
                        setsAndGets = false;
                    }
                    return failure == null || isRefusal(failure)
                            ? eval(script, again)
                            : CompletableFuture.<List<Object>>failedFuture(failure);
                })
                .thenCompose(reply -> reply);
    }

    static CompletableFuture<List<Object>> eval(Script script, Route route) {
        return evalSha(script, route)
                .exceptionallyCompose(failure -> Script.isUnknown(failure)
                        ? send(route, CommandType.EVAL, new NestedMultiOutput<>(BYTES), arguments(Script.BYTES, script))
                        : CompletableFuture.failedFuture(failure));
    }

    private static CompletableFuture<List<Object>> evalSha(Script script, Route route) {
        return send(route, CommandType.EVALSHA, new NestedMultiOutput<>(BYTES), arguments(Script.SHA_BYTES, script));
    }

    private static CommandArgs<byte[], byte[]> arguments(byte[] code, Script script) {
        return new CommandArgs<>(BYTES)
                .add(code)
                .add(script.keys().length)
                .addKeys(script.keys())
                .addValues(script.steps());
    }

    private static <T> CompletableFuture<T> send(
            Route route,
            CommandType type,
            CommandOutput<byte[], byte[], T> output,
            CommandArgs<byte[], byte[]> arguments) {
        AsyncCommand<byte[], byte[], T> command = new AsyncCommand<>(new Command<>(type, output, arguments));
        route.dispatch(command);
        return command;
    }

    private static boolean isRefusal(Throwable failure) {
        return NestedExceptionUtils.getMostSpecificCause(failure) instanceof RedisCommandExecutionException;
    }
}
