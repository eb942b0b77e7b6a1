package dev.idem.spring.internal.type;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.hibernate.Hibernate;
import org.hibernate.collection.spi.PersistentCollection;
import org.hibernate.proxy.HibernateProxy;
import org.hibernate.proxy.LazyInitializer;
import org.jspecify.annotations.Nullable;

/** Looks at Hibernate's proxies and collections without loading them. Hibernate's types are loaded only if there is one. */
public final class LazyLoading {

    private LazyLoading() {}

    public static boolean appliesTo(Class<?> type) {
        return Types.is(type, "org.hibernate.proxy.HibernateProxy")
                || Types.is(type, "org.hibernate.collection.spi.PersistentCollection");
    }

    /** Returns the entity behind a proxy, or a collection itself, or null if it is not loaded. */
    public static @Nullable Object loaded(Object lazy) {
        return Hibernate.isInitialized(lazy) ? Hibernate.unproxy(lazy) : null;
    }

    /** Returns the entity that holds a collection, or null for anything else. */
    public static @Nullable Object ownerOf(@Nullable Object lazy) {
        return lazy instanceof PersistentCollection<?> collection ? collection.getOwner() : null;
    }

    /**
     * Returns what is known of an association without loading it: which entity a proxy stands for, or what has been added to a
     * collection. The rest of a collection is known by its owner.
     */
    public static List<@Nullable Object> identityOf(Object lazy) {
        if (lazy instanceof HibernateProxy proxy) {
            LazyInitializer entity = proxy.getHibernateLazyInitializer();
            return Arrays.asList(entity.getEntityName(), entity.getInternalIdentifier());
        }
        List<@Nullable Object> added = new ArrayList<>();
        ((PersistentCollection<?>) lazy).queuedAdditionIterator().forEachRemaining(added::add);
        return added;
    }
}
