package dev.idem.spring.internal.http;

import static dev.idem.SetupException.Kind.INVALID_ATTRIBUTES;
import static dev.idem.SetupException.Kind.STEPS_SETUP;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.spi.Call;
import dev.idem.spi.transaction.Transactions;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.aop.MethodAdapter;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.caller.ServedRequest;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.reactor.Monos;
import dev.idem.spring.internal.request.DetachedRequest;
import dev.idem.spring.internal.request.RequestKey;
import dev.idem.spring.internal.request.RequestKeys;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.beans.factory.ObjectProvider;

/** Gives services the key or token of the request that they serve, whichever transport it came through. */
public final class ServiceKeys implements RequestKeys, MethodAdapter {

    /** The name of the user attribute that has the request of the thread on which a Mono was made. */
    private static final String CAPTURED = ServiceKeys.class.getName();

    private static final String UPGRADE = "Upgrade";

    private final HttpSettings settings;
    private final Callers callers;
    private final Transactions transactions;
    private final ObjectProvider<TokenIssuer> tokens;

    public ServiceKeys(
            HttpSettings settings, Callers callers, Transactions transactions, ObjectProvider<TokenIssuer> tokens) {
        this.settings = settings;
        this.callers = callers;
        this.transactions = transactions;
        this.tokens = tokens;
    }

    /**
     * Returns the kinds of key that a service takes from its request. It must ask for them, since on most services a bare
     * annotation is a forgotten key. A GraphQL controller always serves a request, and takes both kinds as a handler does.
     */
    public static List<Call.Kind> kindsTakenBy(GuardedMethod guarded, Idempotent annotation) {
        return switch (annotation.from()) {
            case HEADER -> List.of(Call.Kind.CLIENT_KEY);
            case TOKEN -> List.of(Call.Kind.TOKEN);
            case ARGUMENTS -> List.of();
            case AUTO ->
                annotation.key().isBlank() && guarded.isGraphQlHandler()
                        ? List.of(Call.Kind.TOKEN, Call.Kind.CLIENT_KEY)
                        : List.of();
        };
    }

    @Override
    public @Nullable Reader readerFor(GuardSpec spec) {
        GuardedMethod guarded = spec.guarded();
        List<Call.Kind> kinds = kindsTakenBy(guarded, spec.annotation());
        if (kinds.isEmpty()) {
            return null;
        }
        if (guarded.hasOnMethodOrClass("org.springframework.scheduling.annotation.Async")) {
            throw guarded.refuse(
                    INVALID_ATTRIBUTES,
                    "it takes its request's key, but @Async runs it on a thread that serves no request.",
                    "Guard the method that calls it, or give it a key.");
        }
        if (spec.policy().resumes() && kinds.contains(Call.Kind.TOKEN)) {
            throw guarded.refuse(
                    STEPS_SETUP, "resumeWithin cannot be used with a token.", "Give it from = HEADER, or a key.");
        }
        tokens.ifAvailable(issuer -> issuer.register(spec));
        return new ReaderOfMethod(spec);
    }

    @Override
    public void noteFailure() {
        try {
            ServedRequest request = callers.servedRequest();
            if (request != null) {
                request.state().noteCall(false);
            }
        } catch (IllegalStateException hiddenOrEnded) {
            // There is no request to tell, and this exception must not replace the service's own.
        }
    }

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        return null;
    }

    /** A Mono's guard runs on another thread, and only a subscriber on WebFlux has the request in its context. */
    @Override
    public MethodInterceptor around(GuardedMethod guarded, MethodInterceptor advice) {
        Idempotent annotation = guarded.find(Idempotent.class);
        List<Call.Kind> kinds = annotation == null ? List.of() : kindsTakenBy(guarded, annotation);
        if (kinds.isEmpty()
                || guarded.isRequestHandler()
                || AsyncReturnKind.of(guarded.returnType()) != AsyncReturnKind.MONO) {
            return advice;
        }
        boolean withForm = kinds.contains(Call.Kind.TOKEN);
        return invocation -> {
            ServedRequest request = Monos.isOnEventLoop() ? null : callers.servedRequest();
            if (request != null) {
                ((ProxyMethodInvocation) invocation).setUserAttribute(CAPTURED, detach(request, withForm));
            }
            return advice.invoke(invocation);
        };
    }

    /**
     * Returns this thread's request and caller for work that goes on elsewhere. The caller is found now, since a resolver may read
     * what only the request's own thread has.
     */
    public Callers.Binding bindingOf(ServedRequest request) {
        ServedRequest detached = detach(request, false);
        try {
            return new Callers.Binding(detached, callers.get());
        } catch (RuntimeException e) {
            // Work with no guarded call must not fail for this. A guarded call asks the resolver again.
            return new Callers.Binding(detached, null);
        }
    }

    /** Returns the request in a form whose key can be read on any thread, and after the request has ended. */
    public ServedRequest detach(ServedRequest request, boolean withForm) {
        Map<String, List<String>> headers = new HashMap<>();
        for (String name : List.of(settings.keyHeader(), settings.tokenHeader(), UPGRADE)) {
            headers.put(name, request.headers(name));
        }
        // Parsing a form uses up its body, which a handler that needs no token may want to read as bytes.
        String copied = withForm ? request.formField(settings.tokenField()) : null;
        return new DetachedRequest(
                request, headers, () -> withForm ? copied : request.formField(settings.tokenField()), request.state());
    }

    private final class ReaderOfMethod implements Reader {

        private final GuardSpec spec;
        private final KeySource source;
        private final String operation;
        private final AtomicBoolean explained = new AtomicBoolean();

        ReaderOfMethod(GuardSpec spec) {
            this.spec = spec;
            this.source = new KeySource(spec.annotation(), settings);
            this.operation =
                    Objects.requireNonNullElse(spec.name(), spec.guarded().operation());
        }

        @Override
        public @Nullable RequestKey read(MethodInvocation invocation) {
            ServedRequest request = callers.servedRequest();
            if (request == null) {
                request = (ServedRequest) ((ProxyMethodInvocation) invocation).getUserAttribute(CAPTURED);
            }
            try {
                // A WebSocket's handshake outlasts many messages, and its key identifies none of them.
                RequestKey key =
                        request == null || request.headers(UPGRADE).stream().anyMatch("websocket"::equalsIgnoreCase)
                                ? null
                                : keyOf(request);
                if (key == null && spec.annotation().required()) {
                    throw source.missing();
                }
                return key;
            } catch (IdemException refusal) {
                throw spec.engine().countRefusal(operation, refusal);
            }
        }

        private @Nullable RequestKey keyOf(ServedRequest request) {
            String token = source.token(request);
            String text = token != null ? KeySource.keyFromSpent(token) : source.clientKey(request);
            if (text == null && !spec.annotation().required()) {
                return null;
            }
            Caller sender = callers.get();
            if (!source.admitsUnknownCallers()) {
                KeySource.requireKnown(sender, operation, explained);
            }
            String unspent = token != null && request.state().hasSpent(token) ? null : token;
            return text == null ? null : new RequestKey(text, unspent, sender, request.state(), transactions);
        }
    }
}
