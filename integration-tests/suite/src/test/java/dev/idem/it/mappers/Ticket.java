package dev.idem.it.mappers;

import jakarta.persistence.Column;
import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Version;

@Entity
public class Ticket {

    @Id
    public String id;

    @Column(unique = true)
    public String seat;

    @Version
    public Long version;
}
