package dev.idem.it.rig;

import java.util.EnumMap;
import java.util.Map;
import java.util.function.Function;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** One test class's applications, started on first use for each server and closed after its last test. */
public final class WebApps implements AfterAllCallback {
    private final Function<Web, Setup> setUp;
    private final Map<Web, App> apps = new EnumMap<>(Web.class);

    public WebApps(Function<Web, Setup> setUp) {
        this.setUp = setUp;
    }

    public synchronized App on(Web server) {
        return apps.computeIfAbsent(
                server, unused -> setUp.apply(server).on(server).start());
    }

    @Override
    public synchronized void afterAll(ExtensionContext context) {
        apps.values().forEach(App::close);
        apps.clear();
    }
}
