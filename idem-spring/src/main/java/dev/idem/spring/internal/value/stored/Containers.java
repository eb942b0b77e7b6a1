package dev.idem.spring.internal.value.stored;

import static java.util.Objects.requireNonNull;

import com.esotericsoftware.kryo.kryo5.Kryo;
import com.esotericsoftware.kryo.kryo5.KryoException;
import com.esotericsoftware.kryo.kryo5.Serializer;
import com.esotericsoftware.kryo.kryo5.io.Input;
import com.esotericsoftware.kryo.kryo5.io.KryoBufferOverflowException;
import com.esotericsoftware.kryo.kryo5.io.Output;
import dev.idem.spring.internal.type.Types;
import java.lang.reflect.Modifier;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Hashtable;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.SortedMap;
import java.util.SortedSet;
import java.util.Stack;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.Vector;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CopyOnWriteArraySet;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.LinkedCaseInsensitiveMap;

/**
 * Stores the JDK's collections and maps by their elements, so that each comes back as the class that it was. Kryo's own
 * serializers lack the unmodifiable ones, and leave a hash table broken if its elements are part of a cycle.
 */
@SuppressWarnings({"JdkObsolete", "rawtypes", "unchecked"})
public final class Containers {

    /** The orders that a sorted collection can be given again. Their places here are stored. */
    private static final List<@Nullable Comparator<?>> ORDERS =
            Arrays.asList(null, Comparator.naturalOrder(), Comparator.reverseOrder(), String.CASE_INSENSITIVE_ORDER);

    /** These hand out collections of their own where an application expects those of the JDK. */
    private static final List<String> REPLACING_LIBRARIES = List.of(
            "org.hibernate.",
            "org.eclipse.persistence.",
            "org.apache.avro.",
            "com.google.protobuf.",
            "kotlin.collections.");

    private static final List<String> OTHER_LIBRARIES = List.of(
            "com.alibaba.",
            "com.fasterxml.",
            "com.google.",
            "io.vavr.",
            "it.unimi.",
            "kotlin.",
            "org.apache.",
            "org.bson.",
            "org.eclipse.",
            "org.springframework.",
            "scala.",
            "tools.jackson.");

    /** Makes an empty container for an order and a number of parts, and then perhaps turns the filled one into its final form. */
    private record Recipe(
            BiFunction<@Nullable Comparator, Integer, Object> empty,
            @Nullable UnaryOperator<Object> finish) {}

    private static final Map<Class<?>, Recipe> RECIPES = new HashMap<>();

    static {
        Stream.<Supplier<Object>>of(
                        ArrayList::new,
                        LinkedList::new,
                        ArrayDeque::new,
                        Vector::new,
                        Stack::new,
                        CopyOnWriteArrayList::new,
                        ConcurrentLinkedQueue::new,
                        HashSet::new,
                        LinkedHashSet::new,
                        CopyOnWriteArraySet::new,
                        ConcurrentHashMap::new,
                        Hashtable::new,
                        Properties::new,
                        ConcurrentHashMap::newKeySet,
                        LinkedCaseInsensitiveMap::new)
                .forEach(empty -> RECIPES.put(empty.get().getClass(), new Recipe((order, parts) -> empty.get(), null)));
        RECIPES.put(HashMap.class, new Recipe((order, parts) -> new HashMap<>(parts), null));
        RECIPES.put(LinkedHashMap.class, new Recipe((order, parts) -> new LinkedHashMap<>(parts), null));
        RECIPES.put(TreeSet.class, new Recipe((order, parts) -> new TreeSet<>(order), null));
        RECIPES.put(TreeMap.class, new Recipe((order, parts) -> new TreeMap<>(order), null));
        RECIPES.put(
                ConcurrentSkipListMap.class, new Recipe((order, parts) -> new ConcurrentSkipListMap<>(order), null));

        RECIPES.put(
                Collections.unmodifiableSortedSet(new TreeSet<>()).getClass(),
                new Recipe(
                        (order, parts) -> new TreeSet<>(order),
                        set -> Collections.unmodifiableSortedSet((SortedSet) set)));
        RECIPES.put(
                Collections.unmodifiableSortedMap(new TreeMap<>()).getClass(),
                new Recipe(
                        (order, parts) -> new TreeMap<>(order),
                        map -> Collections.unmodifiableSortedMap((SortedMap) map)));

        // Each of these is given a sample, and is the recipe for the class that it makes of it.
        Object one = Thread.State.NEW;
        Object other = Thread.State.RUNNABLE;
        for (List<Object> sample : List.of(List.of(), List.of(one), List.of(one, other, Thread.State.BLOCKED))) {
            addList(sample, List::copyOf);
            addSet(sample, Set::copyOf);
            addMap(sample, Map::copyOf);
        }
        List<Object> none = Stream.of().toList();
        addList(List.of(one), list -> list.isEmpty() ? none : list.stream().toList());
        addList(List.of(one), list -> Arrays.asList(list.toArray()));
        addList(List.of(one), list -> Collections.singletonList(list.get(0)));
        addList(List.of(), list -> Collections.emptyList());
        addList(List.of(), Collections::unmodifiableList);
        addList(List.of(), list -> Collections.unmodifiableList(new LinkedList<>(list)));
        addList(List.of(), Collections::unmodifiableCollection);
        addList(List.of(), Collections::synchronizedList);
        addSet(List.of(one), set -> Collections.singleton(set.iterator().next()));

        addSet(List.of(), set -> Collections.emptySet());
        addSet(List.of(), Collections::unmodifiableSet);
        addSet(List.of(), Collections::synchronizedSet);
        addMap(
                List.of(one),
                map -> Collections.singletonMap(
                        map.keySet().iterator().next(), map.values().iterator().next()));
        addMap(List.of(one), map -> new EnumMap(map));
        addMap(List.of(), map -> Collections.emptyMap());
        addMap(List.of(), Collections::unmodifiableMap);
        addMap(List.of(), Collections::synchronizedMap);
    }

