package dev.idem.store;

import java.util.Map;

/**
 * A store that keeps each key in the database or schema to which its call is routed. Its own methods reach the home, which
 * has the tokens and locks, and the keys of calls without a route. The store of any place can be used from any thread.
 */
public interface RoutingStore extends TransactionalStore {

    /** Returns the stores of all places by their names. A store that does not route is its own one place, with no name. */
    static Map<String, Store> placesOf(Store store) {
        return store instanceof RoutingStore routing && routing.routes() ? routing.places() : Map.of("", store);
    }

    /** Returns false if every call goes to the home. */
    boolean routes();

    /**
     * Returns the store of the place to which this thread's writes go. For the home, that is this store.
     *
     * @param inNewTransaction whether those writes will leave aside a transaction that is open now
     */
    Store forThisThread(boolean inNewTransaction);

    /** Returns each place that is known or can be found, by its name. It may search every database. */
    Map<String, Store> places();

    /** Returns whether records can join the transactions on a data source, without taking a connection. */
    boolean canJoinTransactionsOn(Object dataSource);
}
