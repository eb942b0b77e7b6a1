package dev.idem.internal.runtime;

import dev.idem.IdemException;
import dev.idem.spi.Observer;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** Tells each observer, and keeps their failures away from the call. */
public final class Observers {
    private static final Logger LOG = System.getLogger(Observers.class.getName());

    private static final int MAX_OPERATIONS = 2_000;

    private final Set<String> operations = ConcurrentHashMap.newKeySet();
    private final List<Observer> all;

    public Observers(List<Observer> all) {
        this.all = List.copyOf(all);
    }

    public Consumer<String> trace(String operation) {
        Consumer<String> traces = Observer.NO_TRACE;
        for (Observer observer : all) {
            try {
                Consumer<String> trace = observer.trace(bounded(operation));
                if (!trace.equals(Observer.NO_TRACE)) {
                    traces = traces.andThen(outcome -> tell(trace, to -> to.accept(outcome)));
                }
            } catch (RuntimeException | Error e) {
                log(e);
            }
        }
        return traces;
    }

    public void outcome(String operation, String outcome) {
        tellAll(observer -> observer.outcome(bounded(operation), outcome));
    }

    public void background(String kind, String name, String outcome) {
        tellAll(observer -> observer.background(kind, bounded(name), outcome));
    }

    /** Counts an operator's action if it has changed anything, and returns whether it has. */
    public boolean operatorActed(String action, boolean changed) {
        if (changed) {
            tellAll(observer -> observer.operatorActed(action));
        }
        return changed;
    }

    public void happened(Observer.Event event, Label label) {
        tellAll(observer -> observer.happened(event, label));
    }

    public void leaseLost(Label label) {
        tellAll(observer -> observer.leaseLost(bounded(label.operation())));
        happened(Observer.Event.LEASE_LOST, label);
    }

    /** Counts a refusal, and returns it to be thrown. */
    public IdemException refused(String operation, IdemException refusal) {
        outcome(operation, refusal.code());
        return refusal;
    }

    public <T> T timed(Store store, String command, Supplier<T> write) {
        if (all.isEmpty()) {
            return write.get();
        }
        long start = System.nanoTime();
        try {
            return write.get();
        } finally {
            storeCalled(store, command, System.nanoTime() - start);
        }
    }

    public void storeCalled(Store store, String command, long nanos) {
        tellAll(observer -> observer.storeCalled(store, command, nanos));
    }

    /** Limits the number of names, since each becomes a set of meters, and a client can make up the HTTP method in one. */
    public String bounded(String operation) {
        if (operations.contains(operation)) {
            return operation;
        }
        if (operations.size() < MAX_OPERATIONS) {
            operations.add(operation);
        }
        return operations.contains(operation) ? operation : "other";
    }

    private void tellAll(Consumer<Observer> news) {
        for (Observer observer : all) {
            tell(observer, news);
        }
    }

    private static <T> void tell(T listener, Consumer<T> news) {
        try {
            news.accept(listener);
        } catch (RuntimeException | Error e) {
            log(e);
        }
    }

    private static void log(Throwable e) {
        LOG.log(Level.WARNING, "A listener to Idem's metrics or events failed", e);
    }
}
