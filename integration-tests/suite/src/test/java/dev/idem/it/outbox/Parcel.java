package dev.idem.it.outbox;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;

@Entity
public class Parcel {

    @Id
    public String id;

    static Parcel of(String id) {
        Parcel parcel = new Parcel();
        parcel.id = id;
        return parcel;
    }
}
