package dev.idem.it.differential.app;

import java.lang.reflect.Method;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/**
 * One request: what it is to do, and the events that it causes. The plan travels beside the request, since a repeat
 * must have the same content and yet end differently. Requests are sent one at a time, so the current one is static,
 * where probes that Hibernate or a validator creates can find it too.
 */
public final class Call {

    /** What the application is to do. */
    public record Plan(
            Order order,
            Method method,
            Entry entry,
            Class<? extends LineWriter> writer,
            Ending ending,
            boolean first) {}

    private static volatile Call current;

    private final Plan plan;
    private final Supplier<List<String>> committedRows;
    private final List<String> events = new CopyOnWriteArrayList<>();
    private final AtomicInteger tries = new AtomicInteger();
    private final CompletableFuture<Void> ended = new CompletableFuture<>();

    private Call(Plan plan, Supplier<List<String>> committedRows) {
        this.plan = plan;
        this.committedRows = committedRows;
    }

    public static Call begin(Plan plan, Supplier<List<String>> committedRows) {
        Call call = new Call(plan, committedRows);
        current = call;
        return call;
    }

    public static Plan plan() {
        return current.plan;
    }

    /** Records an event, with the state of its thread and the number of rows that another connection can see. */
    public static void record(String event) {
        Call call = current;
        if (call != null) {
            call.events.add("%s  [%s, %d committed]"
                    .formatted(
                            event,
                            ThreadState.describe(),
                            call.committedRows.get().size()));
        }
    }

    public static String describe(Throwable failure) {
        return failure.getClass().getName() + ": " + failure.getMessage();
    }

    static int nextTry() {
        return current.tries.incrementAndGet();
    }

    static void end() {
        Call call = current;
        current = null;
        call.ended.complete(null);
    }

    /** Returns the events once the request has left the server, which may be after the client has its response. */
    public List<String> awaitEvents() {
        ended.orTimeout(10, TimeUnit.SECONDS).join();
        return List.copyOf(events);
    }
}
