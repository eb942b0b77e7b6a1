package dev.idem.spring.internal.value;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spring.internal.value.Shape.Declared;
import dev.idem.store.Digest;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Digests an argument whose objects refer to each other in any way, such as entities in a many-to-many association.
 *
 * <p>Design note. This is colour refinement. Each object starts with the digest of its own plain values, and in each round
 * takes in the digests of those that it refers to. Once a round tells no more objects apart, the set of digests describes the
 * whole graph, and does not depend on the order in which anything was visited.
 */
final class StateGraph extends StateWriter {

    /** Objects that have ids are told apart in fewer rounds than this. */
    private static final int USUAL_ROUNDS = 8;

    /** A chain of equal objects takes a round for each, so the colours that further rounds may compute are limited. */
    private static final int MAX_FURTHER_COLOURS = 250_000;

    /** An object as it is reached. The same one may have other content where more of it is ignored. */
    private record Reached(Object value, Shape shape, Declared declared, IgnoredFields ignored) {
        @Override
        @SuppressWarnings("ReferenceEquality")
        public boolean equals(@Nullable Object other) {
            return other instanceof Reached that
                    && value == that.value
                    && ignored == that.ignored
                    && declared.ofElements().equals(that.declared.ofElements());
        }

        @Override
        public int hashCode() {
            return System.identityHashCode(value);
        }
    }

    /** An object, the items of a set or a map, or one of those items. */
    private static final class Node {
        final List<Node> children = new ArrayList<>(0);
        final boolean ordered;
        Digest colour = Digest.NONE;

        Node(boolean ordered) {
            this.ordered = ordered;
        }

        Digest nextColour() {
            Digester next = new Digester().bytes(colour.bytes());
            Stream<Digest> colours = children.stream().map(child -> child.colour);
            (ordered ? colours : colours.sorted()).forEach(each -> next.bytes(each.bytes()));
            return next.finish();
        }
    }

    private final List<Node> nodes = new ArrayList<>();
    private final Map<Reached, Node> objects = new HashMap<>();
    private final List<Reached> inOrderFound = new ArrayList<>();
    private Node current = newNode(true);

    StateGraph(Edges edges) {
        super(edges);
    }

    void addTo(Digester content, Object argument, Declared declared, IgnoredFields ignored) throws IOException {
        Node root = current;
        write(argument, declared, ignored);
        root.colour = colourOfWritten(0);
        for (int i = 0; i < inOrderFound.size(); i++) {
            Reached object = inOrderFound.get(i);
            Node node = requireNonNull(objects.get(object));
            current = node;
            writeContent(object.value, object.shape, object.declared, object.ignored);
            node.colour = colourOfWritten(0);
        }
        List<Digest> colours = refine().stream().sorted().toList();
        out.writeByte('G');
        out.writeBytes(root.colour.bytes());
        colours.forEach(colour -> out.writeBytes(colour.bytes()));
        content.state(out.getBuffer(), out.position());
    }

    @Override
    void writeObject(Object value, Shape shape, Declared declared, IgnoredFields ignored) {
        writeClass(shape, declared);
        out.writeByte('*');
        current.children.add(objects.computeIfAbsent(new Reached(value, shape, declared, ignored), first -> {
            inOrderFound.add(first);
            return newNode(true);
        }));
    }

    @Override
    <T> void writeUnordered(Collection<T> items, ItemWriter<T> writer) throws IOException {
        Node owner = current;
        Node group = newNode(false);
        owner.children.add(group);
        int start = out.position();
        for (T item : items) {
            current = new Node(true);
            writer.write(item);
            if (out.position() > start) {
                current.colour = colourOfWritten(start);
                nodes.add(current);
                group.children.add(current);
            }
        }
        current = owner;
    }

    /** Returns the colours of the first round that has no more of them than the one before. */
    private Set<Digest> refine() {
        int before = 0;
        for (long round = 1; (round - USUAL_ROUNDS) * nodes.size() <= MAX_FURTHER_COLOURS; round++) {
            List<Digest> next = nodes.stream().map(Node::nextColour).toList();
            for (int i = 0; i < nodes.size(); i++) {
                nodes.get(i).colour = next.get(i);
            }
            Set<Digest> colours = new HashSet<>(next);
            if (colours.size() == before) {
                return colours;
            }
            before = colours.size();
        }
        throw new IdemException.TooLarge("An argument has too many objects in cycles that no plain value tells apart");
    }

    private Node newNode(boolean ordered) {
        Node node = new Node(ordered);
        nodes.add(node);
        return node;
    }

    private Digest colourOfWritten(int start) {
        return new Digester().bytes(takeBack(start)).finish();
    }
}
