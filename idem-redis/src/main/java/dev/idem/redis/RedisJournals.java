package dev.idem.redis;

import dev.idem.redis.internal.JournalCodec;
import dev.idem.redis.internal.JournalIndexCodec;
import dev.idem.redis.internal.JournalIndexCodec.Section;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RedisErrors;
import dev.idem.redis.internal.ScriptCall;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Journal;
import dev.idem.store.JournalStore;
import dev.idem.store.Tally;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Keeps each journal inside its running record, so that one script on one key checks the owner and changes both. */
final class RedisJournals implements JournalStore {
    private final RedisExecutor executor;
    private final JournalIndex index;
    private volatile boolean prepared;

    RedisJournals(RedisExecutor executor, JournalIndex index) {
        this.executor = executor;
        this.index = index;
    }

    @Override
    public void prepare() {
        if (prepared) {
            return;
        }
        for (Optional<Object> reply : new PartialReads(executor).askAny(JournalIndexCodec.trials())) {
            if (reply.orElse(null) instanceof byte[] error) {
                throw RedisErrors.ofIndexTrial(error);
            }
        }
        prepared = true;
    }

    /** It waits for a replica, since a failover that lost it could have a once step run again. */
    @Override
    public boolean save(Claim claim, Journal journal) {
        long deadline = executor.newDeadline();
        RedisCommand command = JournalCodec.save(claim, journal, JournalIndex.newNonce());
        JournalIndex.Write write = new JournalIndex.Write(claim.id(), journal, command, executor::executeReplicated);
        return ScriptCall.YES.equals(
                index.enterIfAsked(write, executor.executeReplicated(command, deadline), deadline));
    }

    @Override
    public @Nullable Unfinished find(Digest id) {
        byte[] reply = (byte[]) executor.executeAlone(JournalCodec.read(id, true), executor.newDeadline());
        JournalCodec.Stored stored = JournalCodec.readingIn(reply).stored();
        return stored == null ? null : stored.unfinished();
    }

    @Override
    public List<Unfinished> due(String namespace, Collection<String> operations, int limit) {
        return listing(namespace).due(operations, limit);
    }

    @Override
    public List<Unfinished> inDoubt(String namespace, int limit) {
        return listing(namespace)
                .first(Section.IN_DOUBT, Comparator.comparing(Unfinished::due).reversed(), limit);
    }

    @Override
    public List<Unfinished> pending(String namespace, int limit) {
        return listing(namespace)
                .first(
                        Section.PENDING,
                        Comparator.comparingLong(Unfinished::ageMillis).reversed(),
                        limit);
    }

    @Override
    public List<Tally> tallies(String namespace) {
        return listing(namespace).tallies();
    }

    private JournalListing listing(String namespace) {
        return new JournalListing(executor, index, namespace);
    }
}
