package dev.idem.redis.internal;

import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.output.CommandOutput;
import io.lettuce.core.output.NestedMultiOutput;
import io.lettuce.core.output.StatusOutput;
import io.lettuce.core.output.ValueOutput;
import io.lettuce.core.protocol.AsyncCommand;
import io.lettuce.core.protocol.Command;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.CommandType;
import io.lettuce.core.protocol.ProtocolKeyword;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import org.springframework.core.NestedExceptionUtils;

/** Turns a script call into Lettuce's command objects, which, unlike its async API, let several share a socket write. */
final class LettuceCommands {
    private static final ByteArrayCodec BYTES = ByteArrayCodec.INSTANCE;

    /** Sends a command now, or collects it to be sent with others. */
    interface Dispatcher {
        void dispatch(AsyncCommand<byte[], byte[], ?> command);
    }

    /** Lettuce may send its own {@code GET} to a replica, which may lag. It takes any other command for a write. */
    private enum OnPrimary implements ProtocolKeyword {
        GET;

        @Override
        public byte[] getBytes() {
            return CommandType.GET.getBytes();
        }
    }

    /** False once the server has refused {@code SET} with both {@code NX} and {@code GET}, which needs Redis 7. */
    private volatile boolean supportsSetNxGet = true;

    /** Sends the call through {@code first}. If that does not settle it, runs the script through {@code retry}. */
    @SuppressWarnings("FutureReturnValueIgnored") // thenCompose unwraps the future that handle returns.
    CompletableFuture<List<Object>> run(ScriptCall call, Dispatcher first, Dispatcher retry) {
        if (call.isPlainRead()) {
            return get(call, first)
                    .exceptionallyCompose(failure ->
                            isErrorReply(failure) ? get(call, retry) : CompletableFuture.failedFuture(failure));
        }
        if (!isLonePage(call.commands()) && !(supportsSetNxGet && isLoneClaim(call.commands()))) {
            return send(first, CommandType.EVALSHA, call.script().shaBytes, call)
                    .exceptionallyCompose(failure ->
                            isErrorReply(failure) ? eval(call, retry) : CompletableFuture.failedFuture(failure));
        }
        return withoutScript(call.commands(), first)
                .handle((replies, failure) -> {
                    if (failure == null && !replies.isEmpty()) {
                        return CompletableFuture.completedFuture(replies);
                    }
                    if (failure != null && RedisErrors.textOf(failure).contains("syntax error")) {
                        supportsSetNxGet = false;
                    }
                    return failure == null || isErrorReply(failure)
                            ? eval(call, retry)
                            : CompletableFuture.<List<Object>>failedFuture(failure);
                })
                .thenCompose(replies -> replies);
    }

    private static CompletableFuture<List<Object>> get(ScriptCall call, Dispatcher to) {
        CommandArgs<byte[], byte[]> key = new CommandArgs<>(BYTES).addKey(call.firstKey());
        return send(to, OnPrimary.GET, new ValueOutput<>(BYTES), key).thenApply(ScriptCall::repliesOfRead);
    }

    private static boolean isLonePage(List<RedisCommand> commands) {
        return commands.size() == 1 && commands.get(0).operation == RedisCommand.Operation.WRITE_PAGE;
    }

    /** True for one new token, or one claim of a key, which may follow the write of its page of the index. */
    private static boolean isLoneClaim(List<RedisCommand> commands) {
        RedisCommand last = commands.get(commands.size() - 1);
        return (last.operation == RedisCommand.Operation.CLAIM || last.operation == RedisCommand.Operation.ISSUE_TOKEN)
                && !last.probeReplicas
                && (commands.size() == 1
                        || (commands.size() == 2 && commands.get(0).operation == RedisCommand.Operation.WRITE_PAGE));
    }

    /**
     * A {@code SET} costs Redis a fraction of a script, and settles a claim if the key is new or its record is done.
     * Otherwise this returns no replies.
     */
    private static CompletableFuture<List<Object>> withoutScript(List<RedisCommand> commands, Dispatcher to) {
        if (isLonePage(commands)) {
            return writePage(commands.get(0), to).thenApply(List::of);
        }
        RedisCommand claim = commands.get(commands.size() - 1);
        CompletableFuture<List<Object>> replies = send(
                        to,
                        CommandType.SET,
                        new ValueOutput<>(BYTES),
                        set(claim).add("NX").add("PX").add(claim.expiryMillis).add("GET"))
                .thenApply(old ->
                        old == null ? List.of(ScriptCall.YES) : RecordCodec.isDone(old) ? List.of(old) : List.of());
        if (commands.size() == 1) {
            return replies;
        }
        return replies.thenCombine(
                writePage(commands.get(0), to),
                (claimed, written) -> claimed.isEmpty() ? claimed : List.of(written, claimed.get(0)));
    }

    private static CompletableFuture<Object> writePage(RedisCommand page, Dispatcher to) {
        return send(to, CommandType.SET, new StatusOutput<>(BYTES), set(page).add("XX"))
                .thenApply(written -> written == null ? ScriptCall.NO : ScriptCall.YES);
    }

    private static CommandArgs<byte[], byte[]> set(RedisCommand command) {
        return new CommandArgs<>(BYTES).addKey(command.key).addValue(command.payload);
    }

    private static CompletableFuture<List<Object>> eval(ScriptCall call, Dispatcher dispatcher) {
        return eval(call, dispatcher, UnaryOperator.identity());
    }

    /**
     * Runs the script by its SHA, and sends its source if the server has forgotten it.
     *
     * @param afterSending is given the future of each try as soon as that has been dispatched
     */
    static CompletableFuture<List<Object>> eval(
            ScriptCall call, Dispatcher dispatcher, UnaryOperator<CompletableFuture<List<Object>>> afterSending) {
        return afterSending
                .apply(send(dispatcher, CommandType.EVALSHA, call.script().shaBytes, call))
                .exceptionallyCompose(failure -> ScriptCall.isNoScript(failure)
                        ? afterSending.apply(send(dispatcher, CommandType.EVAL, call.script().sourceBytes, call))
                        : CompletableFuture.failedFuture(failure));
    }

    private static CompletableFuture<List<Object>> send(
            Dispatcher to, CommandType type, byte[] script, ScriptCall call) {
        CommandArgs<byte[], byte[]> args =
                new CommandArgs<>(BYTES).add(script).add(call.commands().size());
        return send(
                to,
                type,
                new NestedMultiOutput<>(BYTES),
                args.addKeys(call.keys()).addValues(call.arguments()));
    }

    private static <T> CompletableFuture<T> send(
            Dispatcher to,
            ProtocolKeyword type,
            CommandOutput<byte[], byte[], T> out,
            CommandArgs<byte[], byte[]> args) {
        AsyncCommand<byte[], byte[], T> command = new AsyncCommand<>(new Command<>(type, out, args));
        to.dispatch(command);
        return command;
    }

    private static boolean isErrorReply(Throwable failure) {
        return NestedExceptionUtils.getMostSpecificCause(failure) instanceof RedisCommandExecutionException;
    }
}
