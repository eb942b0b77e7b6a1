package dev.idem.spring.internal.type;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Method;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Calls public methods by name, on objects of libraries that Idem is not compiled against. */
public final class Getters {

    private static final ClassValue<Map<String, Method>> METHODS = Types.cache(type -> new ConcurrentHashMap<>());

    private Getters() {}

    public static @Nullable Object get(Object target, String name) {
        return ReflectionUtils.invokeMethod(find(target.getClass(), name), target);
    }

    public static <T> @Nullable Object get(Object target, String name, Class<T> parameter, T argument) {
        return ReflectionUtils.invokeMethod(find(target.getClass(), name, parameter), target, argument);
    }

    public static <T> T require(Object target, String name, Class<T> result) {
        return result.cast(requireNonNull(get(target, name)));
    }

    private static Method find(Class<?> type, String name, Class<?>... parameters) {
        Map<String, Method> known = METHODS.get(type);
        Method method = known.get(name);
        if (method == null) {
            method = ClassUtils.getInterfaceMethodIfPossible(ClassUtils.getMethod(type, name, parameters), type);
            // The method is public, but its class need not be.
            ReflectionUtils.makeAccessible(method);
            known.put(name, method);
        }
        return method;
    }
}
