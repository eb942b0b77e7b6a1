package dev.idem.it.campaign;

import dev.idem.servers.Database;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** Clients that retry with the same key while faults strike, and the check of what they were told against the rows. */
final class Campaign {

    private static final int CLIENTS = 16;
    private static final int MAX_TRIES = 400;
    private static final String IN_DOUBT = "409 outcome-unknown";
    private static final String DUPLICATE = "409 duplicate";

    /**
     * What the checker found.
     *
     * @param doubled keys with more than one row
     * @param lost keys with no row that are not in doubt, and successes that match no row
     * @param inconsistent keys that got two different successes
     * @param inDoubt by route, the keys in doubt
     * @param inDoubtWithoutCommit by route, those of them that have no row
     * @param notReplayed by route, the keys whose repeats are told that the work is done, but not its result
     * @param unlisted keys that clients were told are in doubt, and that the operator's list lacks
     * @param wrongBalances accounts whose balance is not the sum of their rows
     * @param wrongAudits keys for which the aspect's rows are not as many as their own
     */
    record Report(
            int operations,
            Map<String, Integer> faults,
            int doubled,
            int lost,
            int inconsistent,
            Map<String, Integer> inDoubt,
            Map<String, Integer> inDoubtWithoutCommit,
            Map<String, Integer> notReplayed,
            int unlisted,
            int wrongBalances,
            int wrongAudits) {}

    private final Deployment deployment;
    private final long seed;
    private final List<Bank.Transfer> transfers = new ArrayList<>();
    private final List<String> routeOfTransfer = new ArrayList<>();
    private final Map<String, Set<String>> receipts = new ConcurrentHashMap<>();
    private final Map<String, String> lastOutcome = new ConcurrentHashMap<>();
    private final AtomicInteger started = new AtomicInteger();
    private volatile int allowed;

    Campaign(Deployment deployment, List<String> routes, int operations, long seed) {
        this.deployment = deployment;
        this.seed = seed;
        Random random = new Random(seed);
        int accounts = routes.contains(Bank.LOCKED) ? Bank.LOCKED_ACCOUNTS : Bank.ACCOUNTS;
        for (int i = 0; i < operations; i++) {
            int from = random.nextInt(accounts);
            transfers.add(new Bank.Transfer(
                    "t" + i, from, (from + 1 + random.nextInt(accounts - 1)) % accounts, 1 + random.nextInt(100)));
            routeOfTransfer.add(routes.get(random.nextInt(routes.size())));
        }
    }

