package dev.idem.jdbc.internal.place;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Method;
import java.sql.SQLException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.DelegatingDataSource;
import org.springframework.jdbc.datasource.UserCredentialsDataSourceAdapter;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.transaction.support.TransactionSynchronizationUtils;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * Looks into one layer of a {@link DataSource}, which is a router, a wrapper or a pool. Druid and dynamic-datasource may be
 * absent, so they are called by name. Two routers' methods are protected, and a router has no other way to tell its choice.
 */
final class Layers {

    /**
     * One target of a router.
     *
     * @param key what the thread has told the router
     * @param target looks the target up anew, since an application may replace or remove it
     * @param certain false if the router takes turns among this target and others
     */
    record Branch(String name, @Nullable Object key, Supplier<@Nullable DataSource> target, boolean certain) {}

    static final String HIKARI = "com.zaxxer.hikari.HikariDataSource";
    static final String DRUID = "com.alibaba.druid.pool.DruidDataSource";

    private static final String DYNAMIC = "com.baomidou.dynamic.datasource.";
    private static final String DYNAMIC_ROUTER = DYNAMIC + "DynamicRoutingDataSource";

    /** The pools, drivers and proxies of these makers give every thread the same schema. */
    private static final List<String> KNOWN_MAKERS = List.of(
            "org.springframework.jdbc.",
            "com.zaxxer.",
            "com.alibaba.druid.",
            "com.baomidou.",
            "com.mchange.",
            "org.apache.",
            "org.h2.",
            "org.postgresql.",
            "com.mysql.",
            "org.mariadb.");

