package dev.idem.rig;

import dev.idem.IdemException;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Stands before a store, and lets a test act, or throw, before and after each write of a claim. */
public final class FaultyStore implements Store {

    public static final BiConsumer<String, Claim> NOTHING = (write, claim) -> {};

    public static final BiConsumer<String, Claim> DOWN = (write, claim) -> {
        throw down();
    };

    /** Each is given the name of the store's method. */
    public volatile BiConsumer<String, Claim> before = NOTHING;

    public volatile BiConsumer<String, Claim> after = NOTHING;

    /** The number of claims in each call of {@link #renewEach}. */
    public final List<Integer> renewalBatches = new CopyOnWriteArrayList<>();

    /** Takes each completion that is sent without waiting. With null, callers have to wait for theirs. */
    public volatile @Nullable Consumer<SentCompletion> network;

    /** A completion that has been sent, and has not reached the records yet. */
    public record SentCompletion(BooleanSupplier write, CompletableFuture<Boolean> answer) {
        public void arrive() {
            answer.complete(write.getAsBoolean());
        }
    }

    private final Store records;

    public FaultyStore(Store records) {
        this.records = records;
    }

    public static IdemException down() {
        return new IdemException.StoreUnavailable("The test has taken the store down", null);
    }

    @Override
    public Found claim(Claim claim) {
        return write("claim", claim, () -> records.claim(claim));
    }

    @Override
    public Found spend(Claim claim) {
        return write("spend", claim, () -> records.spend(claim));
    }

    @Override
    public boolean takeOver(Claim claim, long previousOwner) {
        return write("takeOver", claim, () -> records.takeOver(claim, previousOwner));
    }

    @Override
    public boolean renew(Claim claim) {
        return write("renew", claim, () -> records.renew(claim));
    }

    @Override
    public List<Renewal> renewEach(List<Claim> claims, Duration timeout) {
        renewalBatches.add(claims.size());
        return Store.super.renewEach(claims, timeout);
    }

    @Override
    public boolean complete(Claim claim, byte[] result) {
        return write("complete", claim, () -> records.complete(claim, result));
    }

    @Override
    public @Nullable CompletableFuture<Boolean> sendCompletion(Claim claim, byte[] result) {
        Consumer<SentCompletion> link = network;
        if (link == null) {
            return null;
        }
        SentCompletion sent = new SentCompletion(() -> complete(claim, result), new CompletableFuture<>());
        link.accept(sent);
        return sent.answer;
    }

    @Override
    public boolean release(Claim claim) {
        return write("release", claim, () -> records.release(claim));
    }

    @Override
    public void issue(Digest id, long ttlMillis) {
        records.issue(id, ttlMillis);
    }

    @Override
    public long increment(int counter) {
        return records.increment(counter);
    }

    @Override
    public List<Doubt> inDoubt(String namespace, int limit) {
        return records.inDoubt(namespace, limit);
    }

    @Override
    public boolean purge() {
        return records.purge();
    }

    private <T> T write(String name, Claim claim, Supplier<T> write) {
        before.accept(name, claim);
        T answer = write.get();
        after.accept(name, claim);
        return answer;
    }
}
