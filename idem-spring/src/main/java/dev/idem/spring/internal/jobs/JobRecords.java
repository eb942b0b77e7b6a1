package dev.idem.spring.internal.jobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.spi.AttemptScope;
import dev.idem.spi.Call;
import dev.idem.spi.Engine;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Reply;
import dev.idem.spi.Task;
import dev.idem.store.Digest;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The records of a job, as one run uses them. The engine is given no work but the claim, and the job runs after that. So its
 * transactions and failures cannot free its tick for a second run, and no refusal from inside it is taken for that of the tick.
 */
final class JobRecords implements Schedule.Records, AutoCloseable {
    private final Job job;
    private final Engine engine;
    private @Nullable AttemptScope held;

    JobRecords(Job job) {
        this.job = job;
        this.engine = job.engine();
    }

    @Override
    public boolean claim(String key, Duration ttl) {
        return isFirst(engine.execute(callFor(key, ttl, true), new NoWork(Reply.NO_RESULT, false)));
    }

    @Override
    public boolean claimUntilRunEnds(String key, Duration ttl) {
        held = engine.openScope();
        // The scheduler begins its delay when the run returns, so the ttl must have begun by then.
        return isFirst(held.run(callFor(key, ttl, true), new NoWork(Reply.NO_RESULT, true)));
    }

    @Override
    public @Nullable Instant putIfAbsent(String key, Instant tick, Duration ttl) {
        Reply reply = new Reply(Reply.Kind.RESULT, tick.toString().getBytes(UTF_8));
        Outcome outcome = engine.execute(callFor(key, ttl, false), new NoWork(reply, false));
        if (outcome instanceof Outcome.Replayed replay) {
            return Instant.parse(new String(replay.stored(), UTF_8));
        }
        // A record that has no tick was left by an instance that died while it wrote it. It must not stop the next
        // period's run.
        return isFirst(outcome) ? null : Schedule.NO_RUN;
    }

    /** Reports the end of the run. */
    @Override
    public void close() {
        if (held != null) {
            held.close();
        }
    }

    /** Throws if the store has failed. */
    private static boolean isFirst(Outcome outcome) {
        try {
            outcome.<RuntimeException>get();
            return true;
        } catch (IdemException.Duplicate | IdemException.InProgress | IdemException.OutcomeUnknown repeat) {
            return false;
        }
    }

    private List<Call> callFor(String key, Duration ttl, boolean reject) {
        Policy policy = new Policy(
                ttl,
                engine.defaultPolicy().waitFor(),
                job.maxRunTime(),
                reject,
                false,
                Policy.InDoubt.HOLD,
                Policy.Effects.ANY,
                Duration.ZERO,
                List.of(),
                List.of(),
                List.of());
        return List.of(new Call(job.operation(), Call.Kind.TICK, key, Caller.NONE, Digest.NONE, policy, true));
    }

    private record NoWork(Reply reply, boolean awaited) implements Task {
        @Override
        public @Nullable Object work(List<Integer> newCalls) {
            return null;
        }

        @Override
        public Reply replyToResult(@Nullable Object result, boolean committing) {
            return reply;
        }

        @Override
        public boolean awaitsCompletion() {
            return awaited;
        }
    }
}
