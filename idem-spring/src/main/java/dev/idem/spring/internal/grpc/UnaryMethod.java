package dev.idem.spring.internal.grpc;

import static dev.idem.SetupException.Kind.INVALID_ATTRIBUTES;
import static dev.idem.SetupException.Kind.PROXY_BYPASSED;
import static dev.idem.SetupException.Kind.RPC_SETUP;
import static dev.idem.SetupException.Kind.STEPS_SETUP;
import static dev.idem.SetupException.Kind.UNSUPPORTED_RETURN_TYPE;

import dev.idem.SetupException;
import dev.idem.spi.Policy;
import dev.idem.spi.Task;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import io.grpc.BindableService;
import io.grpc.MethodDescriptor;
import io.grpc.stub.StreamObserver;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.util.Locale;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.core.ResolvableType;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * A guarded method that answers through a {@link StreamObserver}, as it is checked at start-up.
 *
 * @param observerAt the position of the observer among the parameters
 * @param transactional whether the method always runs in a read-write transaction
 */
record UnaryMethod(GuardSpec spec, int observerAt, Type responseType, boolean transactional) {

    /** Returns null if the method has nothing to do with gRPC, and refuses one that cannot be guarded. */
    static @Nullable UnaryMethod of(GuardSpec spec, ListableBeanFactory beans) {
        GuardedMethod guarded = spec.guarded();
        Class<?>[] parameters = guarded.method().getParameterTypes();
        int[] observers = IntStream.range(0, parameters.length)
                .filter(i -> StreamObserver.class.isAssignableFrom(parameters[i]))
                .toArray();
        if (observers.length == 0) {
            return null;
        }
        boolean bindable = BindableService.class.isAssignableFrom(guarded.type());
        if (bindable) {
            requireProxyIsBound(guarded, beans);
        }
        if (observers.length > 1
                || guarded.method().getReturnType() != void.class
                || (bindable && isStreaming(guarded, beans))) {
            throw refuseStreaming(guarded);
        }
        if (guarded.hasOnMethodOrClass("org.springframework.scheduling.annotation.Async")) {
            throw guarded.refuse(
                    RPC_SETUP,
                    "it is @Async, so an error from Idem would never reach its gRPC client.",
                    "Let it pass its observer to an @Async method of another bean.");
        }
        if (spec.annotation().from() == Idempotent.From.TOKEN) {
            throw guarded.refuse(
                    RPC_SETUP,
                    "it is a gRPC method with from = TOKEN.",
                    "Remove from, so that it takes the client's key, or let a service that it calls take the token.");
        }
        if (spec.policy().resumes()) {
            throw guarded.refuse(
                    STEPS_SETUP,
                    "it has resumeWithin, but Idem cannot repeat a gRPC call without its client.",
                    "Move the work and resumeWithin to a service method that this one calls.");
        }
        ResolvableType response =
                guarded.parameterType(observers[0]).as(StreamObserver.class).getGeneric(0);
        requireRecoveryOf(response, spec);
        return new UnaryMethod(
                spec,
                observers[0],
                response.toClass(),
                spec.transaction() != null && spec.transaction().alwaysWrites());
    }

    static SetupException refuseStreaming(GuardedMethod guarded) {
        return guarded.refuse(
                UNSUPPORTED_RETURN_TYPE,
                "it is a streaming gRPC method, and Idem stores one response for one request.",
                "Guard a unary method, or a service method that this one calls for each message.");
    }

    /**
     * Nothing shows before a call whether it will be answered before the method returns. So the work is taken to last until its
     * answer, unless the method says that its effects are in transactions or steps, which Idem follows only on one thread.
     */
    Task.Mode mode() {
        return transactional || spec.policy().effects() != Policy.Effects.ANY ? Task.Mode.BLOCKING : Task.Mode.ASYNC;
    }

    /** A method that streams its responses has the signature of a unary one, so only its service can tell. */
    private static boolean isStreaming(GuardedMethod guarded, ListableBeanFactory beans) {
        String name = plain(guarded.method().getName());
        return beans.getBeansOfType(guarded.type()).values().stream()
                .flatMap(bean -> ((BindableService) bean).bindService().getServiceDescriptor().getMethods().stream())
                .anyMatch(method -> method.getType() != MethodDescriptor.MethodType.UNARY
                        && name.equals(plain(String.valueOf(method.getBareMethodName()))));
    }

    /** gRPC calls the object on which {@code bindService} runs. That is the proxy only for a final method of a class proxy. */
    private static void requireProxyIsBound(GuardedMethod guarded, ListableBeanFactory beans) {
        if (!Modifier.isFinal(
                ClassUtils.getMethod(guarded.type(), "bindService").getModifiers())) {
            throw guarded.refuse(
                    PROXY_BYPASSED,
                    "its bindService method is not final, so gRPC would call the"
                            + " bean directly and bypass the proxy that guards it.",
                    "Extend the generated base class, or make bindService final.");
        }
        if (beans.getBeansOfType(BindableService.class).values().stream()
                .anyMatch(bean -> AopUtils.isJdkDynamicProxy(bean)
                        && AopProxyUtils.ultimateTargetClass(bean) == guarded.type())) {
            throw guarded.refuse(
                    PROXY_BYPASSED,
                    "its bean has an interface proxy, so gRPC would call the bean directly and bypass that proxy.",
                    "Set spring.aop.proxy-target-class=true.");
        }
    }

    /** The generator makes {@code watchOrders} of both {@code WatchOrders} and {@code watch_orders}. */
    private static String plain(String name) {
        return name.replace("_", "").toLowerCase(Locale.ROOT);
    }

    private static void requireRecoveryOf(ResolvableType response, GuardSpec spec) {
        GuardedMethod guarded = spec.guarded();
        Method recover = ReflectionUtils.findMethod(
                guarded.type(), spec.annotation().recover(), guarded.method().getParameterTypes());
        if (recover != null
                && !response.toClass()
                        .isAssignableFrom(new GuardedMethod(recover, guarded.type())
                                .returnType()
                                .getGeneric(0)
                                .toClass())) {
            throw guarded.refuse(
                    INVALID_ATTRIBUTES,
                    "its recover method does not give its response.",
                    "Let it return Optional<" + response + ">.");
        }
    }
}
