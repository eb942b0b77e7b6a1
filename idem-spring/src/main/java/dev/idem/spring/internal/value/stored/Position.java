package dev.idem.spring.internal.value.stored;

import com.esotericsoftware.kryo.kryo5.KryoException;
import dev.idem.spring.internal.type.Types;
import dev.idem.spring.internal.value.stored.StoredClass.Kind;
import java.lang.reflect.Field;
import java.lang.reflect.GenericArrayType;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.lang.reflect.WildcardType;
import java.util.Collection;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.core.ResolvableType;
import org.springframework.util.ClassUtils;

/**
 * A declared type within a lasting value: that of the whole, of a field or of an element. It decides as which of today's
 * classes a stored class is read. The choice is among the {@link ResultTypes} of the whole, so no name from a store is ever loaded.
 */
final class Position {

    /**
     * Stands for a type argument that the encoding side does not know, as when a payload is declared by its own class. It takes
     * text, a number, and in the check after encoding any class that was written.
     */
    static final Position UNKNOWN = of(Object.class, type -> List.of());

    /**
     * How a stored class is read in one position.
     *
     * @param parts the positions of the elements, by turns, or of the stored fields
     * @param slots for each stored field, its index among today's {@link LastingClass#fieldNames}, or -1 if it is gone
     * @param lacksFields whether today's class has a field that is not stored
     */
    record Reading(
            StoredClass stored,
            LastingClass today,
            List<Position> parts,
            List<Integer> slots,
            boolean lacksFields,
            Map<String, Object> constants) {}

    private record Key(Class<?> declared, List<Position> arguments) {}

    /** What the type variables of a class stand for: by the arguments that it gives its supertypes, and by those of its position. */
    private record Variables(Map<Type, Type> inherited, Map<Type, Position> given) {}

    final Class<?> declared;

    /** The declared class, or its wrapper. */
    final Class<?> type;

    /** The type arguments, or the component type of an array. */
    private final List<Position> arguments;

    private final ResultTypes types;

    /** All positions of the same whole, so that a type that refers to itself has a finite number of them. */
    private final Map<Key, Position> positions;

    private final Map<String, Reading> readings = new ConcurrentHashMap<>();

    private Position(Key key, ResultTypes types, Map<Key, Position> positions) {
        this.declared = key.declared;
        this.type = ClassUtils.resolvePrimitiveIfNecessary(declared);
        this.arguments = key.arguments;
        this.types = types;
        this.positions = positions;
    }

    /** Returns the position of a whole value. */
    static Position of(Type declared, Function<Class<?>, Collection<Class<?>>> registeredSubtypes) {
        ResultTypes types = new ResultTypes(declared, registeredSubtypes, LastingClass::goesByFields);
        return new Position(new Key(Object.class, List.of()), types, new ConcurrentHashMap<>())
                .positionOf(declared, new Variables(Map.of(), Map.of()));
    }

    Position withUnknownArguments() {
        int count = declared.isArray() ? 1 : declared.getTypeParameters().length;
        return positionOf(declared, Collections.nCopies(count, UNKNOWN));
    }

    /** The text is that of a {@link StoredClass}. Throws if that class cannot be read here. */
    Reading readingOf(String text) {
        Reading known = readings.get(text);
        return known != null ? known : readings.computeIfAbsent(text, unused -> newReading(StoredClass.parse(text)));
    }

    KryoException doesNotFit(String stored) {
        return new KryoException("a " + stored + " does not fit the declared " + declared.getTypeName());
    }

    /** Says why an object that has just been written would not be read as its own class. */
    KryoException refuse(Class<?> written) {
        return type.isAssignableFrom(written)
                ? new KryoException(types.whyAbsent(written))
                : doesNotFit(written.getTypeName());
    }

    private Reading newReading(StoredClass stored) {
        LastingClass today = LastingClass.of(classOf(stored));
        List<Integer> slots =
                stored.fields().stream().map(today.fieldNames::indexOf).toList();
        List<Position> parts = switch (stored.kind()) {
            case LEAF, CONSTANT -> List.of();
            case ARRAY -> List.of(componentOf(today.type));
            case LIST, SET, MAP -> elementsOf(declared, stored.kind());
            case HOLDER ->
                Stream.concat(Stream.<Type>of(today.type.getTypeParameters()), Stream.of(Object.class))
                        .map(part -> positionIn(today.type, part))
                        .toList();
            case OBJECT, EXCEPTION ->
                slots.stream().map(slot -> fieldOf(today.form(), slot)).toList();
        };
        boolean lacksFields = !stored.fields().containsAll(today.fieldNames);
        return new Reading(
                stored,
                today,
                parts,
                slots,
                lacksFields,
                stored.kind() == Kind.CONSTANT ? constantsOf(today.type) : Map.of());
    }

    private static Map<String, Object> constantsOf(Class<?> type) {
        return type.isEnum()
                ? Stream.<Object>of(type.getEnumConstants())
                        .collect(Collectors.toMap(each -> ((Enum<?>) each).name(), each -> each))
                : Types.constantsOf(type);
    }

    /** Looks for the same name, then for the same name in another package or outer class, and then takes the declared class. */
    private Class<?> classOf(StoredClass stored) {
        return named(stored, UnaryOperator.identity())
                .or(() -> named(stored, StoredClass::withoutPackage).filter(Position::mayHaveMoved))
                .or(() -> named(stored, StoredClass::simpleName).filter(Position::mayHaveMoved))
                .or(() -> substituteFor(stored))
                .orElseThrow(() -> doesNotFit(stored.name()));
    }

    private static boolean mayHaveMoved(Class<?> type) {
        return !Types.isJdk(type);
    }

