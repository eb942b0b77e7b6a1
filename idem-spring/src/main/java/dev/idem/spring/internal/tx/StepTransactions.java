package dev.idem.spring.internal.tx;

import static dev.idem.SetupException.Kind.TRANSACTION_SETUP;

import dev.idem.SetupException;
import dev.idem.Work;
import dev.idem.store.RoutingStore;
import dev.idem.store.Store;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanWrapper;
import org.springframework.beans.PropertyAccessorFactory;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.function.SingletonSupplier;

/** Runs the transactions of steps, with the application's own manager for the store's database. */
final class StepTransactions {

    /** The data source is null if the manager does not say which it has. */
    private record Manager(
            TransactionTemplate template, @Nullable Object dataSource) {}

    /** The primary one comes first. They are looked up late, since this is made before them. */
    private final Supplier<List<Manager>> managers;

    StepTransactions(ListableBeanFactory beans) {
        this.managers = SingletonSupplier.of(() -> {
            ObjectProvider<PlatformTransactionManager> all = beans.getBeanProvider(PlatformTransactionManager.class);
            return Stream.concat(Stream.ofNullable(all.getIfUnique()), all.stream())
                    .distinct()
                    .map(manager -> new Manager(new TransactionTemplate(manager), dataSourceOf(manager)))
                    .toList();
        });
    }

    static @Nullable Object dataSourceOf(PlatformTransactionManager manager) {
        BeanWrapper settings = PropertyAccessorFactory.forBeanPropertyAccess(manager);
        return settings.isReadableProperty("dataSource") ? settings.getPropertyValue("dataSource") : null;
    }

    void run(Store store, Work<?, Exception> work) throws Exception {
        try {
            managerFor(store).executeWithoutResult(status -> {
                try {
                    work.call();
                } catch (RuntimeException e) {
                    throw e;
                } catch (Exception e) {
                    throw new CheckedFailure(e);
                }
            });
        } catch (CheckedFailure e) {
            throw (Exception) Objects.requireNonNull(e.getCause());
        }
    }

    /** The step itself checks that the transaction has turned out to be on the right database. */
    private TransactionTemplate managerFor(Store store) {
        List<Manager> all = managers.get();
        if (all.isEmpty()) {
            throw new SetupException(
                    TRANSACTION_SETUP,
                    "A transaction step needs a PlatformTransactionManager, and there is none.",
                    "Declare one for Idem's DataSource.");
        }
        return all.stream()
                .filter(manager -> all.size() == 1
                        || (manager.dataSource != null
                                && (!(store instanceof RoutingStore routing)
                                        || routing.canJoinTransactionsOn(manager.dataSource))))
                .findFirst()
                .orElse(all.get(0))
                .template;
    }

    /** Carries a checked exception out through the template, which then rolls back. */
    private static final class CheckedFailure extends RuntimeException {
        private static final long serialVersionUID = 1L;

        CheckedFailure(Exception cause) {
            super(cause);
        }
    }
}