    Report run(int faults) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(CLIENTS);
        try {
            List<Future<?>> clients = everyTransfer(pool);
            Map<String, Integer> struck = new TreeMap<>();
            Random schedule = new Random(seed);
            int share = transfers.size() / faults;
            for (int fault = 0; fault < faults; fault++) {
                // Clients are held to one share of the work a fault, and struck a quarter into it, so that all are
                // busy.
                allowed = (fault + 1) * share;
                int strikeAt = fault * share + share / 4;
                Machine.until("the clients", () -> started.get() >= strikeAt + CLIENTS);
                struck.merge(deployment.fault(fault, schedule), 1, Integer::sum);
            }
            allowed = transfers.size();
            join(clients);
            // Every key once more, which shows those that the store has forgotten.
            started.set(0);
            join(everyTransfer(pool));
            deployment.awaitDrained();
            return check(struck);
        } finally {
            pool.shutdownNow();
        }
    }

    private List<Future<?>> everyTransfer(ExecutorService pool) {
        Runnable client = () -> {
            for (int i = started.getAndIncrement(); i < transfers.size(); i = started.getAndIncrement()) {
                int index = i;
                Machine.until("the next fault", () -> index < allowed);
                send(i);
            }
        };
        return Stream.<Future<?>>generate(() -> pool.submit(client))
                .limit(CLIENTS)
                .toList();
    }

    private static void join(List<Future<?>> clients) throws Exception {
        for (Future<?> client : clients) {
            client.get(30, TimeUnit.MINUTES);
        }
    }

    private void send(int index) {
        Bank.Transfer transfer = transfers.get(index);
        String route = routeOfTransfer.get(index);
        String query = route.equals(Bank.JPA) ? "?from=" + transfer.from() + "&to=" + transfer.to() : "";
        Http request = Http.post(0, route + query)
                .user("alice")
                .key(transfer.ref())
                .json("{'ref':'%s','from':%d,'to':%d,'amount':%d}"
                        .formatted(transfer.ref(), transfer.from(), transfer.to(), transfer.amount()))
                .with(copy -> copy.timeout(Duration.ofSeconds(1)));
        for (int attempt = 0; attempt < MAX_TRIES; attempt++) {
            // One in ten is a double click, which goes to both instances.
            CompletableFuture<Boolean> twin =
                    index % 10 == 0 && attempt == 0 ? ask(request, index + 1, transfer) : null;
            boolean answered = ask(request, index + attempt, transfer).join();
            if (twin != null) {
                twin.join();
            }
            if (answered) {
                return;
            }
            // The back-off of a real client, which is part of the load.
            Machine.sleep(Math.min(attempt * 20L, 200));
        }
        throw new AssertionError(transfer + " got no answer; the last was " + lastOutcome.get(transfer.ref()));
    }

    private CompletableFuture<Boolean> ask(Http request, int door, Bank.Transfer transfer) {
        return request.at(deployment.doors.get(door % 2).port()).start().handle((reply, failure) -> {
            String outcome = reply == null ? failure.toString() : reply.outcome();
            lastOutcome.put(transfer.ref(), outcome);
            if (outcome.startsWith("200")) {
                receipts.computeIfAbsent(transfer.ref(), unused -> ConcurrentHashMap.newKeySet())
                        .add(reply.body());
            }
            return outcome.startsWith("200") || outcome.equals(IN_DOUBT) || outcome.equals(DUPLICATE);
        });
    }

    private Report check(Map<String, Integer> faults) {
        JdbcTemplate jdbc = new JdbcTemplate(new DriverManagerDataSource(deployment.url, Database.USER, ""));
        Map<String, List<String>> rows = new HashMap<>();
        jdbc.query("SELECT ref, receipt FROM transfer", row -> {
            rows.computeIfAbsent(row.getString(1), unused -> new ArrayList<>(1)).add(row.getString(2));
        });
        Map<String, Integer> audits = new HashMap<>();
        jdbc.queryForList("SELECT ref FROM audit", String.class).forEach(ref -> audits.merge(ref, 1, Integer::sum));
        Set<String> listed = deployment.keysInDoubt();
        Map<String, Integer> inDoubt = new TreeMap<>();
        Map<String, Integer> inDoubtWithoutCommit = new TreeMap<>();
        Map<String, Integer> notReplayed = new TreeMap<>();
        long[] balances = new long[Bank.ACCOUNTS];
        int doubled = 0;
        int lost = 0;
        int inconsistent = 0;
        int unlisted = 0;
        int wrongAudits = 0;
        for (int i = 0; i < transfers.size(); i++) {
            Bank.Transfer transfer = transfers.get(i);
            String route = routeOfTransfer.get(i);
            boolean advised = route.equals(Bank.ADVISED);
            List<String> made = rows.getOrDefault(transfer.ref(), List.of()).stream()
                    .map(receipt -> advised ? Aspects.ENVELOPE + receipt : receipt)
                    .toList();
            Set<String> told = receipts.getOrDefault(transfer.ref(), Set.of());
            boolean doubt = IN_DOUBT.equals(lastOutcome.get(transfer.ref()));
            doubled += made.size() > 1 ? 1 : 0;
            lost += !made.containsAll(told) || (made.isEmpty() && !doubt) ? 1 : 0;
            inconsistent += told.size() > 1 ? 1 : 0;
            unlisted += doubt && !listed.contains(transfer.ref()) ? 1 : 0;
            if (doubt || listed.contains(transfer.ref())) {
                inDoubt.merge(route, 1, Integer::sum);
                if (made.isEmpty()) {
                    inDoubtWithoutCommit.merge(route, 1, Integer::sum);
                }
            }
            if (DUPLICATE.equals(lastOutcome.get(transfer.ref()))) {
                notReplayed.merge(route, 1, Integer::sum);
            }
            wrongAudits += audits.getOrDefault(transfer.ref(), 0) == (advised ? made.size() : 0) ? 0 : 1;
            balances[transfer.from()] -= (long) made.size() * transfer.amount();
            balances[transfer.to()] += (long) made.size() * transfer.amount();
        }
        List<Long> actual = jdbc.queryForList("SELECT balance FROM account ORDER BY id", Long.class);
        int wrong = (int) IntStream.range(0, Bank.ACCOUNTS)
                .filter(id -> actual.get(id) != balances[id])
                .count();
        return new Report(
                transfers.size(),
                faults,
                doubled,
                lost,
                inconsistent,
                inDoubt,
                inDoubtWithoutCommit,
                notReplayed,
                unlisted,
                wrong,
                wrongAudits);
    }
}
