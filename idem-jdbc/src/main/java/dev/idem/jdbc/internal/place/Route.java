package dev.idem.jdbc.internal.place;

import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;

/**
 * One way through the layers of a {@link DataSource}, down to a pool. Any thread can use it.
 *
 * @param name the names of the routers' targets, or empty if there is no router
 * @param keys what the thread had told those routers
 * @param pool gives null once the target has been removed
 * @param certain false if a router takes turns among several pools
 * @param switcher the outermost layer that may choose a schema for each thread
 * @param front the outermost such layer that has no router beneath it
 */
record Route(
        String name,
        List<String> keys,
        Supplier<@Nullable DataSource> pool,
        boolean certain,
        @Nullable DataSource switcher,
        @Nullable DataSource front) {

    /** Returns the route on which a router has taken the branch. */
    Route take(DataSource router, Layers.Branch branch) {
        return new Route(
                name.isEmpty() ? branch.name() : name + "/" + branch.name(),
                Stream.concat(keys.stream(), Stream.of(String.valueOf(branch.key())))
                        .toList(),
                branch.target(),
                certain && branch.certain(),
                switcher == null && Layers.maySwitch(router) ? router : switcher,
                null);
    }

    /** Returns the route beneath a layer that is no router, or at that layer if nothing is inside it. */
    Route pass(DataSource layer, @Nullable DataSource inside) {
        if (Layers.maySwitch(layer)) {
            // What is inside such a layer may depend on the thread, so it is not looked up again.
            return new Route(
                    name,
                    keys,
                    inside == null ? pool : () -> inside,
                    certain,
                    Objects.requireNonNullElse(switcher, layer),
                    Objects.requireNonNullElse(front, layer));
        }
        Supplier<@Nullable DataSource> beneath = () -> {
            DataSource now = pool.get();
            DataSource next = now == null ? null : Layers.inside(now);
            return next != null ? next : now;
        };
        return inside == null ? this : new Route(name, keys, beneath, certain, switcher, front);
    }

    boolean leadsTo(@Nullable DataSource other) {
        return Layers.same(pool.get(), other);
    }
}
