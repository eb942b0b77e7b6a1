package dev.idem.spring.internal.value.stored;

import com.esotericsoftware.kryo.kryo5.KryoException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * What a lasting value says of one of its classes. The names are only ever compared with those of classes that the code declares.
 *
 * @param parents the names of the superclasses of an object, outside the JDK
 * @param namesakes the other subtypes of its supertypes that have its simple name, and that it must not be taken for
 * @param fields the names of the fields of an object, in the order in which their values follow
 */
record StoredClass(Kind kind, String name, List<String> parents, List<String> namesakes, List<String> fields) {

    /** Stands among the fields for the elements of an object that extends a collection or a map. */
    static final String ELEMENTS = "[]";

    /** Says what follows the class in the stored bytes. The letters are stored. */
    enum Kind {
        /** What the serializer from {@link Leaves} writes. */
        LEAF('V'),
        /** The name of a constant of an enum, or of another class. */
        CONSTANT('C'),
        /** A count, and the parts of a {@link Holder}. */
        HOLDER('H'),
        /** A count, and the elements. */
        ARRAY('A'),
        /** The number of an order, a count, and the elements. Any collection that is not a set is a list. */
        LIST('L'),
        SET('S'),
        /** As a list, with keys and values by turns. */
        MAP('M'),
        /** The value of each field. */
        OBJECT('O'),
        /** The message, and the value of each field. */
        EXCEPTION('X');

        private final char letter;

        Kind(char letter) {
            this.letter = letter;
        }

        static Kind ofContainer(Class<?> type) {
            return Map.class.isAssignableFrom(type) ? MAP : Set.class.isAssignableFrom(type) ? SET : LIST;
        }

        boolean isContainer() {
            return this == LIST || this == SET || this == MAP;
        }
    }

    static StoredClass parse(String text) {
        Kind kind = Stream.of(Kind.values())
                .filter(each -> each.letter == text.charAt(0))
                .findAny()
                .orElseThrow(() -> new KryoException("it was stored by a later release of Idem"));
        List<String> parts = List.of(text.substring(1).split("/", -1));
        List<String> groups = List.of(parts.get(0).split(";;", -1));
        List<String> classes = List.of(groups.get(0).split(";", -1));
        return new StoredClass(kind, classes.get(0), afterFirst(classes), afterFirst(groups), afterFirst(parts));
    }

    private static List<String> afterFirst(List<String> names) {
        return names.subList(1, names.size());
    }

    /** The JVM allows neither separator in a name. */
    String text() {
        StringBuilder text = new StringBuilder().append(kind.letter).append(name);
        parents.forEach(parent -> text.append(';').append(parent));
        namesakes.forEach(namesake -> text.append(";;").append(namesake));
        fields.forEach(field -> text.append('/').append(field));
        return text.toString();
    }

    static String withoutPackage(String name) {
        return name.substring(name.lastIndexOf('.') + 1);
    }

    static String simpleName(String name) {
        return name.substring(Math.max(name.lastIndexOf('.'), name.lastIndexOf('$')) + 1);
    }
}
