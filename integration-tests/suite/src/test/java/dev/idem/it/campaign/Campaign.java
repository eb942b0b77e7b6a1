package dev.idem.it.campaign;

import dev.idem.servers.Http;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.springframework.jdbc.core.JdbcTemplate;

/** Clients that retry with the same key while faults strike, and the check of what they were told against the rows. */
final class Campaign {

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
    private final Clients clients;

    Campaign(Deployment deployment, List<String> routes, int operations, long seed) {
        this.deployment = deployment;
        this.seed = seed;
        clients = new Clients(turn -> deployment.cluster.doors.get(turn % 2).port());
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
        Map<String, Integer> struck = new TreeMap<>();
        Random schedule = new Random(seed);
        Clients.run(
                transfers.size(),
                this::send,
                faults,
                fault -> struck.merge(deployment.fault(fault, schedule), 1, Integer::sum));
        // Every key once more, which shows those that the store has forgotten.
        Clients.runWithoutFaults(transfers.size(), this::send);
        deployment.cluster.awaitDrained();
        return check(struck);
    }

    private void send(int index) {
        Bank.Transfer transfer = transfers.get(index);
        String route = routeOfTransfer.get(index);
        String query = route.equals(Bank.JPA) ? "?from=" + transfer.from() + "&to=" + transfer.to() : "";
        Http request = Http.post(0, route + query)
                .user("alice")
                .key(transfer.ref())
                .json("{'ref':'%s','from':%d,'to':%d,'amount':%d}"
                        .formatted(transfer.ref(), transfer.from(), transfer.to(), transfer.amount()));
        clients.sendUntilAnswered(index, request);
    }

    private Report check(Map<String, Integer> faults) {
        JdbcTemplate jdbc = deployment.cluster.jdbc();
        Map<String, List<String>> rows = new HashMap<>();
        jdbc.query("SELECT ref, receipt FROM transfer", row -> {
            rows.computeIfAbsent(row.getString(1), unused -> new ArrayList<>(1)).add(row.getString(2));
        });
        Map<String, Integer> audits = new HashMap<>();
        jdbc.queryForList("SELECT ref FROM audit", String.class).forEach(ref -> audits.merge(ref, 1, Integer::sum));
        Set<String> listed = deployment.keysInDoubt(IntStream.range(0, transfers.size())
                .filter(i -> Clients.IN_DOUBT.equals(clients.lastOutcome(i)))
                .mapToObj(i -> transfers.get(i).ref())
                .collect(Collectors.toSet()));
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
            Set<String> told = clients.successes(i);
            boolean doubt = Clients.IN_DOUBT.equals(clients.lastOutcome(i));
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
            if (Clients.DUPLICATE.equals(clients.lastOutcome(i))) {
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
