package dev.idem.it.limits;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import java.io.IOException;

/** Two instances on one store. The one that is far reaches it through a link that a test can slow down or silence. */
record TwoInstances(App near, App far, FaultyLink link) implements AutoCloseable {

    static TwoInstances start(Backend backend, Setup setup) {
        App near = setup.start();
        FaultyLink link;
        if (backend == Backend.REDIS) {
            link = new FaultyLink(Servers.REDIS.get().port());
            setup.redisAt(link.port());
        } else {
            Database database = (backend == Backend.POSTGRESQL ? Servers.POSTGRESQL : Servers.MARIADB).get();
            link = new FaultyLink(database.port());
            setup.set("spring.datasource.url", database.through(link.port(), setup.get("spring.datasource.url")));
        }
        return new TwoInstances(near, setup.start(), link);
    }

    @Override
    public void close() throws IOException {
        link.freeze(false);
        link.cut();
        far.close();
        near.close();
        link.close();
    }
}
