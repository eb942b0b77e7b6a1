package dev.idem.spring.internal.value;

import static java.util.Objects.requireNonNull;

import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spi.content.UnloadedParts;
import dev.idem.spring.internal.type.LazyLoading;
import dev.idem.store.Digest;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Remembers the lazy associations that guarded calls have loaded in their arguments. A repeat does not run, and so loads
 * nothing. If loading changed an object's digest, the next call with that object would differ from its own repeat. So such an
 * association counts as not loaded, for as long as it stays as the call has left it.
 */
final class LoadedByCalls {
    private static final Logger LOG = System.getLogger(LoadedByCalls.class.getName());

    /** The associations that one call has loaded in one argument, and the digest of their state after that call. */
    private record Loading(List<Association> associations, Digest state) {}

    /**
     * One association of a loading.
     *
     * @param added what had been added to a collection before it was loaded, which Hibernate then forgets
     */
    private record Loaded(Loading loading, List<WeakReference<@Nullable Object>> added) {}

    /** Goes by identity, since a proxy or a collection equals whatever has the same content. */
    private static final class Association extends WeakReference<Object> {
        private final int hash;

        Association(Object lazy, @Nullable ReferenceQueue<Object> collected) {
            super(lazy, collected);
            this.hash = System.identityHashCode(lazy);
        }

        @Override
        public boolean equals(@Nullable Object other) {
            Object lazy = get();
            return this == other || (lazy != null && other instanceof Association that && that.refersTo(lazy));
        }

        @Override
        public int hashCode() {
            return hash;
        }
    }

    private final Singletons singletons;
    private final Map<Association, Loaded> loadings = new ConcurrentHashMap<>();
    private final ReferenceQueue<Object> collected = new ReferenceQueue<>();

    LoadedByCalls(Singletons singletons) {
        this.singletons = singletons;
    }

    /** The edges of one argument of one call. */
    final class Argument implements StateWriter.Edges, UnloadedParts {
        /** Each association that counts as not loaded, with what is compared of it. */
        private @Nullable Map<Object, List<@Nullable Object>> unloaded;

        private @Nullable IdentityHashMap<Loading, Boolean> unchanged;

        @Override
        public @Nullable String nameOf(Object value) {
            return singletons.nameOf(value);
        }

        @Override
        public @Nullable Object behind(Object lazy) {
            Object loaded = LazyLoading.loaded(lazy);
            return loaded != null && !isAsACallLeftIt(lazy) ? loaded : null;
        }

        @Override
        public List<@Nullable Object> identityOf(Object lazy) {
            Loaded earlier = LazyLoading.ownerOf(lazy) == null ? null : loadings.get(new Association(lazy, null));
            List<@Nullable Object> identity = earlier == null
                    ? LazyLoading.identityOf(lazy)
                    : earlier.added.stream()
                            .<@Nullable Object>map(Reference::get)
                            .toList();
            unloaded = unloaded != null ? unloaded : new IdentityHashMap<>();
            unloaded.put(lazy, identity);
            return identity;
        }

        UnloadedParts unloadedParts() {
            return unloaded == null ? UnloadedParts.NONE : this;
        }

        @Override
        public void callHasEnded() {
            for (Reference<?> gone = collected.poll(); gone != null; gone = collected.poll()) {
                loadings.remove(gone);
            }
            Map<Association, List<WeakReference<@Nullable Object>>> loaded = new HashMap<>();
            requireNonNull(unloaded).forEach((lazy, identity) -> {
                if (LazyLoading.loaded(lazy) != null) {
                    loaded.put(
                            new Association(lazy, collected),
                            identity.stream()
                                    .map(WeakReference<@Nullable Object>::new)
                                    .toList());
                }
            });
            List<Association> associations = List.copyOf(loaded.keySet());
            Digest state = loaded.isEmpty() ? null : stateOf(associations);
            if (state != null) {
                Loading loading = new Loading(associations, state);
                loaded.forEach((association, added) -> loadings.put(association, new Loaded(loading, added)));
            }
        }

        private boolean isAsACallLeftIt(Object lazy) {
            Loaded earlier = loadings.get(new Association(lazy, null));
            if (earlier == null) {
                return false;
            }
            unchanged = unchanged != null ? unchanged : new IdentityHashMap<>();
            return unchanged.computeIfAbsent(earlier.loading, each -> each.state.equals(stateOf(each.associations)));
        }
    }

    /** Returns null if the state cannot be digested. The owners of collections are left out, since they were loaded before. */
    private @Nullable Digest stateOf(List<Association> associations) {
        List<@Nullable Object> lazies = new ArrayList<>();
        Set<@Nullable Object> owners = Collections.newSetFromMap(new IdentityHashMap<>());
        for (Association association : associations) {
            Object lazy = association.get();
            lazies.add(lazy);
            owners.add(LazyLoading.ownerOf(lazy));
        }
        Digester state = new Digester();
        try {
            StateDigest.add(state, lazies, Shape.Declared.ANY, IgnoredFields.NONE, new StateWriter.Edges() {
                @Override
                public @Nullable String nameOf(Object value) {
                    return owners.contains(value) ? "owner" : singletons.nameOf(value);
                }

                @Override
                public @Nullable Object behind(Object lazy) {
                    return LazyLoading.loaded(lazy);
                }
            });
            return state.finish();
        } catch (IOException | RuntimeException e) {
            LOG.log(Level.DEBUG, "What a call has loaded cannot be digested, so it counts as loaded from now on", e);
            return null;
        }
    }
}
