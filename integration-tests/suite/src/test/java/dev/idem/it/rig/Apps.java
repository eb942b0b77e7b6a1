package dev.idem.it.rig;

import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** One test class's applications, started on first use for each store and closed after its last test. */
public final class Apps implements AfterAllCallback {

    private final Function<Backend, Setup> setUp;
    private final Map<Backend, Setup> setups = new EnumMap<>(Backend.class);
    private final Map<Backend, App> first = new EnumMap<>(Backend.class);
    private final Map<Backend, App> second = new EnumMap<>(Backend.class);

    public Apps(Function<Backend, Setup> setUp) {
        this.setUp = setUp;
    }

    public synchronized App on(Backend backend) {
        return first.computeIfAbsent(
                backend, unused -> setups.computeIfAbsent(backend, setUp).start());
    }

    /** Returns a second instance on the same store and database. */
    public synchronized App other(Backend backend) {
        on(backend);
        return second.computeIfAbsent(backend, unused -> setups.get(backend).start());
    }

    @Override
    public synchronized void afterAll(ExtensionContext context) {
        for (Map<Backend, App> apps : List.of(second, first)) {
            apps.values().forEach(App::close);
            apps.clear();
        }
        setups.clear();
    }
}
