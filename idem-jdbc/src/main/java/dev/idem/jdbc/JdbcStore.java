package dev.idem.jdbc;

import dev.idem.IdemException;
import dev.idem.jdbc.internal.RecordSql;
import dev.idem.jdbc.internal.SqlStatement;
import dev.idem.jdbc.internal.connection.Background;
import dev.idem.jdbc.internal.place.Place;
import dev.idem.jdbc.internal.place.Places;
import dev.idem.jdbc.internal.place.SetupFailures;
import dev.idem.jdbc.internal.place.ThreadConnections;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.JournalStore;
import dev.idem.store.OutboxStore;
import dev.idem.store.RoutingStore;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.time.Duration;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/**
 * Keeps records in the table {@code idem_record}, and writes {@linkplain Claim#joined joined} ones in the application's
 * transaction. If the data source routes, each database or schema has its own table.
 *
 * <p>The constructors try the table, and throw {@link dev.idem.SetupException} if it cannot keep records. A database that is down
 * is tried when a call first needs it.
 */
public final class JdbcStore implements RoutingStore, AutoCloseable {

    /**
     * What the data source itself does not tell.
     *
     * @param createTable whether to create the table, or an index of it, wherever that is missing
     * @param home the target of a routing data source that keeps the tokens and locks, or null for the default one
     * @param tenantFactories null unless Hibernate's multi-tenancy chooses the schema. It then gives the application's
     *     entity manager factories, and is not asked before the first call.
     */
    public record Options(
            boolean createTable,
            @Nullable String home,
            @Nullable Supplier<? extends Collection<?>> tenantFactories) {}

    /**
     * What the store's own threads are doing, in all its databases together.
     *
     * @param busyThreads the threads that run a renewal, also one that has been given up
     * @param queuedRenewals the batches of renewals that wait for one of those threads
     */
    public record Load(int busyThreads, int queuedRenewals) {}

    /** For the completions of all places together. A thread is started only when the others are busy. */
    private static final int MAX_SENDING_THREADS = 16;

    private static final int CLOSE_SECONDS = 5;

    private final ExecutorService sendingThreads = Background.pool("idem-completions", MAX_SENDING_THREADS);
    private final Places places;

    /** Makes a store with a small second pool of its own for each database, which {@link #close} closes. */
    public JdbcStore(DataSource dataSource, Options options) {
        this(dataSource, null, options);
    }

    /**
     * Makes a store whose home has a second pool of the application's.
     *
     * @param dataSource the one that the application's transactions use
     * @param side a small second pool on the same database, for the purge, the completions for which no caller
     *     waits, and threads that already hold a connection.
     *     With {@code dataSource} here too, a busy pool can hold those up. If it is a Hikari or Druid pool, renewals have a
     *     connection of their own with its settings, which {@link #close} closes. Otherwise they use it too.
     * @param createTable whether to create the table if it is missing
     */
    public JdbcStore(DataSource dataSource, DataSource side, boolean createTable) {
        this(dataSource, side, new Options(createTable, null, null));
    }

    private JdbcStore(DataSource dataSource, @Nullable DataSource side, Options options) {
        this.places = new Places(
                dataSource,
                side,
                options.home,
                options.tenantFactories,
                (access, forCalls) -> open(access, forCalls, options.createTable));
    }

    @Override
    public boolean routes() {
        return places.dependOnThread();
    }

    @Override
    public Store forThisThread(boolean inNewTransaction) {
        Place place = places.current(inNewTransaction);
        Store tried = place.store();
        return place.equals(places.homeIfAny()) ? this : tried;
    }

    @Override
    public Map<String, Store> places() {
        Map<String, Store> all = new LinkedHashMap<>();
        Place home = places.homeIfAny();
        if (home != null) {
            all.put(home.name(), this);
        }
        places.storesAwayFromHome().forEach(all::putIfAbsent);
        return all;
    }

    @Override
    public boolean canJoinTransactionsOn(Object dataSource) {
        Place home = places.homeIfAny();
        boolean homeCannot = home != null && home.storeIfOpen() instanceof RecordTable table && !table.canJoin();
        return !homeCannot && dataSource instanceof DataSource source && places.areReachedBy(source);
    }

