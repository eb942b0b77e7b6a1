package dev.idem.it.campaign;

import dev.idem.servers.Database;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.springframework.context.annotation.Import;
import org.springframework.dao.ConcurrencyFailureException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.retry.annotation.Backoff;
import org.springframework.retry.annotation.Retryable;
import org.springframework.retry.support.RetrySynchronizationManager;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** The campaign's application. Each route moves money once, guarded in its own way. */
@RestController
@Import({Ledger.class, Aspects.class})
class Bank {

    static final int ACCOUNTS = 200;
    static final int LOCKED_ACCOUNTS = 8;

    static final String OWN = "/own";
    static final String JPA = "/jpa";
    static final String ADVISED = "/advised";
    static final String RETRIED = "/retried";
    static final String SERVICE = "/service";
    static final String RECOVERING = "/recovering";
    static final String LOCKED = "/locked";
    static final String UNGUARDED = "/unguarded";

    record Transfer(String ref, int from, int to, int amount) {

        int changeOf(int account) {
            return account == from ? -amount : amount;
        }
    }

    private final JdbcTemplate jdbc;
    private final Ledger ledger;

    Bank(JdbcTemplate jdbc, Ledger ledger) {
        this.jdbc = jdbc;
        this.ledger = ledger;
    }

    /** Only the table that recovery reads has a unique index, so nothing but the guard protects the other routes. */
    static void createTables(String url) {
        Database.execute(
                url,
                "CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT, version BIGINT)",
                "CREATE TABLE audit (ref VARCHAR(32))",
                "CREATE TABLE transfer (ref VARCHAR(32), receipt VARCHAR(36))",
                "CREATE TABLE unique_transfer (ref VARCHAR(32) PRIMARY KEY, receipt VARCHAR(36))",
                IntStream.range(0, ACCOUNTS)
                        .mapToObj(id -> "(" + id + ", 0, 0)")
                        .collect(Collectors.joining(",", "INSERT INTO account VALUES ", "")));
    }

    @PostMapping(OWN)
    @Idempotent
    @Transactional
    public String own(@RequestBody Transfer transfer) {
        return ledger.move(transfer);
    }

    /** The same between the two {@link Aspects}. */
    @PostMapping(ADVISED)
    @Idempotent
    @Transactional
    public String advised(@RequestBody Transfer transfer) {
        return ledger.move(transfer);
    }

    /** Each first try fails when it has moved the money, so a try that is not rolled back doubles its key. */
    @PostMapping(RETRIED)
    @Idempotent
    @Retryable(retryFor = ConcurrencyFailureException.class, backoff = @Backoff(delay = 1))
    @Transactional
    public String retried(@RequestBody Transfer transfer) {
        String receipt = ledger.move(transfer);
        if (RetrySynchronizationManager.getContext().getRetryCount() == 0) {
            throw new ConcurrencyFailureException("The first try fails");
        }
        return receipt;
    }

    @PostMapping(SERVICE)
    @Idempotent(effects = Idempotent.Effects.TRANSACTIONS)
    public String service(@RequestBody Transfer transfer) {
        return ledger.move(transfer);
    }

    @PostMapping(RECOVERING)
    @Idempotent(recover = "find")
    public String recovering(@RequestBody Transfer transfer) {
        return ledger.moveUnderUniqueIndex(transfer);
    }

    Optional<String> find(Transfer transfer) {
        return jdbc
                .queryForList("SELECT receipt FROM unique_transfer WHERE ref = ?", String.class, transfer.ref())
                .stream()
                .findAny();
    }

    /** Reads, then writes, so that money is made or lost if two holders ever overlap. */
    @PostMapping(LOCKED)
    @DistributedLock(key = "{#transfer.from, #transfer.to}", waitFor = "1s")
    @Idempotent
    @Transactional
    public String locked(@RequestBody Transfer transfer) {
        Map<Integer, Long> balances = new TreeMap<>();
        for (int id : List.of(transfer.from(), transfer.to())) {
            balances.put(id, jdbc.queryForObject("SELECT balance FROM account WHERE id = ?", Long.class, id));
        }
        balances.forEach((id, balance) ->
                jdbc.update("UPDATE account SET balance = ? WHERE id = ?", balance + transfer.changeOf(id), id));
        return ledger.record(transfer);
    }

    @PostMapping(UNGUARDED)
    @Transactional
    public String unguarded(@RequestBody Transfer transfer) {
        return ledger.move(transfer);
    }
}
