package dev.idem.spring.client;

import static dev.idem.SetupException.Kind.RPC_SETUP;

import dev.idem.SetupException;
import feign.AsyncClient;
import feign.Capability;
import feign.Client;
import feign.InvocationHandlerFactory;
import feign.InvocationHandlerFactory.MethodHandler;
import feign.Request;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.WeakHashMap;
import org.springframework.http.HttpMethod;

/**
 * What {@link IdempotencyInterceptor} does, for an OpenFeign client. One call of the client's method has one key, also when
 * Feign's {@code Retryer} or a load balancer sends it again, and when a circuit breaker moves it to another thread. Add it
 * only to clients whose servers honour the key. It is thread safe.
 */
public final class IdempotencyCapability implements Capability {
    private final RetrySettings settings;

    /**
     * The calls, each under an object that Feign makes anew for every call and that is compared by identity. The keys are weak
     * because no thread knows when a call is over: a circuit breaker's thread may begin it after its caller has given up.
     */
    private final Map<Object, FeignCall> calls = Collections.synchronizedMap(new WeakHashMap<>());

    /** Uses {@link RetrySettings#DEFAULTS}. */
    public IdempotencyCapability() {
        this(RetrySettings.DEFAULTS);
    }

    public IdempotencyCapability(RetrySettings settings) {
        this.settings = settings;
    }

    /** Begins each call on its caller's thread. The array of arguments carries it through a circuit breaker's handler. */
    @Override
    @SuppressWarnings("ReferenceEquality")
    public InvocationHandlerFactory enrich(InvocationHandlerFactory factory) {
        return (target, methods) -> {
            Map<Method, MethodHandler> bound = new LinkedHashMap<>(methods);
            bound.replaceAll((method, handler) -> arguments -> callOf(arguments).run(() -> handler.invoke(arguments)));
            InvocationHandler handler = factory.create(target, bound);
            return (proxy, method, given) -> {
                Object[] arguments = given != null ? given : new Object[0];
                if (method.getDeclaringClass() != Object.class) {
                    calls.put(arguments, FeignCall.begin());
                } else if (method.getName().equals("equals")) {
                    // Feign's handlers compare themselves with the other proxy's handler, and do not know this one.
                    return proxy == arguments[0];
                }
                return handler.invoke(proxy, method, arguments);
            };
        };
    }

    /** Adds the key after all request interceptors have run, and before a load balancer picks a server. */
    @Override
    public Client enrich(Client client) {
        return (request, options) ->
                RetryState.needKey(HttpMethod.valueOf(request.httpMethod().name()))
                        ? callOf(request).send(settings, client, request, options)
                        : client.execute(request, options);
    }

    /** Refuses {@code AsyncFeign}, whose requests would have no key. */
    @Override
    public AsyncClient<Object> enrich(AsyncClient<Object> client) {
        throw new SetupException(
                RPC_SETUP,
                "IdempotencyCapability cannot give keys to the requests of AsyncFeign.",
                "Build the client with Feign.builder(), or use a WebClient with IdempotencyFilter.");
    }

    /** A builder that sets its own handler last drops the one from here. Then a call is known by the template that its tries share. */
    private FeignCall callOf(Request request) {
        FeignCall running = FeignCall.current();
        return running != null ? running : callOf(Objects.requireNonNull(request.requestTemplate()));
    }

    private FeignCall callOf(Object identity) {
        return calls.computeIfAbsent(identity, unused -> FeignCall.begin());
    }
}
