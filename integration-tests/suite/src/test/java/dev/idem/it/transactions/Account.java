package dev.idem.it.transactions;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Version;
import java.util.UUID;

@Entity
public class Account {

    @Id
    String id = UUID.randomUUID().toString();

    int balance;

    @Version
    Long version;

    /** Form binding needs a setter. */
    public void setBalance(int balance) {
        this.balance = balance;
    }
}
