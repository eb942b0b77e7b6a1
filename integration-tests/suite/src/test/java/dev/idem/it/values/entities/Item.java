package dev.idem.it.values.entities;

import jakarta.persistence.Entity;
import jakarta.persistence.FetchType;
import jakarta.persistence.Id;
import jakarta.persistence.ManyToOne;

@Entity
public class Item {

    @Id
    String id;

    int quantity;

    @ManyToOne(fetch = FetchType.LAZY)
    Basket basket;

    public Basket getBasket() {
        return basket;
    }
}
