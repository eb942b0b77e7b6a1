package dev.idem.it.routing;

import java.util.concurrent.Callable;

/** The route of this thread, as an application keeps it: the name of a database or a schema, or null. */
final class Route {

    private static final ThreadLocal<String> CURRENT = new ThreadLocal<>();

    private Route() {}

    static String current() {
        return CURRENT.get();
    }

    static <T> T on(String route, Callable<T> work) throws Exception {
        try (AutoCloseable unused = enter(route)) {
            return work.call();
        }
    }

    /** Returns what leaves the route again. */
    static AutoCloseable enter(String route) {
        String before = CURRENT.get();
        CURRENT.set(route);
        return () -> CURRENT.set(before);
    }
}
