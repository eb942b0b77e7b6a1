package dev.idem.it.campaign;

import dev.idem.it.campaign.Checkout.Cart;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Database;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.springframework.jdbc.core.JdbcTemplate;

/** Payments with steps on a {@link Cluster}, the faults that strike them, and a rolling deployment half way through. */
final class PaymentCampaign implements AutoCloseable {

    static final int LEASE_MILLIS = 600;

    private static final int PAUSE_MILLIS = 800;
    private static final int NONE = -1;
    private static final int PAYMENTS_FOR_A_LOST_REPLY = 100;
    private static final int SECONDS_TO_FINISH = 90;

    enum Fault {
        KILL,
        PAUSE,
        DATABASE_CRASH,
        DEPLOYMENT
    }

    /**
     * One fault.
     *
     * @param process the instance that it struck, which means nothing for a crash of the database
     * @param ofOldVersion whether that instance had yet to be replaced
     */
    record Strike(Fault fault, long atMillis, long process, boolean ofOldVersion) {}

    private final Cluster cluster;
    private final Gateway gateway = new Gateway();
    private final Clients clients = new Clients(this::portOfTurn);
    private final Random random;
    private final List<Cart> carts = new ArrayList<>();
    private final List<Strike> strikes = new ArrayList<>();
    private int replaced;

    /** The instance that a load balancer would leave out. Without one, many payments would never reach an instance. */
    private volatile int absent = NONE;

    PaymentCampaign(Database database, int payments, long seed) {
        cluster = new Cluster(database, LEASE_MILLIS);
        Checkout.createTables(cluster.url);
        random = new Random(seed);
        for (int i = 0; i < payments; i++) {
            carts.add(new Cart(
                    "p" + i,
                    random.nextInt(Checkout.CUSTOMERS),
                    1_000 + random.nextInt(1_000),
                    random.nextInt(10) == 0 ? Gateway.BAD_CARD : "good",
                    random.nextBoolean()));
        }
    }

    /** Half of the clients do not, and each half uses both instances. */
    static boolean retries(int payment) {
        return payment % 4 < 2;
    }

    /** The deployment comes on top of the given number of faults. */
    PaymentAudit.Report run(int faults, Class<?> oldVersion, Class<?> newVersion) throws Exception {
        cluster.start(setupOf(oldVersion));
        List<Fault> schedule = schedule(faults);
        Clients.run(carts.size(), this::send, schedule.size(), i -> strike(schedule.get(i), newVersion));
        cluster.awaitDrained();
        int leftOver = awaitFinished();
        PaymentAudit audit = new PaymentAudit(cluster.jdbc(), gateway.ledger(), carts, strikes, clients);
        // The audit has read the rows by now, so no repeat can finish what Idem has left unfinished.
        int[] repeats = IntStream.range(0, carts.size())
                .filter(i -> audit.hasOrder(i) && (clients.successes(i).isEmpty() || i % 10 == 0))
                .toArray();
        Clients.runWithoutFaults(repeats.length, i -> clients.sendUntilAnswered(repeats[i], request(repeats[i])));
        return audit.report(leftOver);
    }

    @Override
    public void close() throws IOException {
        gateway.close();
        cluster.close();
    }

    /** Every twenty faults hold each kind. Both versions run side by side for a tenth of them. */
    private static List<Fault> schedule(int faults) {
        List<Fault> schedule = new ArrayList<>();
        for (int i = 0; i < faults; i++) {
            schedule.add(
                    switch (i % 20) {
                        case 1, 11 -> Fault.KILL;
                        case 2 -> Fault.DATABASE_CRASH;
                        default -> Fault.PAUSE;
                    });
        }
        int first = (faults + 1) / 2;
        schedule.add(Math.min(faults, first + 1 + faults / 10), Fault.DEPLOYMENT);
        schedule.add(first, Fault.DEPLOYMENT);
        return schedule;
    }

    private void strike(Fault fault, Class<?> newVersion) {
        int victim = fault == Fault.DEPLOYMENT ? replaced : random.nextInt(2);
        strikes.add(new Strike(
                fault, System.currentTimeMillis(), cluster.process(victim).pid(), victim >= replaced));
        absent = fault == Fault.DATABASE_CRASH ? NONE : victim;
        switch (fault) {
            case KILL -> cluster.process(victim).restart();
            case PAUSE -> cluster.pause(victim, PAUSE_MILLIS);
            case DATABASE_CRASH -> cluster.database.crash();
            case DEPLOYMENT -> {
                // The first instance is asked to stop. The last is killed, and leaves its work to the new version.
                if (replaced++ == 0) {
                    cluster.process(victim).terminate();
                }
                cluster.replace(victim, setupOf(newVersion));
            }
        }
        absent = NONE;
    }

    private Setup setupOf(Class<?> version) {
        return cluster.setup(Checkout.class, version)
                .set("test.gateway", gateway.port)
                .set("spring.datasource.hikari.maximum-pool-size", 24)
                .jvm("-Dhttp.maxConnections=32");
    }

    private int portOfTurn(int turn) {
        return cluster.doors.get(turn % 2 == absent ? (turn + 1) % 2 : turn % 2).port();
    }

    private void send(int payment) {
        if (payment % PAYMENTS_FOR_A_LOST_REPLY == 0) {
            cluster.toDatabase.loseReplyTo("");
        }
        if (retries(payment)) {
            clients.sendUntilAnswered(payment, request(payment));
        } else {
            clients.sendOnce(payment, request(payment));
        }
    }

    private Http request(int payment) {
        Cart cart = carts.get(payment);
        return Http.post(0, Versions.PATH)
                .user("customer" + cart.customer())
                .json("{'ref':'%s','customer':%d,'amount':%d,'card':'%s','asks':%b}"
                        .formatted(cart.ref(), cart.customer(), cart.amount(), cart.card(), cart.asks()));
    }

    /** Returns the rows that stay in {@code idem_work}. It does not throw, so that the audit can say what they have cost. */
    private int awaitFinished() {
        JdbcTemplate jdbc = cluster.jdbc();
        long deadline = System.currentTimeMillis() + SECONDS_TO_FINISH * 1_000L;
        while (true) {
            int rows = jdbc.queryForObject("SELECT COUNT(*) FROM idem_work", Integer.class);
            if (rows == 0) {
                return 0;
            }
            if (System.currentTimeMillis() > deadline) {
                jdbc.queryForList("SELECT * FROM idem_work LIMIT 20").forEach(System.out::println);
                return rows;
            }
            Machine.sleep(200);
        }
    }
}