    private Optional<Class<?>> named(StoredClass stored, UnaryOperator<String> naming) {
        String name = naming.apply(stored.name());
        if (stored.namesakes().stream().map(naming).anyMatch(name::equals)) {
            return Optional.empty();
        }
        List<Class<?>> found = Stream.concat(Stream.<Class<?>>of(type, EnumSet.class), types.classes())
                .filter(each -> type.isAssignableFrom(each)
                        && naming.apply(each.getTypeName()).equals(name))
                .filter(each -> isOfKind(each, stored.kind()))
                .distinct()
                .toList();
        return found.size() == 1 ? Optional.of(found.get(0)) : Optional.empty();
    }

    private Optional<Class<?>> substituteFor(StoredClass stored) {
        Kind kind = stored.kind();
        // An object of a subclass is not read as its parent, which would lose what its class says.
        boolean isSubclass = stored.parents().stream()
                .map(StoredClass::simpleName)
                .anyMatch(StoredClass.simpleName(type.getName())::equals);
        // Only names of fields and constants show that a class of another name holds the same data.
        boolean mayBeRenamed = kind != Kind.LEAF && kind != Kind.HOLDER && !isSubclass && mayHaveMoved(type);
        if ((mayBeRenamed || kind == Kind.ARRAY || kind.isContainer()) && isOfKind(type, kind)) {
            return Optional.of(type);
        }
        Class<?> plain = LastingClass.plainContainer(kind);
        return kind.isContainer() && type.isAssignableFrom(plain) ? Optional.of(plain) : Optional.empty();
    }

    private static boolean isOfKind(Class<?> type, Kind stored) {
        Kind today = LastingClass.of(type).kind;
        return today == stored || (stored == Kind.CONSTANT && (today == Kind.OBJECT || today == Kind.EXCEPTION));
    }

    @SuppressWarnings("ReferenceEquality")
    private Position componentOf(Class<?> array) {
        boolean declaresIt =
                !arguments.isEmpty() && (array == declared || arguments.get(0) == UNKNOWN) && declared.isArray();
        return declaresIt ? arguments.get(0) : positionOf(array.getComponentType(), List.of());
    }

    private List<Position> elementsOf(Class<?> container, Kind kind) {
        return Stream.<Type>of(kind == Kind.MAP ? Map.class.getTypeParameters() : Iterable.class.getTypeParameters())
                .map(parameter -> positionIn(container, parameter))
                .toList();
    }

    @SuppressWarnings("ReferenceEquality")
    private Position fieldOf(ObjectForm form, int slot) {
        if (slot < 0) {
            // No value is read for a field that is gone.
            return this;
        }
        if (slot == form.fields.length) {
            Kind kind = Kind.ofContainer(form.type);
            return positionOf(LastingClass.plainContainer(kind), elementsOf(form.type, kind));
        }
        Field field = form.fields[slot];
        Position position = positionIn(form.type, field.getGenericType());
        // A wildcard may say less than the bound of the variable that it stands for.
        return position == UNKNOWN || field.getType().isAssignableFrom(position.declared)
                ? position
                : positionOf(field.getType(), List.of());
    }

    /** Returns the position of a type that is written in the source of a class, or of one of its supertypes, for an object in this position. */
    private Position positionIn(Class<?> owner, Type member) {
        Map<Type, Type> inherited = new HashMap<>();
        addInherited(owner, inherited);
        Map<Type, Position> given = new HashMap<>();
        TypeVariable<?>[] parameters = declared.getTypeParameters();
        for (int i = 0; i < Math.min(parameters.length, arguments.size()); i++) {
            given.put(asWritten(parameters[i], inherited), arguments.get(i));
        }
        return positionOf(member, new Variables(inherited, given));
    }

    private static Type asWritten(Type type, Map<Type, Type> inherited) {
        Type argument = inherited.get(type);
        return argument == null ? type : asWritten(argument, inherited);
    }

    /** Maps each type parameter of a supertype to the argument that its subtype gives it. */
    private static void addInherited(Class<?> type, Map<Type, Type> inherited) {
        Stream.concat(Stream.ofNullable(type.getGenericSuperclass()), Stream.of(type.getGenericInterfaces()))
                .forEach(parent -> {
                    Class<?> raw = ResolvableType.forType(parent).toClass();
                    if (parent instanceof ParameterizedType generic) {
                        for (int i = 0; i < raw.getTypeParameters().length; i++) {
                            inherited.put(raw.getTypeParameters()[i], generic.getActualTypeArguments()[i]);
                        }
                    }
                    addInherited(raw, inherited);
                });
    }

    private Position positionOf(Type member, Variables variables) {
        Type written = asWritten(member, variables.inherited);
        Position given = written instanceof TypeVariable ? variables.given.get(written) : null;
        if (given != null) {
            return given;
        }
        if (written instanceof WildcardType wildcard) {
            return positionOf(wildcard.getUpperBounds()[0], variables);
        }
        if (written instanceof GenericArrayType array) {
            Position component = positionOf(array.getGenericComponentType(), variables);
            return positionOf(component.declared.arrayType(), List.of(component));
        }
        List<Position> typeArguments = written instanceof ParameterizedType generic
                ? Stream.of(generic.getActualTypeArguments())
                        .map(each -> positionOf(each, variables))
                        .toList()
                : List.of();
        return positionOf(ResolvableType.forType(written).toClass(), typeArguments);
    }

    private Position positionOf(Class<?> raw, List<Position> typeArguments) {
        return positions.computeIfAbsent(new Key(raw, typeArguments), key -> new Position(key, types, positions));
    }
}
