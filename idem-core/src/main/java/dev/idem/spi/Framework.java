package dev.idem.spi;

import dev.idem.spi.transaction.Transactions;
import java.util.List;

/**
 * What a framework such as Spring Boot adds to an engine, through {@code Idem.within}.
 *
 * @param hasTenants whether the application has tenants, so that a call whose tenant is unknown runs nothing
 */
public record Framework(Transactions transactions, List<Observer> observers, boolean hasTenants) {
    public static final Framework NONE = new Framework(Transactions.NONE, List.of(), false);
}
