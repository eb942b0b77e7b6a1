package dev.idem.spring.internal.messaging;

import static dev.idem.SetupException.Kind.LISTENER_CONTAINER;

import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.type.Types;
import java.lang.reflect.Method;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.cloud.stream.function.BindableFunctionProxyFactory;
import org.springframework.core.ResolvableType;
import org.springframework.util.ClassUtils;

/** Knows which beans Spring Cloud Stream calls as the functions of its input bindings, and refuses those that cannot be guarded. */
public final class StreamFunctions {

    /** The methods through which Spring Cloud Stream calls a function. */
    private static final List<Method> ENTRIES = List.of(
            ClassUtils.getMethod(Consumer.class, "accept", Object.class),
            ClassUtils.getMethod(Function.class, "apply", Object.class),
            ClassUtils.getMethod(BiConsumer.class, "accept", Object.class, Object.class),
            ClassUtils.getMethod(BiFunction.class, "apply", Object.class, Object.class));

    /**
     * The functions of one binding.
     *
     * @param guarded the guarded or locked methods among them
     * @param loneConsumer whether the binding has one function and no output
     */
    record Chain(List<GuardedMethod> guarded, boolean loneConsumer) {
        static final Chain UNGUARDED = new Chain(List.of(), false);
    }

    private final ConfigurableListableBeanFactory beans;

    public StreamFunctions(ConfigurableListableBeanFactory beans) {
        this.beans = beans;
    }

    /** Returns whether a binding calls the method. */
    public boolean include(GuardedMethod guarded) {
        return definitions()
                .anyMatch(definition -> chainOf(definition).guarded().contains(guarded));
    }

    /** Returns the functions that get the messages of a binding's input channel. */
    @SuppressWarnings("ReferenceEquality")
    Chain behind(Object channel) {
        return definitions()
                .filter(definition -> definition.getInputs().stream()
                        .anyMatch(input -> beans.containsBean(input) && beans.getBean(input) == channel))
                .findFirst()
                .map(this::chainOf)
                .orElse(Chain.UNGUARDED);
    }

    private Stream<BindableFunctionProxyFactory> definitions() {
        return beans.getBeansOfType(BindableFunctionProxyFactory.class, true, false).values().stream()
                .filter(BindableFunctionProxyFactory::isFunctionExist);
    }

    private Chain chainOf(BindableFunctionProxyFactory definition) {
        List<String> names = Stream.of(definition.getFunctionDefinition().split("[|,]"))
                .map(String::strip)
                .toList();
        List<String> members = names.stream().filter(beans::containsBean).toList();
        List<GuardedMethod> guarded =
                members.stream().flatMap(name -> guardedIn(classOf(name))).toList();
        if (definition.getInputs().isEmpty()) {
            return Chain.UNGUARDED;
        }
        for (String name : members) {
            if (!guarded.isEmpty() && isReactive(name)) {
                throw guarded.get(0)
                        .refuse(
                                LISTENER_CONTAINER,
                                "the function '" + name
                                        + "' of its binding is reactive, so the binder acknowledges a message without knowing whether it was handled.",
                                "Let each function of that binding take one message or a List, and return its finished result.");
            }
        }
        return new Chain(guarded, names.size() == 1 && definition.getOutputs().isEmpty());
    }

    private static Stream<GuardedMethod> guardedIn(Class<?> type) {
        List<GuardedMethod> all = GuardedMethod.allOf(type);
        List<GuardedMethod> entries = ENTRIES.stream()
                .filter(entry -> entry.getDeclaringClass().isAssignableFrom(type))
                .map(entry -> GuardedMethod.of(entry, type))
                .toList();
        if (entries.isEmpty() && !all.isEmpty() && !Supplier.class.isAssignableFrom(type)) {
            throw all.get(0)
                    .refuse(
                            LISTENER_CONTAINER,
                            "Spring Cloud Stream would have to guess which method of its proxy is the function.",
                            "Let its class implement java.util.function.Consumer or Function.");
        }
        return all.stream().filter(entries::contains).filter(guarded -> !isKeyedByArguments(guarded));
    }

    /** A listener cannot have such a key, so the function stays a service. */
    private static boolean isKeyedByArguments(GuardedMethod guarded) {
        Idempotent annotation = guarded.find(Idempotent.class);
        return annotation != null && annotation.from() == Idempotent.From.ARGUMENTS;
    }

    /** A lambda shows its types only in the declaration of its bean, and a class may show them only itself. */
    private boolean isReactive(String name) {
        ResolvableType declared = beans.containsBeanDefinition(name)
                ? beans.getMergedBeanDefinition(name).getResolvableType()
                : ResolvableType.NONE;
        return Stream.of(declared, ResolvableType.forClass(classOf(name)))
                .flatMap(type -> ENTRIES.stream().map(entry -> type.as(entry.getDeclaringClass())))
                .flatMap(function -> Stream.of(function.getGenerics()))
                .map(ResolvableType::toClass)
                .anyMatch(type -> Types.is(type, "org.reactivestreams.Publisher")
                        || Types.is(type, "reactor.util.function.Tuple2"));
    }

    private Class<?> classOf(String name) {
        return AopProxyUtils.ultimateTargetClass(beans.getBean(name));
    }
}
