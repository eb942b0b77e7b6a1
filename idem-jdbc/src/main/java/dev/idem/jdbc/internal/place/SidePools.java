package dev.idem.jdbc.internal.place;

import static java.util.Objects.requireNonNull;

import java.util.Objects;
import javax.sql.DataSource;

/**
 * What Idem has beside one pool of the application's. All schemas that this pool reaches share it.
 *
 * @param declared whether the second pool is one that the application gave
 */
record SidePools(SecondPool second, RenewalPool renewals, boolean declared) implements AutoCloseable {

    private static final String RENEWALS = "idem-leases";

    static SidePools beside(DataSource pool) {
        return new SidePools(
                SecondPool.beside(pool, "idem-side"), new RenewalPool(SecondPool.beside(pool, RENEWALS)), false);
    }

    /** A second pool that routes would lead Idem's own threads to its default, and the application's anywhere. */
    static SidePools using(DataSource second, DataSource homePool) {
        Routes through = new Routes(second, null);
        Route route = through.haveRouter ? through.currentIfAny(false) : null;
        DataSource pool = requireNonNull(
                !through.haveRouter
                        ? second
                        : route == null ? homePool : route.pool().get());
        SecondPool given = SecondPool.using(pool::getConnection);
        // Idem's own connections would miss the schema that a subclass of the pool chooses.
        SecondPool own = Layers.maySwitch(pool) ? null : SecondPool.withOwnConnections(pool, RENEWALS);
        return new SidePools(given, new RenewalPool(Objects.requireNonNullElse(own, given)), true);
    }

    @Override
    public void close() {
        second.close();
        renewals.close();
    }
}
