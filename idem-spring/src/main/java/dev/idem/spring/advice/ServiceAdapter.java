package dev.idem.spring.advice;

import dev.idem.IdemException;
import dev.idem.engine.Call;
import dev.idem.engine.Engine;
import dev.idem.spring.Idempotent;
import java.lang.reflect.Type;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.util.function.SingletonSupplier;

/** Guards plain methods, whose content is their arguments and whose result is their return value. */
public final class ServiceAdapter implements Adapter {

    private final Engine engine;

    private final Predicate<Throwable> clientError;

    /** The predicate tells the exceptions that the web layer answers with a 4xx. */
    public ServiceAdapter(Engine engine, Predicate<Throwable> clientError) {
        this.engine = engine;

        this.clientError = clientError;
    }

    @Override
    public MethodInterceptor adviceFor(GuardSpec spec) {
        if (!spec.site().isRequestHandler()) {
            return build(spec);
        }
        // Few handlers are ever called as plain methods, and an application must start without its web server too.
        Supplier<MethodInterceptor> onFirstCall = SingletonSupplier.of(() -> build(spec));
        return invocation -> onFirstCall.get().invoke(invocation);
    }

    private MethodInterceptor build(GuardSpec spec) {
        Site site = spec.site();

        MethodExpression key = spec.key(Set.of());
        if (key == null && spec.annotation().from() != Idempotent.From.ARGUMENTS) {
            throw site.refuse(
                    "it is not called as a request handler, so it gets no token and no header.",
                    "Give it a key such as key = \"#order.orderNo\", or from = ARGUMENTS.");
        }
        ReturnTypes.requireFinished(site, site.returnType());
        requireCodec(site);
        ArgumentContent content = new ArgumentContent(engine.values(), spec);
        String operation = Objects.requireNonNullElse(spec.name(), site.signature());
        Type type = site.returnType().getType();
        return invocation -> {
            String text = key == null ? "" : KeyText.of(key.value(invocation.getArguments(), Map.of()));
            if (text == null) {
                if (spec.annotation().required()) {
                    throw new IdemException.KeyMissing(spec.annotation().key());
                }
                return invocation.proceed();
            }
            Call.Kind kind = key == null ? Call.Kind.ARGUMENTS : Call.Kind.BUSINESS_KEY;
            Call call = spec.call(operation, kind, text, engine.currentCaller(), content.of(invocation.getArguments()));
            return engine.values().call(call, type, spec.task(invocation), clientError);
        };
    }

    private void requireCodec(Site site) {
        boolean textOnly = Stream.concat(
                        Stream.of(site.method().getParameterTypes()),
                        Stream.of(site.returnType().toClass()))
                .allMatch(type -> type == String.class || type == void.class);
        if (engine.values().handlesTextOnly() && !textOnly) {
            throw site.refuse(
                    "there is no Jackson to compare its arguments and store its result.",
                    "Add spring-boot-starter-json, or declare a dev.idem.Codec bean.");
        }
    }
}
