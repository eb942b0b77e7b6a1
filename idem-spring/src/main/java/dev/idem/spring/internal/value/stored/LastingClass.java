package dev.idem.spring.internal.value.stored;

import static java.util.Objects.requireNonNull;

import com.esotericsoftware.kryo.kryo5.KryoException;
import dev.idem.spring.internal.type.Credentials;
import dev.idem.spring.internal.type.LazyLoading;
import dev.idem.spring.internal.type.Types;
import dev.idem.spring.internal.value.stored.StoredClass.Kind;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** How the objects of one class are stored in a lasting value. */
final class LastingClass {

    private static final ClassValue<LastingClass> CLASSES = Types.cache(LastingClass::new);

    /** The class that is named in the store, and that comes back. */
    final Class<?> type;

    /** Null if no such object can be stored. */
    final @Nullable Kind kind;

    final boolean isLazy;

    /** The {@link StoredClass#text} of an object. */
    final String text;

    /** The {@link StoredClass#text} of a constant. */
    final String textOfConstant;

    /** The names of the {@link ObjectForm#fields}, and then perhaps {@link StoredClass#ELEMENTS}. */
    final List<String> fieldNames;

    private final @Nullable Holder holder;
    private final @Nullable ObjectForm form;
    private final @Nullable ExceptionForm exception;

    private LastingClass(Class<?> runtimeType) {
        this.isLazy = LazyLoading.appliesTo(runtimeType);
        this.holder = Holder.inLastingValues(runtimeType);
        this.type = holder != null ? holder.type() : storedTypeOf(runtimeType);
        this.kind = isLazy || Credentials.include(type) ? null : holder != null ? Kind.HOLDER : kindOf(type);
        this.form = kind == Kind.OBJECT || kind == Kind.EXCEPTION ? new ObjectForm(type) : null;
        this.exception = kind == Kind.EXCEPTION ? new ExceptionForm(type) : null;
        this.fieldNames = form == null ? List.of() : fieldNamesOf(form);
        List<String> parents = form == null || Types.isJdk(type)
                ? List.of()
                : Stream.<Class<?>>iterate(type.getSuperclass(), each -> !Types.isJdk(each), Class::getSuperclass)
                        .map(Class::getName)
                        .toList();
        List<String> namesakes = kind == null ? List.of() : namesakesOf(type);
        this.text =
                kind == null ? "" : new StoredClass(kind, type.getTypeName(), parents, namesakes, fieldNames).text();
        this.textOfConstant = new StoredClass(Kind.CONSTANT, type.getTypeName(), parents, namesakes, List.of()).text();
    }

    static LastingClass of(Class<?> runtimeType) {
        return CLASSES.get(runtimeType);
    }

    static boolean goesByFields(Class<?> type) {
        return ObjectForm.handles(type) || ExceptionForm.handles(type);
    }

    Kind requireKind() {
        if (kind == null) {
            throw new KryoException(type.getName()
                    + (Credentials.include(type)
                            ? " is a credential, and those are never stored. Pass the user's name or id instead"
                            : " is not plain data"));
        }
        return kind;
    }

    Holder holder() {
        return requireNonNull(holder);
    }

    ObjectForm form() {
        return requireNonNull(form);
    }

    ExceptionForm exception() {
        return requireNonNull(exception);
    }

    private static Class<?> storedTypeOf(Class<?> type) {
        if (EnumSet.class.isAssignableFrom(type)) {
            return EnumSet.class;
        }
        return Containers.isAnonymous(type) && !Containers.types().contains(type)
                ? plainContainer(Kind.ofContainer(type))
                : ResultTypes.withoutEnumBody(type);
    }

    static Class<?> plainContainer(Kind kind) {
        return kind == Kind.MAP ? LinkedHashMap.class : kind == Kind.SET ? LinkedHashSet.class : ArrayList.class;
    }

    private static @Nullable Kind kindOf(Class<?> type) {
        if (type.isEnum()) {
            return Kind.CONSTANT;
        }
        if (Object[].class.isAssignableFrom(type)) {
            return Kind.ARRAY;
        }
        if (type == EnumSet.class || Containers.types().contains(type)) {
            return Kind.ofContainer(type);
        }
        if (Leaves.handles(type)) {
            return Kind.LEAF;
        }
        return ObjectForm.handles(type) ? Kind.OBJECT : ExceptionForm.handles(type) ? Kind.EXCEPTION : null;
    }

    /** A deployment that lacks this class may well have one of these, and would take it for this one after a move. */
    private static List<String> namesakesOf(Class<?> type) {
        Set<Class<?>> family = new HashSet<>();
        addFamily(type, family);
        return family.stream()
                .filter(each -> each != type && each.getSimpleName().equals(type.getSimpleName()))
                .map(Class::getName)
                .sorted()
                .toList();
    }

    private static void addFamily(@Nullable Class<?> type, Set<Class<?>> family) {
        if (type != null && !Types.isJdk(type) && family.add(type)) {
            addFamily(type.getSuperclass(), family);
            Stream.concat(Stream.of(type.getInterfaces()), ResultTypes.subtypesInSourceOf(type))
                    .forEach(each -> addFamily(each, family));
        }
    }

    /** A field that is hidden by one of a subclass gets a dot for each that hides it. */
    private static List<String> fieldNamesOf(ObjectForm form) {
        List<Field> subclassesFirst = Types.stateOf(form.type);
        List<String> names = new ArrayList<>();
        for (Field field : form.fields) {
            long hiders = subclassesFirst.subList(0, subclassesFirst.indexOf(field)).stream()
                    .filter(other -> other.getName().equals(field.getName()))
                    .count();
            names.add(field.getName() + ".".repeat((int) hiders));
        }
        if (form.extendsContainer) {
            names.add(StoredClass.ELEMENTS);
        }
        return List.copyOf(names);
    }
}
