package dev.idem.it.campaign;

import dev.idem.spring.Idempotent;
import jakarta.persistence.EntityManager;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.ModelAttribute;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/**
 * The route that relies on open-in-view. Its accounts are loaded before the guard, and only the commit's flush writes them,
 * so the balances go wrong if a repeat that waited has lost its session.
 */
@RestController
@AutoConfigurationPackage
class JpaBank {

    private final EntityManager entities;
    private final Ledger ledger;

    JpaBank(EntityManager entities, Ledger ledger) {
        this.entities = entities;
        this.ledger = ledger;
    }

    @ModelAttribute("accounts")
    public List<Account> load(@RequestParam int from, @RequestParam int to) {
        return Stream.of(from, to)
                .sorted()
                .map(id -> entities.find(Account.class, id))
                .toList();
    }

    @PostMapping(Bank.JPA)
    @Idempotent
    @Transactional
    public String move(
            @RequestBody Bank.Transfer transfer,
            @ModelAttribute(name = "accounts", binding = false) List<Account> accounts) {
        accounts.forEach(account -> account.balance += transfer.changeOf(account.id));
        return ledger.record(transfer);
    }
}
