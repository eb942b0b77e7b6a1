package dev.idem.spring.internal.type;

import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;

/**
 * A bean and the class behind its proxies, which is where its annotations are.
 *
 * @param instance null if the bean is lazy, scoped or made by a factory bean
 */
public record DeclaredBean(
        String name, Class<?> type, @Nullable Object instance) {

    /** Visits each bean whose class is known, and makes none. */
    public static void forEach(ConfigurableListableBeanFactory beans, Consumer<DeclaredBean> action) {
        for (String name : beans.getBeanNamesForType(Object.class, true, false)) {
            Object instance =
                    beans.containsSingleton(name) && !beans.isFactoryBean(name) ? beans.getSingleton(name) : null;
            Class<?> type = instance != null ? AopProxyUtils.ultimateTargetClass(instance) : beans.getType(name, false);
            if (type != null) {
                action.accept(new DeclaredBean(name, type, instance));
            }
        }
    }
}
