package dev.idem.redis;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import dev.idem.IdemException;
import dev.idem.redis.internal.PipelineRunner;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.ScriptCall;
import dev.idem.store.Store.Renewal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;

/**
 * Renews many leases in one round trip: with one call on one server, and with a call for each key on shards.
 *
 * <p>Design: the engine sends its batches one after another, and on a Cluster each has keys of every node. If each waited
 * for a silent node, the leases on the healthy nodes would lapse. So a node that answers none of its calls is left out
 * until it has answered a probe, for which nothing waits.
 */
final class Renewals {
    private final PipelineRunner runner;
    private final boolean sharded;
    private final boolean cluster;

    /** The latest probe of each node that is left out. */
    private final Map<Object, CompletableFuture<?>> probes = new ConcurrentHashMap<>();

    Renewals(PipelineRunner runner, boolean sharded, boolean cluster) {
        this.runner = runner;
        this.sharded = sharded;
        this.cluster = cluster;
    }

    /**
     * Returns what became of each command.
     *
     * @throws IdemException.StoreUnavailable if some were sent and none was answered, so that the caller learns why
     */
    List<Renewal> send(List<RedisCommand> commands, long deadline) {
        Renewal[] answers = new Renewal[commands.size()];
        Arrays.fill(answers, Renewal.UNKNOWN);
        IdemException.StoreUnavailable failure = null;
        boolean silent = false;
        Map<Optional<Object>, List<Integer>> byNode = IntStream.range(0, answers.length)
                .boxed()
                .collect(groupingBy(i -> nodeOf(commands.get(i)), HashMap::new, toList()));
        // Leaving a node out is no failure. After a few of those the engine would skip the batches that follow.
        byNode.entrySet()
                .removeIf(own ->
                        isLeftOut(own.getKey(), commands.get(own.getValue().get(0))));
        List<Integer> left = byNode.values().stream().flatMap(List::stream).toList();
        while (!left.isEmpty() && !silent) {
            List<List<Integer>> groups = sharded ? left.stream().map(List::of).toList() : List.of(left);
            List<CompletableFuture<List<Object>>> results = runner.run(groups.stream()
                    .map(group ->
                            new ScriptCall(group.stream().map(commands::get).toList()))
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
        byNode.forEach((node, own) -> {
            if (node.isPresent() && own.stream().allMatch(i -> answers[i] == Renewal.UNKNOWN)) {
                probe(node.get(), commands.get(own.get(0)));
            }
        });
        if (failure != null && Arrays.stream(answers).allMatch(Renewal.UNKNOWN::equals)) {
            throw failure;
        }
        return List.of(answers);
    }

    /** Returns the command's node in a Cluster. Behind a proxy, a key's shard cannot be told. */
    Optional<Object> nodeOf(RedisCommand command) {
        return cluster ? runner.nodeOf(command.key) : Optional.empty();
    }

    void close() {
        runner.close();
    }

    /** Also replaces a probe that has failed. */
    private boolean isLeftOut(Optional<Object> node, RedisCommand onNode) {
        CompletableFuture<?> probe = node.map(probes::get).orElse(null);
        if (probe == null) {
            return false;
        }
        boolean done = probe.isDone();
        if (done && !probe.isCompletedExceptionally()) {
            probes.remove(node.orElseThrow(), probe);
            return false;
        }
        if (done) {
            probe(node.orElseThrow(), onNode);
        }
        return true;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The probe that this replaces is of no more use.
    private void probe(Object node, RedisCommand onNode) {
        RedisCommand read = RedisCommand.on(RedisCommand.Operation.READ_IF_OPEN, onNode.key);
        probes.put(node, runner.run(List.of(new ScriptCall(List.of(read)))).get(0));
    }
}
