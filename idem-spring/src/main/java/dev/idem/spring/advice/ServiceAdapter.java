package dev.idem.spring.advice;

import dev.idem.IdemException;
import dev.idem.engine.Call;
import dev.idem.engine.Engine;
import dev.idem.engine.Task;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import java.lang.reflect.Type;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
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
            return new Advice(spec);
        }
        // Few handlers are ever called as plain methods, and an application must start without its web server too.
        Supplier<MethodInterceptor> onFirstCall = SingletonSupplier.of(() -> new Advice(spec));
        return invocation -> onFirstCall.get().invoke(invocation);
    }

    private final class Advice implements MethodInterceptor {
        private final GuardSpec spec;
        private final @Nullable MethodExpression key;
        private final ArgumentContent content;
        private final String operation;
        private final Type type;

        Advice(GuardSpec spec) {
            this.spec = spec;
            Site site = spec.site();
            this.key = spec.key(Set.of());
            if (key == null && spec.annotation().from() != Idempotent.From.ARGUMENTS) {
                throw site.refuse(
                        "it is not called as a request handler, so it gets no token and no header.",
                        "Give it a key such as key = \"#order.orderNo\", or from = ARGUMENTS.");
            }
            ReturnTypes.requireFinished(site, spec.deferral() == Deferral.SERVLET ? site.returnType() : spec.result());
            requireCodec();
            this.content = new ArgumentContent(engine.values(), spec);
            this.operation = Objects.requireNonNullElse(spec.name(), site.signature());
            this.type = spec.result().getType();
        }

        @Override
        public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
            if (spec.deferral() == Deferral.MONO) {
                return Monos.advise(engine, invocation, (subscription, each) -> {
                    Call call = call(each);
                    return call == null ? subscription.proceed(each) : later(call, subscription.task(spec, each));
                });
            }
            Call call = call(invocation);
            if (call == null) {
                return EventLoops.proceed(invocation);
            }
            return spec.deferral() == Deferral.STAGE
                    ? later(call, spec.stageTask(invocation))
                    : engine.values().call(call, type, spec.task(invocation), clientError);
        }

        private CompletableFuture<?> later(Call call, Task<Throwable> task) throws Throwable {
            return spec.shownLater(engine.values().callLater(call, type, task, clientError));
        }

        /** Returns null if the key is optional and absent. */
        private @Nullable Call call(MethodInvocation invocation) throws IOException {
            String text = key == null ? "" : KeyText.of(key.value(invocation.getArguments(), Map.of()));
            if (text == null) {
                if (spec.annotation().required()) {
                    throw engine.refused(
                            operation,
                            new IdemException.KeyMissing(spec.annotation().key()));
                }
                return null;
            }
            Call.Kind kind = key == null ? Call.Kind.ARGUMENTS : Call.Kind.BUSINESS_KEY;
            return spec.call(operation, kind, text, engine.currentCaller(), content.of(invocation.getArguments()));
        }

        private void requireCodec() {
            boolean textOnly = Stream.concat(
                            Stream.of(spec.site().method().getParameterTypes()),
                            Stream.of(spec.result().toClass()))
                    .allMatch(each -> each == String.class || each == void.class);
            if (engine.values().handlesTextOnly() && !textOnly) {
                throw spec.site()
                        .refuse(
                                "there is no Jackson to compare its arguments and store its result.",
                                "Add spring-boot-starter-json, or declare a dev.idem.Codec bean.");
            }
        }
    }
}