    private Containers() {}

    static Set<Class<?>> types() {
        return RECIPES.keySet();
    }

    static boolean isContainer(Class<?> type) {
        return Collection.class.isAssignableFrom(type) || Map.class.isAssignableFrom(type);
    }

    /** Returns whether the fields of a collection are only the means by which a well-known library holds its elements. */
    public static boolean isFromLibrary(Class<?> type) {
        return Stream.concat(REPLACING_LIBRARIES.stream(), OTHER_LIBRARIES.stream())
                .anyMatch(type.getName()::startsWith);
    }

    /** Returns whether an application knows a collection of this class only as a list, a set or a map, as it does a sublist. */
    static boolean isAnonymous(Class<?> type) {
        boolean unnamed = !Modifier.isPublic(type.getModifiers()) && (Types.isJdk(type) || isFromLibrary(type));
        return isContainer(type)
                && (unnamed
                        || (type.isAnonymousClass() && Types.stateOf(type).isEmpty())
                        || REPLACING_LIBRARIES.stream().anyMatch(type.getName()::startsWith));
    }

    /** Returns whether the recipe of a map's class cannot make it again, as it would not know the class of its keys. */
    static boolean isEmptyEnumMap(Object value) {
        return value instanceof EnumMap<?, ?> map && map.isEmpty();
    }

    /** Returns a plain container with the same elements in the same order. */
    static Object plainCopyOf(Object container) {
        if (container instanceof Map<?, ?> map) {
            return new LinkedHashMap<>(map);
        }
        return container instanceof Set<?> set ? new LinkedHashSet<>(set) : new ArrayList<>((Collection<?>) container);
    }

    static Serializer<Object> serializerOf(Class<?> type) {
        Recipe recipe = requireNonNull(RECIPES.get(type));
        return new Serializer<>() {
            @Override
            public void write(Kryo kryo, Output out, Object container) {
                out.writeByte(orderOf(container));
                writeElements(kryo, out, container);
            }

            @Override
            public Object read(Kryo kryo, Input in, Class<?> unused) {
                Comparator<?> order = ORDERS.get(in.readByte());
                int parts = in.readVarInt(true);
                Object container = recipe.empty.apply(order, parts);
                if (recipe.finish == null) {
                    kryo.reference(container);
                }
                return readElements((ResultKryo) kryo, in, parts, container, recipe.finish);
            }
        };
    }

    /** Returns the number that is stored for the order of a container. */
    static int orderOf(Object container) {
        Comparator<?> order = container instanceof SortedSet<?> set
                ? set.comparator()
                : container instanceof SortedMap<?, ?> map ? map.comparator() : null;
        if (!ORDERS.contains(order)) {
            throw new KryoException(
                    "a " + container.getClass().getName() + " has a comparator, which is code and not data");
        }
        return ORDERS.indexOf(order);
    }

    static void writeElements(Kryo kryo, Output out, Object container) {
        Object[] parts = partsOf(container, out.getMaxCapacity());
        out.writeVarInt(parts.length, true);
        for (Object part : parts) {
            kryo.writeClassAndObject(out, part);
        }
    }