    private static final ClassValue<Boolean> HAS_OWN_CODE = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
            return Stream.of("getConnection", "getTargetDataSource")
                    .map(name -> ClassUtils.getMethodIfAvailable(type, name, new Class<?>[0]))
                    .filter(Objects::nonNull)
                    .map(method -> method.getDeclaringClass().getName())
                    .anyMatch(name -> KNOWN_MAKERS.stream().noneMatch(name::startsWith));
        }
    };

    private Layers() {}

    static boolean isRouter(DataSource layer) {
        return layer instanceof AbstractRoutingDataSource || is(layer, DYNAMIC_ROUTER);
    }

    /** True if the layer may choose a schema for each thread, so that only one of its connections can tell which. */
    static boolean maySwitch(DataSource layer) {
        return layer instanceof UserCredentialsDataSourceAdapter
                || (HAS_OWN_CODE.get(layer.getClass()) && same(layer, behindScope(layer)));
    }

    /** Returns the next layer of one that is no router, or null if there is none or Idem cannot do without this one. */
    static @Nullable DataSource inside(DataSource layer) {
        DataSource scoped = behindScope(layer);
        if (!same(scoped, layer)) {
            return scoped;
        }
        if (layer instanceof DelegatingDataSource wrapper) {
            return wrapper instanceof UserCredentialsDataSourceAdapter ? null : wrapper.getTargetDataSource();
        }
        if (is(layer, DYNAMIC + "ds.ItemDataSource")) {
            return (DataSource) call(layer, "getRealDataSource");
        }
        return maySwitch(layer) ? unwrap(layer) : null;
    }

    /** Returns the target that the router would choose for this thread. */
    static Branch currentBranch(DataSource layer) {
        if (!(layer instanceof AbstractRoutingDataSource router)) {
            return currentOfDynamic(layer);
        }
        Object key = call(router, "determineCurrentLookupKey");
        DataSource target = (DataSource) call(router, "determineTargetDataSource");
        if (key != null && same(targetsOf(router).get(key), target)) {
            return branchOf(router, key);
        }
        return same(router.getResolvedDefaultDataSource(), target)
                ? defaultBranch(router, key)
                : new Branch(
                        key + "@" + System.identityHashCode(target), key, () -> isClosed(target) ? null : target, true);
    }

    static List<Branch> branches(DataSource layer) {
        if (layer instanceof AbstractRoutingDataSource router) {
            return Stream.concat(
                            targetsOf(router).keySet().stream().map(key -> branchOf(router, key)),
                            Stream.ofNullable(router.getResolvedDefaultDataSource())
                                    .map(unused -> defaultBranch(router, null)))
                    .toList();
        }
        return mapOf(layer, "getDataSources").keySet().stream()
                .map(name -> dynamicBranch(layer, name, name, true))
                .toList();
    }

    static boolean is(Object layer, String className) {
        return Stream.<Class<?>>iterate(layer.getClass(), Objects::nonNull, Class::getSuperclass)
                .anyMatch(type -> type.getName().equals(className));
    }

    /** Compares by identity, since some data sources are equal when their settings are. */
    @SuppressWarnings("ReferenceEquality")
    static boolean same(@Nullable DataSource one, @Nullable DataSource other) {
        return one == other;
    }

    static @Nullable Object call(Object target, String name) {
        Method method = requireNonNull(ReflectionUtils.findMethod(target.getClass(), name));
        ReflectionUtils.makeAccessible(method);
        return ReflectionUtils.invokeMethod(method, target);
    }

    /** A router that keeps its own targets shows that it has removed one only by closing it. */
    private static boolean isClosed(@Nullable DataSource pool) {
        return pool != null
                && ClassUtils.hasMethod(pool.getClass(), "isClosed")
                && Boolean.TRUE.equals(call(pool, "isClosed"));
    }

    private static DataSource behindScope(DataSource layer) {
        return (DataSource) TransactionSynchronizationUtils.unwrapResourceIfNecessary(layer);
    }

    private static @Nullable DataSource unwrap(DataSource wrapper) {
        ClassLoader loader = Layers.class.getClassLoader();
        for (String name : List.of(DYNAMIC_ROUTER, AbstractRoutingDataSource.class.getName(), HIKARI, DRUID)) {
            try {
                Class<?> type = ClassUtils.forName(name, loader);
                if (wrapper.isWrapperFor(type) && wrapper.unwrap(type) instanceof DataSource inner) {
                    return same(inner, wrapper) ? null : inner;
                }
            } catch (ClassNotFoundException | SQLException | RuntimeException notThatKind) {
                // A router that has no target for this thread fails when it is asked for another kind than its own.
            }
        }
        return null;
    }

    private static Branch branchOf(AbstractRoutingDataSource router, Object key) {
        return new Branch(String.valueOf(key), key, () -> targetsOf(router).get(key), true);
    }

    private static Branch defaultBranch(AbstractRoutingDataSource router, @Nullable Object key) {
        return new Branch("(default)", key, router::getResolvedDefaultDataSource, true);
    }

    private static Map<Object, DataSource> targetsOf(AbstractRoutingDataSource router) {
        try {
            return router.getResolvedDataSources();
        } catch (IllegalStateException keepsItsOwnTargets) {
            return Map.of();
        }
    }

    /** A group takes turns among its members, and a key needs one place, so the first by name stands for the group. */
    private static Branch currentOfDynamic(DataSource router) {
        Class<?> holder = ClassUtils.resolveClassName(
                DYNAMIC + "toolkit.DynamicDataSourceContextHolder",
                router.getClass().getClassLoader());
        String key = (String) ReflectionUtils.invokeMethod(ClassUtils.getMethod(holder, "peek"), null);
        Map<String, ?> groups = mapOf(router, "getGroupDataSources");
        Map<String, ?> targets = mapOf(router, "getDataSources");
        boolean known = key != null && (groups.containsKey(key) || targets.containsKey(key));
        String name = requireNonNull(known ? key : (String) call(router, "getPrimary"));
        Object group = known || !targets.containsKey(name) ? groups.get(name) : null;
        Set<String> members =
                group == null ? Set.of(name) : mapOf(group, "getDataSourceMap").keySet();
        return dynamicBranch(router, Collections.min(members), key, members.size() == 1);
    }

    private static Branch dynamicBranch(DataSource router, String name, @Nullable String key, boolean certain) {
        return new Branch(
                name, key, () -> (DataSource) mapOf(router, "getDataSources").get(name), certain);
    }

    @SuppressWarnings("unchecked")
    private static Map<String, ?> mapOf(Object target, String getter) {
        return (Map<String, ?>) requireNonNull(call(target, getter));
    }
}
