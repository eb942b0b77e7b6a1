package dev.idem.redis;

import dev.idem.IdemException;
import dev.idem.redis.RedisTrial.Session;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RedisErrors;
import java.lang.System.Logger.Level;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The reads of one listing, which goes on past a shard that has failed. One thread uses it. */
final class PartialReads {
    private final RedisExecutor executor;
    private final Session session;

    /** The nodes of a Cluster that have failed a read. They are not asked again, since each part would wait for them. */
    private final Set<Object> failedNodes = new HashSet<>();

    private @Nullable RuntimeException failure;

    PartialReads(RedisExecutor executor) {
        this.executor = executor;
        this.session = executor.session(executor.newDeadline());
    }

    /** Returns the reply to each command, or none where its shard has failed. The failure of a lone server is thrown. */
    List<Optional<Object>> ask(List<RedisCommand> commands) {
        long deadline = executor.newDeadline();
        if (!session.isSharded()) {
            return executor.execute(commands, deadline).stream()
                    .map(Optional::of)
                    .toList();
        }
        List<RedisCommand> sent = commands.stream()
                .filter(command -> session.renewals()
                        .nodeOf(command)
                        .filter(failedNodes::contains)
                        .isEmpty())
                .toList();
        if (!sent.isEmpty()) {
            session.batcher().submit(sent);
        }
        Map<RedisCommand, Object> replies = new HashMap<>();
        for (RedisCommand command : sent) {
            try {
                replies.put(command, RedisExecutor.await(command, deadline));
            } catch (IdemException.StoreUnavailable e) {
                command.cancel(false);
                session.renewals().nodeOf(command).ifPresent(failedNodes::add);
                failure = e;
            }
        }
        return commands.stream()
                .map(command -> Optional.ofNullable(replies.get(command)))
                .toList();
    }

    /** Like {@link #ask}, and throws if no command has a reply. */
    List<Optional<Object>> askAny(List<RedisCommand> commands) {
        List<Optional<Object>> replies = ask(commands);
        if (failure != null && replies.stream().allMatch(Optional::isEmpty)) {
            throw failure;
        }
        return replies;
    }

    /** Notes a failure of the listing's own calls. That of a lone server is thrown. */
    void goOnAfter(IdemException.StoreUnavailable e) {
        if (!session.isSharded()) {
            throw e;
        }
        failure = e;
    }

    void warnIfPartial(System.Logger log, String listed) {
        if (failure != null) {
            log.log(
                    Level.WARNING,
                    "The list of " + listed + " is partial, since a shard of Redis could not be read: "
                            + RedisErrors.textOf(failure));
        }
    }
}
