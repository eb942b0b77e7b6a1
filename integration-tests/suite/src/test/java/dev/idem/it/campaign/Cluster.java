package dev.idem.it.campaign;

import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Daemon;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** Two instances of an application and their database, with a faulty link on every connection. */
final class Cluster implements AutoCloseable {

    final Database database;
    final String url;
    final FaultyLink toDatabase;
    final List<FaultyLink> doors = new ArrayList<>();

    private final int leaseMillis;
    private final List<Forked> instances = new ArrayList<>();

    /** The database is closed with the cluster. */
    Cluster(Database database, int leaseMillis) {
        this.database = database;
        this.leaseMillis = leaseMillis;
        url = database.create();
        // Each test application makes this table if it is missing, and two that start together would collide.
        Database.execute(url, "CREATE TABLE effect (stub_id VARCHAR(64), id VARCHAR(64))");
        toDatabase = new FaultyLink(database.port());
    }

    Setup setup(Class<?>... beans) {
        return new Setup(beans)
                .add(OpenRequests.class)
                .with("jdbc")
                .set("idem.store", "jdbc")
                .set("idem.lease", leaseMillis + "ms")
                .set("idem.wait-for", "500ms")
                .set("idem.store-timeout", "500ms")
                .set("logging.level.root", "off")
                .set("spring.datasource.hikari.connection-timeout", 1000)
                .set("spring.datasource.url", database.through(toDatabase.port(), url));
    }

    void start(Setup setup) {
        CompletableFuture<Forked> second = CompletableFuture.supplyAsync(setup::fork);
        instances.add(setup.fork());
        instances.add(second.join());
        instances.forEach(instance -> doors.add(new FaultyLink(instance.port())));
    }

    Daemon process(int instance) {
        return instances.get(instance).process();
    }

    /** Kills an instance, unless it has stopped, and starts another application behind its door. */
    void replace(int instance, Setup setup) {
        instances.get(instance).close();
        instances.set(instance, setup.fork());
        doors.get(instance).redirect(instances.get(instance).port());
    }

    void pause(int instance, int millis) {
        process(instance).signal("STOP");
        // The length of the pause is the fault, measured against the lease on the store's clock.
        Machine.sleep(millis);
        process(instance).signal("CONT");
    }

    /** Waits until neither instance is handling a request. One whose client has timed out could still commit. */
    void awaitDrained() {
        for (Forked instance : instances) {
            Http openRequests = Http.get(instance.port(), OpenRequests.PATH);
            Drain.until(() -> openRequests.send().body().equals("0")).awaitDrained();
        }
    }

    /** Reaches the database past the faulty link. */
    JdbcTemplate jdbc() {
        return new JdbcTemplate(new DriverManagerDataSource(url, Database.USER, ""));
    }

    @Override
    public void close() throws IOException {
        instances.forEach(Forked::close);
        for (FaultyLink door : doors) {
            door.close();
        }
        toDatabase.close();
        database.close();
    }
}
