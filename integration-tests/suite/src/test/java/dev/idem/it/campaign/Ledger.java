package dev.idem.it.campaign;

import java.util.List;
import java.util.TreeSet;
import java.util.UUID;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/** The bank's service. Each method returns a new receipt. */
class Ledger {

    private final JdbcTemplate jdbc;

    Ledger(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Transactional
    public String move(Bank.Transfer transfer) {
        for (int id : new TreeSet<>(List.of(transfer.from(), transfer.to()))) {
            jdbc.update(
                    "UPDATE account SET balance = balance + ?, version = version + 1 WHERE id = ?",
                    transfer.changeOf(id),
                    id);
        }
        return record(transfer);
    }

    @Transactional
    public String moveUnderUniqueIndex(Bank.Transfer transfer) {
        String receipt = move(transfer);
        jdbc.update("INSERT INTO unique_transfer VALUES (?, ?)", transfer.ref(), receipt);
        return receipt;
    }

    /** Writes the transfer's row, and leaves the balances to the caller. */
    public String record(Bank.Transfer transfer) {
        String receipt = UUID.randomUUID().toString();
        jdbc.update("INSERT INTO transfer VALUES (?, ?)", transfer.ref(), receipt);
        return receipt;
    }
}
