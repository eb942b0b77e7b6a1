package dev.idem.spring.internal.value;

import com.fasterxml.jackson.annotation.JsonIgnore;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Date;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Makes object graphs from a seed, so that another JVM can make the same ones. The graph of a seed can also be built in
 * another order and of other collections, or with one of its plain values changed.
 */
@SuppressWarnings({"JavaUtilDate", "UnusedVariable"})
final class Graphs {

    enum Colour {
        RED,
        GREEN {
            @Override
            public String toString() {
                return "RED";
            }
        }
    }

    sealed interface Payment {}

    record Card(String number, Colour colour) implements Payment {}

    record Voucher(String number, Colour colour) implements Payment {}

    static class Base {
        @JsonIgnore
        private Object hidden;
    }

    static final class Node extends Base {
        private Node parent;
        private long number;
        private Payment payment;
        private List<Node> children;
        private Set<Payment> payments;
        private Map<String, Object> loose;
        private Object[] array;
    }

    private final Random shape;
    private final Random order;
    private final int changed;
    private int leaves;

    private Graphs(long seed, long variant, int changed) {
        this.shape = new Random(seed);
        this.order = new Random(variant);
        this.changed = changed;
    }

    static Node graph(long seed, long variant) {
        return new Graphs(seed, variant, -1).node(null, 3);
    }

    /** Returns one graph for each plain value of the seed's graph, in which that value is another. */
    static List<Node> eachChange(long seed) {
        Graphs counter = new Graphs(seed, 0, -1);
        counter.node(null, 3);
        return IntStream.range(0, counter.leaves)
                .mapToObj(leaf -> new Graphs(seed, 0, leaf).node(null, 3))
                .toList();
    }

    /** Returns objects that each refer to the next and to some others. The change is added to the number of one. */
    static Node web(long seed, long variant, int change) {
        Random shape = new Random(seed);
        Random order = new Random(variant);
        List<Node> nodes =
                Stream.generate(Node::new).limit(2 + shape.nextInt(10)).toList();
        for (int i = 0; i < nodes.size(); i++) {
            List<Node> links = new ArrayList<>(List.of(nodes.get((i + 1) % nodes.size())));
            shape.ints(shape.nextInt(3), 0, nodes.size()).forEach(index -> links.add(nodes.get(index)));
            Collections.shuffle(links, order);
            nodes.get(i).number = shape.nextInt(2);
            nodes.get(i).loose = Map.of("links", new LinkedHashSet<>(links));
        }
        nodes.get(shape.nextInt(nodes.size())).number += change;
        return nodes.get(0);
    }

    static Object key(long seed, long variant) {
        Graphs graphs = new Graphs(seed, variant, -1);
        return List.of(graphs.leaf(), graphs.payments(), Optional.of(graphs.payment()));
    }

    /** Prints the key and the digest of each of the first seeds. */
    public static void main(String[] arguments) {
        System.out.print(describe(Integer.parseInt(arguments[0]), 99));
    }

    static String describe(int seeds, long variant) {
        return IntStream.range(0, seeds)
                .mapToObj(seed ->
                        Values.digest(KeyText.of(key(seed, variant))) + " " + Values.digest(graph(seed, variant)))
                .collect(Collectors.joining(";"));
    }

    private Node node(Node parent, int depth) {
        Node node = new Node();
        node.parent = shape.nextBoolean() ? parent : null;
        node.number = next();
        ((Base) node).hidden = leaf();
        node.payment = payment();
        node.payments = payments();
        node.array = Stream.generate(this::leaf).limit(shape.nextInt(3)).toArray();
        List<Map.Entry<String, Object>> entries = Stream.generate(() -> Map.entry("k" + next(), leaf()))
                .limit(shape.nextInt(4))
                .collect(Collectors.toList());
        Collections.shuffle(entries, order);
        node.loose = order.nextBoolean() ? new LinkedHashMap<>() : new TreeMap<>();
        entries.forEach(entry -> node.loose.put(entry.getKey(), entry.getValue()));
        List<Node> children = Stream.generate(() -> node(node, depth - 1))
                .limit(depth == 0 ? 0 : shape.nextInt(3))
                .toList();
        node.children = order.nextBoolean() ? new ArrayList<>(children) : children;
        return node;
    }

    private Set<Payment> payments() {
        List<Payment> payments =
                Stream.generate(this::payment).limit(1 + shape.nextInt(4)).collect(Collectors.toList());
        Collections.shuffle(payments, order);
        // The order of both depends on the identity of an enum constant, or on a number that each JVM picks.
        return order.nextBoolean() ? new HashSet<>(payments) : Set.copyOf(payments);
    }

    private Payment payment() {
        Colour colour = Colour.values()[(int) (next() % 2)];
        String number = "n" + next();
        return next() % 2 == 0 ? new Card(number, colour) : new Voucher(number, colour);
    }

    private Object leaf() {
        long n = next();
        return switch (shape.nextInt(14)) {
            case 0 -> n;
            case 1 -> (int) n;
            case 2 -> BigDecimal.valueOf(n, 25).add(BigDecimal.TEN);
            case 3 -> n / 8.0;
            case 4 -> "\u00e9,\ud800" + n;
            case 5 -> "x".repeat(2000) + n;
            case 6 -> new Date(n);
            case 7 -> Timestamp.from(Instant.ofEpochSecond(5, n));
            case 8 -> Instant.ofEpochSecond(5).atOffset(ZoneOffset.ofTotalSeconds((int) (n % 64_000)));
            case 9 -> new UUID(1, n);
            case 10 -> ByteBuffer.allocate(Long.BYTES).putLong(n).array();
            case 11 -> ByteBuffer.allocate(Long.BYTES).putLong(n).flip();
            case 12 -> List.of(n, "a");
            default -> LocalDate.ofEpochDay(n);
        };
    }

    /** Returns a number that no other leaf has. That of the changed leaf is one more. */
    private long next() {
        int leaf = leaves++;
        return 1000L * leaf + shape.nextInt(900) + (leaf == changed ? 1 : 0);
    }
}
