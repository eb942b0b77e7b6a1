package dev.idem.redis;

import dev.idem.IdemException;
import dev.idem.redis.internal.CommandBatcher;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RedisErrors;
import dev.idem.redis.internal.ScriptCall;
import dev.idem.redis.internal.ScriptRunner;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * Runs the script without a {@link CommandBatcher}, for code that must decide for itself which commands share a call.
 * Each method blocks, and throws {@link IdemException.StoreUnavailable} if a call fails.
 */
record DirectCalls(ScriptRunner runner, Duration timeout) {

    /** The default size of a Jedis pool. More calls at once would only make a blocking client open connections. */
    private static final int CALLS_AT_ONCE = 8;

    /** Sends the commands as one call, and returns their replies, which may be errors. */
    List<Object> together(List<RedisCommand> commands) {
        return await(runner.run(List.of(new ScriptCall(commands))).get(0));
    }

    /** Returns the command's reply, which may be an error. */
    Object alone(RedisCommand command) {
        return together(List.of(command)).get(0);
    }

    /** Sends each command as a call of its own. After a failure it sends no more, and lets those under way end. */
    void eachAlone(List<RedisCommand> commands) {
        for (int from = 0; from < commands.size(); from += CALLS_AT_ONCE) {
            List<CompletableFuture<List<Object>>> results =
                    runner.run(commands.subList(from, Math.min(from + CALLS_AT_ONCE, commands.size())).stream()
                            .map(command -> new ScriptCall(List.of(command)))
                            .toList());
            await(CompletableFuture.allOf(results.toArray(CompletableFuture<?>[]::new))
                    .exceptionally(failure -> null));
            requireSuccess(results);
        }
    }

    /** A refusal comes first: Lettuce's runner closes its connection after one, which fails the other calls too. */
    private void requireSuccess(List<CompletableFuture<List<Object>>> finished) {
        IdemException.StoreUnavailable failure = null;
        for (CompletableFuture<List<Object>> result : finished) {
            try {
                ScriptCall.requireNoError(await(result).get(0));
            } catch (IdemException.StoreUnavailable e) {
                if (failure == null || RedisErrors.isRefusal(e)) {
                    failure = e;
                }
            }
        }
        if (failure != null) {
            throw failure;
        }
    }

    /** Throws if the server is down. After a failed command, this shows whether the server only refuses that one. */
    void requireServer() {
        ScriptCall.requireNoError(alone(RedisCommand.harmless()));
    }

    /** Sends {@code WAIT}, and returns whether a replica answered it in time. */
    boolean replicaAnswers(long waitMillis) {
        try {
            await(runner.runAndWaitForReplica(new ScriptCall(List.of(RedisCommand.harmless())), waitMillis));
            return true;
        } catch (IdemException.StoreUnavailable e) {
            if (e.getCause() instanceof ScriptRunner.Unconfirmed) {
                return false;
            }
            throw e;
        }
    }

    private <T> T await(CompletableFuture<T> result) {
        return RedisExecutor.await(result, System.nanoTime() + timeout.toNanos());
    }

    /**
     * Makes a call that the server may refuse for good. A proxy may do that by closing the connection, so a failure counts as
     * a refusal if it comes twice while the server is up. If the server is down, that is thrown.
     */
    <T> T unlessRefused(Supplier<T> call, Function<RuntimeException, T> whenRefused) {
        for (int attempt = 1; ; attempt++) {
            try {
                return call.get();
            } catch (RuntimeException e) {
                if (!RedisErrors.isRefusal(e)) {
                    requireServer();
                }
                if (attempt == 2 || RedisErrors.isRefusal(e)) {
                    return whenRefused.apply(e);
                }
            }
        }
    }
}
