package dev.idem.spring.internal.value.stored;

import com.esotericsoftware.kryo.kryo5.KryoException;
import dev.idem.spring.internal.type.Types;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.lang.reflect.Modifier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads and sets the message of an exception, whatever constructors its class has. That field of {@link Throwable} is closed to
 * reflection, and a class may add to it in {@code getMessage}.
 */
final class ExceptionForm {

    private final MethodHandle message;

    /** Makes an object of the class, but runs only the constructor of {@link Throwable}. */
    private final Constructor<?> constructor;

    ExceptionForm(Class<?> type) {
        try {
            this.message = messageGetterOf(type);
            // The JDK exports this class for serialization libraries. It goes by name because javac warns of each use.
            Class<?> factory = Class.forName("sun.reflect.ReflectionFactory");
            this.constructor =
                    (Constructor<?>) factory.getMethod("newConstructorForSerialization", Class.class, Constructor.class)
                            .invoke(
                                    factory.getMethod("getReflectionFactory").invoke(null),
                                    type,
                                    Throwable.class.getConstructor(String.class));
        } catch (ReflectiveOperationException e) {
            throw new KryoException(type.getName() + " cannot be made again: " + e, e);
        }
    }

    /** Returns whether a class is an exception whose superclasses in the JDK add no fields to those of {@link Throwable}. */
    static boolean handles(Class<?> type) {
        return Throwable.class.isAssignableFrom(type)
                && !Types.isAbstract(type)
                && Stream.<Class<?>>iterate(Types.jdkBase(type), each -> each != Throwable.class, Class::getSuperclass)
                        .flatMap(each -> Stream.of(each.getDeclaredFields()))
                        .allMatch(field ->
                                Modifier.isStatic(field.getModifiers()) || Modifier.isTransient(field.getModifiers()));
    }

    /** Returns the message as the constructor of {@link Throwable} was given it. */
    @Nullable
    String messageOf(Object exception) {
        try {
            return (String) message.invoke(exception);
        } catch (Throwable e) {
            throw new KryoException("the message of a " + exception.getClass().getName() + " cannot be read", e);
        }
    }

    Object newException(@Nullable String text) {
        try {
            return constructor.newInstance(text);
        } catch (ReflectiveOperationException e) {
            throw new KryoException("an exception cannot be made again: " + e, e);
        }
    }

    /** Calls {@code super.getMessage()} from the topmost class outside the JDK. */
    private static MethodHandle messageGetterOf(Class<?> type) throws ReflectiveOperationException {
        MethodType getter = MethodType.methodType(String.class);
        if (Types.isJdk(type)) {
            return MethodHandles.publicLookup().findVirtual(Throwable.class, "getMessage", getter);
        }
        return Types.isJdk(type.getSuperclass())
                ? MethodHandles.privateLookupIn(type, MethodHandles.lookup())
                        .findSpecial(type.getSuperclass(), "getMessage", getter, type)
                : messageGetterOf(type.getSuperclass());
    }
}
