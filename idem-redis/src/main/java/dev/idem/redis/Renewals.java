package dev.idem.redis;

import dev.idem.IdemException;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RenewalRunner;
import dev.idem.redis.internal.ScriptCall;
import dev.idem.store.Store.Renewal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;

/** Renews many leases in one round trip: with one call on one server, and with a call for each key on shards. */
record Renewals(RenewalRunner runner, boolean sharded) {

    /**
     * Returns what became of each command.
     *
     * @throws IdemException.StoreUnavailable if none was answered, so that the caller learns why
     */
    List<Renewal> send(List<RedisCommand> commands, long deadline) {
        Renewal[] answers = new Renewal[commands.size()];
        Arrays.fill(answers, Renewal.UNKNOWN);
        IdemException.StoreUnavailable failure = null;
        boolean silent = false;
        List<Integer> left = IntStream.range(0, answers.length).boxed().toList();
        while (!left.isEmpty() && !silent) {
            List<List<Integer>> groups = sharded ? left.stream().map(List::of).toList() : List.of(left);
            List<CompletableFuture<List<Object>>> results = runner.run(groups.stream()
                    .map(group ->
                            ScriptCall.of(group.stream().map(commands::get).toList()))
                    .toList());
            left = new ArrayList<>();
            for (int call = 0; call < groups.size(); call++) {
                List<Integer> group = groups.get(call);
                try {
                    List<Object> replies = RedisExecutor.await(results.get(call), deadline);
                    for (int i = 0; i < group.size(); i++) {
                        if (ScriptCall.LATER.equals(replies.get(i))) {
                            left.add(group.get(i));
                        } else if (replies.get(i) instanceof byte[] error) {
                            failure = ScriptCall.failureOf(error);
                        } else {
                            answers[group.get(i)] =
                                    ScriptCall.YES.equals(replies.get(i)) ? Renewal.RENEWED : Renewal.LOST;
                        }
                    }
                } catch (IdemException.StoreUnavailable e) {
                    failure = e;
                    silent |= e.getCause() instanceof TimeoutException;
                }
            }
        }
        if (silent) {
            runner.giveUp();
        }
        if (failure != null && Arrays.stream(answers).allMatch(Renewal.UNKNOWN::equals)) {
            throw failure;
        }
        return List.of(answers);
    }
}
