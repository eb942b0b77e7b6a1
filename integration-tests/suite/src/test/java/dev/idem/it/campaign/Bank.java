package dev.idem.it.campaign;

import dev.idem.servers.Database;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** The campaign's application. Each route moves money once, guarded in its own way. */
@RestController
class Bank {

    static final int ACCOUNTS = 200;
    static final int LOCKED_ACCOUNTS = 8;

    record Transfer(String ref, int from, int to, int amount) {}

    private final JdbcTemplate jdbc;
    private final TransactionTemplate transactions;

    Bank(JdbcTemplate jdbc, TransactionTemplate transactions) {
        this.jdbc = jdbc;
        this.transactions = transactions;
    }

    /** Only the table that recovery reads has a unique index, so nothing but the guard protects the other routes. */
    static void createTables(String url) {
        Database.execute(
                url,
                "CREATE TABLE effect (scene VARCHAR(64), id VARCHAR(64))",
                "CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT)",
                "CREATE TABLE transfer (ref VARCHAR(32), receipt VARCHAR(36))",
                "CREATE TABLE unique_transfer (ref VARCHAR(32) PRIMARY KEY, receipt VARCHAR(36))",
                IntStream.range(0, ACCOUNTS)
                        .mapToObj(id -> "(" + id + ", 0)")
                        .collect(Collectors.joining(",", "INSERT INTO account VALUES ", "")));
    }

    @PostMapping("/own")
    @Idempotent
    @Transactional
    public String own(@RequestBody Transfer transfer) {
        return move(transfer);
    }

    @PostMapping("/service")
    @Idempotent
    public String service(@RequestBody Transfer transfer) {
        return transactions.execute(status -> move(transfer));
    }

    @PostMapping("/recovering")
    @Idempotent(recover = "find")
    public String recovering(@RequestBody Transfer transfer) {
        return transactions.execute(status -> {
            String receipt = move(transfer);
            jdbc.update("INSERT INTO unique_transfer VALUES (?, ?)", transfer.ref(), receipt);
            return receipt;
        });
    }

    Optional<String> find(Transfer transfer) {
        return jdbc
                .queryForList("SELECT receipt FROM unique_transfer WHERE ref = ?", String.class, transfer.ref())
                .stream()
                .findAny();
    }

    /** Reads, then writes, so that money is made or lost if two holders ever overlap. */
    @PostMapping("/locked")
    @DistributedLock(key = "{#transfer.from, #transfer.to}", waitFor = "1s")
    @Idempotent
    @Transactional
    public String locked(@RequestBody Transfer transfer) {
        Map<Integer, Long> balances = new TreeMap<>();
        for (int id : List.of(transfer.from(), transfer.to())) {
            balances.put(id, jdbc.queryForObject("SELECT balance FROM account WHERE id = ?", Long.class, id));
        }
        balances.forEach((id, balance) ->
                jdbc.update("UPDATE account SET balance = ? WHERE id = ?", balance + change(transfer, id), id));
        return record(transfer);
    }

    @PostMapping("/unguarded")
    @Transactional
    public String unguarded(@RequestBody Transfer transfer) {
        return move(transfer);
    }

    static int change(Transfer transfer, int account) {
        return account == transfer.from() ? -transfer.amount() : transfer.amount();
    }

    private String move(Transfer transfer) {
        for (int id : new TreeSet<>(List.of(transfer.from(), transfer.to()))) {
            jdbc.update("UPDATE account SET balance = balance + ? WHERE id = ?", change(transfer, id), id);
        }
        return record(transfer);
    }

    private String record(Transfer transfer) {
        String receipt = UUID.randomUUID().toString();
        jdbc.update("INSERT INTO transfer VALUES (?, ?)", transfer.ref(), receipt);
        return receipt;
    }
}
