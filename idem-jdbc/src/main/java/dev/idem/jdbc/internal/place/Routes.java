package dev.idem.jdbc.internal.place;

import dev.idem.jdbc.internal.connection.Background;

import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.function.SingletonSupplier;

/** The routes through one {@link DataSource} of the application. Looking at them takes no connection. */
final class Routes {

    final DataSource source;

    /** True if a router, or a layer that may switch schemas, is among the layers. */
    final boolean dependOnThread;

    final boolean haveRouter;

    private final Route start;

    /** The keys with which a thread may still choose another route, in the middle of its transaction. */
    private final Supplier<List<List<String>>> undecidedKeys =
            SingletonSupplier.of(() -> Background.join(Background.start(this::findUndecidedKeys)));

    /** The switcher, if there is one, shows each thread's schema in place of a layer. */
    Routes(DataSource source, @Nullable DataSource switcher) {
        this.source = source;
        this.start = new Route("", List.of(), () -> source, true, switcher, null);
        List<Route> withoutRouter = follow(start, router -> List.of()).toList();
        this.haveRouter = withoutRouter.isEmpty();
        this.dependOnThread = haveRouter || withoutRouter.get(0).switcher() != null;
    }

    /** Returns the route that a read-write transaction would take on this thread. A router may throw if there is none. */
    Route current() {
        return currentInTransaction(false);
    }

    /** Returns null if this thread has no route. */
    @Nullable
    Route currentIfAny(boolean readOnly) {
        try {
            return currentInTransaction(readOnly);
        } catch (RuntimeException noRoute) {
            return null;
        }
    }

    List<Route> all() {
        return follow(start, Layers::branches).toList();
    }

    /**
     * A lazy proxy lets a method choose its route after its transaction has begun. Until a route is chosen, a statement of
     * Idem's would tie that transaction to the default target, and the method's rows would go to the wrong database.
     */
    boolean isDecided(Route route) {
        return route.certain() && (!haveRouter || !undecidedKeys.get().contains(route.keys()));
    }

    /** Runs work as routers see it in a transaction, since many choose between a reader and a writer by these two flags. */
    static <T> T asInTransaction(boolean readOnly, Supplier<T> work) {
        boolean wasActive = TransactionSynchronizationManager.isActualTransactionActive();
        boolean wasReadOnly = TransactionSynchronizationManager.isCurrentTransactionReadOnly();
        TransactionSynchronizationManager.setActualTransactionActive(true);
        TransactionSynchronizationManager.setCurrentTransactionReadOnly(readOnly);
        try {
            return work.get();
        } finally {
            TransactionSynchronizationManager.setActualTransactionActive(wasActive);
            TransactionSynchronizationManager.setCurrentTransactionReadOnly(wasReadOnly);
        }
    }

    private Route currentInTransaction(boolean readOnly) {
        return asInTransaction(
                readOnly,
                () -> follow(start, router -> List.of(Layers.currentBranch(router)))
                        .findFirst()
                        .orElseThrow(() -> new IllegalStateException("The router has no such target")));
    }

    /** It runs on a thread that has chosen nothing. A router that goes by the read-only flag has nothing left to choose. */
    private List<List<String>> findUndecidedKeys() {
        Route writing = currentIfAny(false);
        Route reading = currentIfAny(true);
        return writing != null
                        && reading != null
                        && writing.keys().equals(reading.keys())
                        && all().stream()
                                .anyMatch(other -> !other.leadsTo(writing.pool().get()))
                ? List.of(writing.keys())
                : List.of();
    }

    private static Stream<Route> follow(Route route, Function<DataSource, List<Layers.Branch>> choose) {
        DataSource layer = route.pool().get();
        if (layer == null) {
            return Stream.empty();
        }
        if (Layers.isRouter(layer)) {
            return choose.apply(layer).stream().flatMap(branch -> follow(route.take(layer, branch), choose));
        }
        DataSource inside = Layers.inside(layer);
        return inside == null ? Stream.of(route.pass(layer, null)) : follow(route.pass(layer, inside), choose);
    }
}
