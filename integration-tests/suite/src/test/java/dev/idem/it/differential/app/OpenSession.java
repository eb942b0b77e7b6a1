package dev.idem.it.differential.app;

import jakarta.persistence.EntityManager;
import java.util.Optional;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * Under open-in-view, each request loads and changes one entity, the visit, before its handler runs. A flush then shows
 * in the rows, and a cleared session shows as a detached visit.
 */
public final class OpenSession {

    public static final String VISIT = "visit";
    public static final String VISIT_DETACHED = "visit detached";

    private static volatile Line visit;

    private OpenSession() {}

    static void changeVisit() {
        visit = bound().map(session -> session.find(Line.class, VISIT)).orElse(null);
        if (visit != null) {
            visit.orderId = Call.plan().order().id();
            visit.kind = Call.plan().first() ? "first" : "repeat";
        }
    }

    static Optional<String> describe() {
        return bound().map(session -> {
            if (visit == null) {
                return "session open";
            }
            return session.contains(visit) ? "visit managed" : VISIT_DETACHED;
        });
    }

    private static Optional<EntityManager> bound() {
        return TransactionSynchronizationManager.getResourceMap().values().stream()
                .filter(EntityManagerHolder.class::isInstance)
                .map(holder -> ((EntityManagerHolder) holder).getEntityManager())
                .findFirst();
    }
}
