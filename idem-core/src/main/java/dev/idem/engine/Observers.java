package dev.idem.engine;

import dev.idem.store.Label;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** Tells each observer, and keeps their failures away from the call. */
public final class Observers {
    private static final Logger LOG = System.getLogger(Observers.class.getName());

    private static final int MAX_OPERATIONS = 2_000;

    private final Set<String> operations = ConcurrentHashMap.newKeySet();
    private final List<Observer> all = new CopyOnWriteArrayList<>();

    void add(Observer observer) {
        all.add(observer);
    }

    public Consumer<String> trace(String operation) {
        Consumer<String> traces = Observer.NO_TRACE;
        for (Observer observer : all) {
            try {
                Consumer<String> trace = observer.trace(bounded(operation));
                traces = trace.equals(Observer.NO_TRACE)
                        ? traces
                        : traces.andThen(outcome -> tell(trace, to -> to.accept(outcome)));
            } catch (RuntimeException | Error e) {
                log(e);
            }
        }
        return traces;
    }

    public void outcome(String operation, String outcome) {
        tellAll(observer -> observer.outcome(bounded(operation), outcome));
    }

    public void happened(Observer.Event event, Label label) {
        tellAll(observer -> observer.happened(event, label));
    }

    public <T> T timed(Store store, String step, Supplier<T> write) {
        long start = System.nanoTime();
        try {
            return write.get();
        } finally {
            long nanos = System.nanoTime() - start;
            tellAll(observer -> observer.storeStep(store, step, nanos));
        }
    }

    /** A name holds its request's HTTP method, which a client can make up, and each name becomes a set of meters. */
    private String bounded(String operation) {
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