    /** Returns a copy, since another thread may change a concurrent collection between its size and its elements. */
    static Object[] partsOf(Object container, int maxSize) {
        int size = container instanceof Map<?, ?> map ? map.size() : ((Collection<?>) container).size();
        if (size > maxSize) {
            throw new KryoBufferOverflowException("A collection has " + size + " elements");
        }
        if (!(container instanceof Map<?, ?> map)) {
            return ((Collection<?>) container).toArray();
        }
        List<Object> parts = new ArrayList<>(2 * size);
        map.forEach((key, value) -> {
            parts.add(key);
            parts.add(value);
        });
        return parts.toArray();
    }

    /** The count is the number that {@link #writeElements} has written first. */
    static Object readElements(
            ResultKryo kryo, Input in, int count, Object empty, @Nullable UnaryOperator<Object> finish) {
        Object[] parts = new Object[count];
        int referencesBefore = kryo.referencesRead();
        for (int i = 0; i < parts.length; i++) {
            parts[i] = kryo.readClassAndObject(in);
        }
        return filled(empty, finish, parts, kryo.referencesRead() != referencesBefore, kryo::afterRead);
    }

    /** Makes a container of one of the {@link #types()}. The last two parameters are those of {@link #filled}. */
    static Object make(Class<?> type, int order, Object[] parts, boolean mayBeInCycle, Consumer<Runnable> afterRead) {
        Recipe recipe = requireNonNull(RECIPES.get(type));
        return filled(
                recipe.empty.apply(ORDERS.get(order), parts.length), recipe.finish, parts, mayBeInCycle, afterRead);
    }

    /**
     * Puts the parts into an empty container, and returns its final form.
     *
     * @param mayBeInCycle whether a part refers to an object that had been met before
     * @param afterRead runs a step when the whole value has been read
     */
    static Object filled(
            Object empty,
            @Nullable UnaryOperator<Object> finish,
            Object[] parts,
            boolean mayBeInCycle,
            Consumer<Runnable> afterRead) {
        int size = fill(empty, parts);
        Object container = finish == null ? empty : finish.apply(empty);
        if (size != parts.length || mayBeInCycle) {
            // An element may have been hashed while an object that it refers to was still being read.
            afterRead.accept(() -> refillUnlessAllAreFound(container, parts));
        }
        return container;
    }

    static void clear(Object container) {
        (container instanceof Map<?, ?> map ? map.keySet() : (Collection<?>) container).clear();
    }

    private static void refillUnlessAllAreFound(Object container, Object[] parts) {
        if (!(container instanceof Map || container instanceof Set)) {
            return;
        }
        Set<?> keys = container instanceof Map<?, ?> map ? map.keySet() : (Set<?>) container;
        int step = container instanceof Map ? 2 : 1;
        int size = parts.length / step;
        if (keys.size() != size || !IntStream.range(0, size).allMatch(i -> keys.contains(parts[i * step]))) {
            keys.clear();
            if (fill(container, parts) != parts.length) {
                throw new KryoException("elements that were different have become equal");
            }
        }
    }

    /** The parts of a map are its keys and values by turns. Returns how many parts the container then has. */
    private static int fill(Object container, Object[] parts) {
        if (container instanceof Map map) {
            for (int i = 0; i < parts.length; i += 2) {
                map.put(parts[i], parts[i + 1]);
            }
            return 2 * map.size();
        }
        ((Collection) container).addAll(Arrays.asList(parts));
        return ((Collection) container).size();
    }

    private static void addList(List<Object> sample, Function<List<Object>, Object> finish) {
        add(ArrayList::new, sample, filled -> finish.apply((List<Object>) filled));
    }

    private static void addSet(List<Object> sample, Function<Set<Object>, Object> finish) {
        add(LinkedHashSet::new, sample, filled -> finish.apply((Set<Object>) filled));
    }

    private static void addMap(List<Object> sample, Function<Map<Object, Object>, Object> finish) {
        add(LinkedHashMap::new, sample, filled -> finish.apply((Map<Object, Object>) filled));
    }

    private static void add(Supplier<Object> empty, List<Object> sample, UnaryOperator<Object> finish) {
        Object filled = empty.get();
        fill(
                filled,
                sample.stream()
                        .flatMap(each -> filled instanceof Map ? Stream.of(each, each) : Stream.of(each))
                        .toArray());
        RECIPES.put(finish.apply(filled).getClass(), new Recipe((order, parts) -> empty.get(), finish));
    }
}