    @Override
    public @Nullable Object currentTransaction() {
        Place home = places.homeIfAny();
        return home == null || !ThreadConnections.mayHoldOne()
                ? null
                : home.store().currentTransaction();
    }

    @Override
    public void forbidCommit(RuntimeException reason) {
        RecordTable.failAtCommit(reason);
    }

    @Override
    public void issue(Digest id, long ttlMillis) {
        home().issue(id, ttlMillis);
    }

    @Override
    public long increment(int counter) {
        return home().increment(counter);
    }

    @Override
    public Found claim(Claim claim) {
        return home().claim(claim);
    }

    @Override
    public Found claimForeseeing(Claim claim, byte[] result) {
        return home().claimForeseeing(claim, result);
    }

    @Override
    public List<Found> claimAll(List<Claim> claims) {
        return home().claimAll(claims);
    }

    @Override
    public Found spend(Claim claim) {
        return home().spend(claim);
    }

    @Override
    public boolean takeOver(Claim claim, long previousOwner) {
        return home().takeOver(claim, previousOwner);
    }

    @Override
    public boolean renew(Claim claim) {
        return home().renew(claim);
    }

    @Override
    public boolean renewAll(List<Claim> claims) {
        return home().renewAll(claims);
    }

    @Override
    public List<Renewal> renewEach(List<Claim> claims, Duration timeout) {
        return home().renewEach(claims, timeout);
    }

    @Override
    public boolean isRunning(Digest id) {
        return home().isRunning(id);
    }

    @Override
    public boolean markCommit(Claim claim) {
        return home().markCommit(claim);
    }

    @Override
    public boolean completeLater(Claim claim) {
        return home().completeLater(claim);
    }

    @Override
    public boolean complete(Claim claim, byte[] result) {
        return home().complete(claim, result);
    }

    @Override
    public @Nullable CompletableFuture<Boolean> sendCompletion(Claim claim, byte[] result) {
        return home().sendCompletion(claim, result);
    }

    @Override
    public boolean completeAll(List<Claim> claims) {
        return home().completeAll(claims);
    }

    @Override
    public boolean release(Claim claim) {
        return home().release(claim);
    }

    @Override
    public List<Doubt> inDoubt(String namespace, int limit) {
        return home().inDoubt(namespace, limit);
    }

    @Override
    public Optional<Doubt> findInDoubt(String namespace, Digest id) {
        return home().findInDoubt(namespace, id);
    }

    @Override
    public @Nullable JournalStore journals() {
        return home().journals();
    }

    @Override
    public @Nullable OutboxStore outbox() {
        return home().outbox();
    }

    @Override
    public boolean purge() {
        return home().purge();
    }

    /** Returns the present load, without asking the database. */
    public Load load() {
        return new Load(places.busyRenewalThreads(), places.queuedRenewals());
    }

    /** Waits up to five seconds for the completions that are on their way, and closes the second pools that this store has made. */
    @Override
    public void close() {
        sendingThreads.shutdown();
        try {
            sendingThreads.awaitTermination(CLOSE_SECONDS, TimeUnit.SECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        places.close();
    }

    private TransactionalStore home() {
        return places.home().store();
    }

    private RecordTable open(Place.Access access, boolean forCalls, boolean createTable) {
        Database database;
        try {
            database = Database.at(access);
        } catch (IdemException.StoreUnavailable e) {
            throw SetupFailures.ofConnecting(access.name(), e);
        }
        SqlStatement check = database.dialect.statement(RecordSql.CHECK_TABLE);
        new Schema(database, "idem_record", database.dialect.schemaResource, on -> check.query(on, (row, n) -> n))
                .require(access.name(), forCalls && createTable);
        RecordTable table = new RecordTable(
                database, access.plainHikari(), new WorkTable(database, access.name(), createTable), sendingThreads);
        if (forCalls) {
            new TableTrial(access, database).run();
            new IndexUpgrade(access, database, table).start(createTable);
        }
        return table;
    }
}
