package dev.idem.it.differential;

import dev.idem.it.differential.app.Entry;
import dev.idem.it.differential.app.LineWriter;
import dev.idem.it.differential.neighbours.Aspects;
import dev.idem.it.differential.neighbours.AsyncService;
import dev.idem.it.differential.neighbours.Basics;
import dev.idem.it.differential.neighbours.Caches;
import dev.idem.it.differential.neighbours.DynamicDataSource;
import dev.idem.it.differential.neighbours.Locks;
import dev.idem.it.differential.neighbours.Resilience4j;
import dev.idem.it.differential.neighbours.Responses;
import dev.idem.it.differential.neighbours.Security;
import dev.idem.it.differential.neighbours.SpringRetry;
import dev.idem.it.differential.neighbours.Transactions;
import dev.idem.it.differential.neighbours.Validation;
import dev.idem.it.rig.Setup;
import java.util.List;

/** The kinds of application. Each needs contexts of its own, since they differ in how they reach the database. */
enum Stack {
    JDBC,
    JPA_OPEN_IN_VIEW,
    JPA,
    DYNAMIC_DATA_SOURCE;

    List<Class<?>> neighbours() {
        if (this == DYNAMIC_DATA_SOURCE) {
            return List.of(Basics.class, DynamicDataSource.class);
        }
        return List.of(
                Basics.class,
                Transactions.class,
                Aspects.class,
                SpringRetry.class,
                Resilience4j.class,
                Locks.class,
                Caches.class,
                Validation.class,
                Security.class,
                AsyncService.class,
                Responses.class);
    }

    List<Class<? extends LineWriter>> writers() {
        return switch (this) {
            case JDBC, DYNAMIC_DATA_SOURCE -> List.of(LineWriter.Jdbc.class, LineWriter.MyBatisPlus.class);
            case JPA, JPA_OPEN_IN_VIEW -> List.of(LineWriter.Jpa.class);
        };
    }

    List<Entry> entries() {
        return this == DYNAMIC_DATA_SOURCE
                ? List.of(
                        Entry.HANDLER,
                        Entry.SERVICE,
                        Entry.SERVICE_IN_DS_TRANSACTION,
                        Entry.SERVICE_IN_DS_TRANSACTION_THAT_ROLLS_BACK)
                : List.of(
                        Entry.HANDLER,
                        Entry.SERVICE,
                        Entry.SERVICE_IN_TEMPLATE,
                        Entry.SERVICE_IN_TEMPLATE_THAT_ROLLS_BACK);
    }

    Setup configure(Setup setup) {
        writers().forEach(setup::add);
        return switch (this) {
            case JDBC -> setup.withMyBatisPlus();
            case DYNAMIC_DATA_SOURCE -> setup.withMyBatisPlus().withDynamicDataSource();
            case JPA, JPA_OPEN_IN_VIEW -> setup.with("jpa").set("spring.jpa.open-in-view", this == JPA_OPEN_IN_VIEW);
        };
    }
}
