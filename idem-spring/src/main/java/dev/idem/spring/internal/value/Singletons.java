package dev.idem.spring.internal.value;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;

/** Recognises the application's beans among the objects that an argument refers to, such as the source of an event. */
final class Singletons {

    private final ConfigurableListableBeanFactory beans;
    private final Map<Class<?>, List<String>> namesByType = new ConcurrentHashMap<>();

    Singletons(ConfigurableListableBeanFactory beans) {
        this.beans = beans;
    }

    /** Goes by identity, since a class of data may also have one instance that is a bean. */
    @SuppressWarnings("ReferenceEquality")
    @Nullable
    String nameOf(Object value) {
        List<String> names = namesByType.get(value.getClass());
        if (names == null) {
            names = candidatesFor(value.getClass());
            namesByType.put(value.getClass(), names);
        }
        for (String name : names) {
            for (Object bean = beans.getSingleton(name); bean != null; bean = AopProxyUtils.getSingletonTarget(bean)) {
                if (bean == value) {
                    return name;
                }
            }
        }
        return null;
    }

    private List<String> candidatesFor(Class<?> type) {
        return Stream.of(beans.getBeanNamesForType(Object.class, false, false))
                .filter(name -> {
                    Object bean = beans.getSingleton(name);
                    // A bean that is not made yet may be declared as an interface of its class.
                    Class<?> known =
                            bean != null ? AopProxyUtils.ultimateTargetClass(bean) : beans.getType(name, false);
                    return type.isInstance(bean) || (known != null && known.isAssignableFrom(type));
                })
                .sorted()
                .toList();
    }
}
