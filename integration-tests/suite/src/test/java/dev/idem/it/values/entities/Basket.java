package dev.idem.it.values.entities;

import jakarta.persistence.CascadeType;
import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.OneToMany;
import java.util.ArrayList;
import java.util.List;

@Entity
public class Basket {

    @Id
    String id;

    @OneToMany(mappedBy = "basket", cascade = CascadeType.ALL)
    List<Item> items = new ArrayList<>();

    public List<Item> getItems() {
        return items;
    }
}
