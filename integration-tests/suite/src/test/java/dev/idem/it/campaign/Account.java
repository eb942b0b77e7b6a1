package dev.idem.it.campaign;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Version;

@Entity
public class Account {

    @Id
    int id;

    long balance;

    @Version
    long version;
}
