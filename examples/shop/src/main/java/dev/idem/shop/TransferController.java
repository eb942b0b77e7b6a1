package dev.idem.shop;

import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import jakarta.validation.Valid;
import jakarta.validation.constraints.NotBlank;
import jakarta.validation.constraints.Positive;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

/** The key stops a repeat of one transfer. The lock keeps different transfers from reading the same balance. */
@RestController
class TransferController {

    record Transfer(@NotBlank String to, @Positive long amount) {}

    record Account(String owner, long balance) {}

    private final JdbcClient jdbc;

    TransferController(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @PostMapping("/transfers")
    @DistributedLock(name = "account", key = "{#user, #transfer.to}", waitFor = "5s")
    @Idempotent(from = Idempotent.From.HEADER)
    @Transactional
    @ResponseStatus(HttpStatus.CREATED)
    Account transfer(@RequestHeader(Shop.USER) String user, @Valid @RequestBody Transfer transfer) {
        add(user, -transfer.amount());
        add(transfer.to(), transfer.amount());
        return account(user);
    }

    @GetMapping("/account")
    Account account(@RequestHeader(Shop.USER) String user) {
        return jdbc.sql("SELECT * FROM account WHERE owner = ?")
                .param(user)
                .query(Account.class)
                .optional()
                .orElseThrow(
                        () -> new ResponseStatusException(HttpStatus.NOT_FOUND, "Only alice and bob have accounts"));
    }

    private void add(String owner, long amount) {
        long balance = account(owner).balance() + amount;
        if (balance < 0) {
            throw new ResponseStatusException(HttpStatus.CONFLICT, "The balance is too low");
        }
        jdbc.sql("UPDATE account SET balance = ? WHERE owner = ?")
                .params(balance, owner)
                .update();
    }
}
