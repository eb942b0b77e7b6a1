package dev.idem.spring.internal.http;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.spi.Call;
import dev.idem.spi.CallContext;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.aop.CallScope;
import dev.idem.spring.internal.buffer.Buffers;
import dev.idem.spring.internal.buffer.Spool;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.method.ContentExpression;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.KeyExpression;
import dev.idem.spring.internal.method.TenantRule;
import dev.idem.store.Digest;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.http.MediaType;

/** Turns a request to one guarded handler into a call on the engine. */
public final class HandlerRules {

    private final GuardSpec spec;
    private final HttpSettings settings;
    private final Callers callers;
    private final TwinHandlers twins;
    private final @Nullable KeyExpression key;
    private final @Nullable ContentExpression ownContent;
    private final TenantRule tenant;
    private final Idempotent.From from;
    private final KeySource source;

    /** The default operation of a handler function, and null for a controller method. */
    private final @Nullable String functionName;

    private final Set<String> ignoredNames;
    private final IgnoredFields ignoredFields;
    private final AtomicBoolean explained = new AtomicBoolean();

    /** The inner caller is that of guarded and locked calls further in, if the annotation names a tenant. */
    record KeyedRequest(Call call, @Nullable Caller innerCaller) {}

    HandlerRules(GuardSpec spec, HttpSettings settings, Callers callers, TwinHandlers twins) {
        this.spec = spec;
        this.settings = settings;
        this.callers = callers;
        this.twins = twins;
        this.key = spec.key(Set.of("caller"));
        this.ownContent = spec.content(Set.of("caller"));
        this.tenant = spec.tenant(Set.of("caller"));
        this.from = spec.annotation().from();
        this.source = new KeySource(spec.annotation(), settings);
        // A RouterFunction does not say which of its routes lead to a method, so the method names the operation.
        this.functionName = spec.guarded().isHandlerFunction() ? spec.guarded().operation() : null;
        this.ignoredNames = RequestContent.ignoredNames(spec.annotation().ignore(), settings);
        this.ignoredFields = IgnoredFields.of(List.of(spec.annotation().ignore()));
    }

    public GuardSpec spec() {
        return spec;
    }

    public int maxBodySize() {
        return settings.maxBodySize();
    }

    /** Returns an empty spool with the limit for a body of this type. */
    public Spool spoolFor(@Nullable MediaType type, Buffers buffers) {
        return RequestContent.isJson(type) ? buffers.spool(maxBodySize()) : buffers.spool();
    }

    public boolean takesTokens() {
        return source.takesTokens();
    }

    public boolean takesKeys() {
        return source.takesKeys();
    }

    public String operation(String method, String route) {
        if (functionName != null) {
            return Objects.requireNonNullElse(spec.name(), functionName);
        }
        return format1Operation(method, route) + twins.suffix(this, method, route);
    }

    private String format1Operation(String method, String route) {
        String name = spec.name();
        return name != null ? name : functionName != null ? spec.guarded().signature() : method + " " + route;
    }

    /** Returns the codes with which a request can be refused, by status. */
    public Map<Integer, List<String>> refusals() {
        Idempotent annotation = spec.annotation();
        boolean byArguments = from == Idempotent.From.ARGUMENTS;
        boolean needsTenant = !annotation.tenant().isBlank() || (spec.engine().hasTenants() && !annotation.global());
        return Stream.of(
                        annotation.required() && !byArguments ? new IdemException.KeyMissing("") : null,
                        takesKeys() ? new IdemException.KeyInvalid("") : null,
                        takesTokens() ? new IdemException.TokenInvalid() : null,
                        source.admitsUnknownCallers() ? null : new IdemException.CallerUnknown(),
                        needsTenant ? new IdemException.TenantUnknown("") : null,
                        new IdemException.Duplicate(""),
                        new IdemException.InProgress(""),
                        new IdemException.OutcomeUnknown(""),
                        spec.guarded().find(DistributedLock.class) == null ? null : new IdemException.Locked(""),
                        new IdemException.TooLarge(""),
                        byArguments ? null : new IdemException.KeyReused(""),
                        new IdemException.StoreUnavailable("", null))
                .filter(Objects::nonNull)
                .collect(Collectors.groupingBy(
                        IdemException::status,
                        TreeMap::new,
                        Collectors.mapping(IdemException::code, Collectors.toList())));
    }

    /** Counts a refusal, and returns it to be thrown. */
    public IdemException refused(IncomingRequest request, IdemException refusal) {
        return spec.engine().countRefusal(operation(request.method(), request.route()), refusal);
    }

    /** Returns whether the request is known, before its body is read, to run as if there were no annotation. */
    public boolean skips(IncomingRequest request) {
        if (spec.annotation().required() || key != null || from == Idempotent.From.ARGUMENTS) {
            return false;
        }
        try {
            return source.token(request) == null && source.clientKey(request) == null;
        } catch (IdemException.KeyInvalid e) {
            // The refusal comes later, after method security has had its say.
            return false;
        }
    }

    /**
     * Makes those checks of {@link #read} that need no body, so that a large one is not read in vain. It calls the
     * application's resolvers, which may block.
     *
     * @throws IdemException if the caller is unknown, or the key is missing from the headers or malformed
     */
    public void checkHead(IncomingRequest request) {
        boolean inHeaders = takesTokens() || takesKeys();
        boolean hasToken = takesTokens() && source.headerToken(request) != null;
        boolean mayBeInBody = !inHeaders || (takesTokens() && !hasToken && request.hasFields());
        boolean hasKey = hasToken || (!mayBeInBody && source.clientKey(request) != null);
        if (!hasKey && !spec.annotation().required() && from != Idempotent.From.ARGUMENTS) {
            return;
        }
        if (!source.admitsUnknownCallers()) {
            KeySource.requireKnown(callers.of(request), spec.guarded().signature(), explained);
        }
        if (!hasKey && !mayBeInBody) {
            throw source.missing();
        }
    }

    public RequestContent content(String method, String path) {
        return new RequestContent(ignoredNames, ignoredFields, method, path);
    }

    /**
     * Returns null if the key is optional and absent.
     *
     * @param ownsToken whether an earlier try of this very call has had the request's token
     * @throws IdemException if the caller or the key is missing or malformed
     */
    @Nullable
    KeyedRequest read(
            IncomingRequest request,
            MethodInvocation invocation,
            boolean ownsToken,
            Supplier<RequestContent.Digests> content) {
        @Nullable Object[] arguments = invocation.getArguments();
        Caller ofRequest = callers.of(request);
        Map<String, @Nullable Object> extras = Collections.singletonMap("caller", ofRequest.id());
        Call.Kind kind;
        String text;
        Digest digest;
        KeyExpression.Key businessKey = null;
        try {
            if (key != null) {
                kind = Call.Kind.BUSINESS_KEY;
                businessKey = key.of(arguments, extras);
                text = businessKey == null ? null : businessKey.text();
            } else if (from == Idempotent.From.ARGUMENTS) {
                kind = Call.Kind.ARGUMENTS;
                text = "";
            } else {
                String token = source.token(request);
                boolean passedOn =
                        token != null && !ownsToken && request.state().hasSpent(token);
                kind = token != null && !passedOn ? Call.Kind.TOKEN : Call.Kind.CLIENT_KEY;
                text = token == null ? source.clientKey(request) : passedOn ? KeySource.keyFromSpent(token) : token;
            }
            if (text == null && !spec.annotation().required()) {
                return null;
            }
            if (ofRequest.id() == null && !source.admitsUnknownCallers()) {
                KeySource.requireKnown(ofRequest, spec.guarded().signature(), explained);
            }
            if (text == null) {
                throw key != null ? new IdemException.KeyMissing(key.text()) : source.missing();
            }
            // A business key may be shared by several routes. Any other key is for one resource, which the path names.
            digest = ownContent == null
                    ? content.get().current()
                    : ownContent
                            .of(key != null ? null : request.method() + " " + request.path(), arguments, extras)
                            .digest();
        } catch (IdemException refusal) {
            throw refused(request, refusal);
        }
        String operation = functionName != null && spec.name() == null
                ? CallScope.withTwinName(functionName, invocation)
                : operation(request.method(), request.route());
        Caller current = Objects.requireNonNullElse(CallContext.current().caller(), ofRequest);
        Caller inTenant = tenant.callerInTenant(operation, current, arguments, extras);
        // A token belongs to the caller that the token endpoint saw.
        Caller caller = kind == Call.Kind.TOKEN ? ofRequest : inTenant != null ? inTenant : current;
        Call call = spec.call(operation, kind, text, caller, digest);
        String format1Text = businessKey != null ? businessKey.format1Text() : text;
        return new KeyedRequest(withFormat1(call, request, format1Text, content), inTenant);
    }

    /** Adds what storage format 1 made of the call, if that may differ. */
    private Call withFormat1(
            Call call, IncomingRequest request, String format1Key, Supplier<RequestContent.Digests> content) {
        // Format 1 had no content attribute, so it has no record under an id that is made from one.
        if (ownContent != null && call.kind() == Call.Kind.ARGUMENTS) {
            return call;
        }
        String operation = format1Operation(request.method(), request.route());
        boolean same = ownContent == null
                && operation.equals(call.operation())
                && format1Key.equals(call.key())
                && content.get().format1().equals(call.content());
        return same
                ? call
                : call.withFormat1(new Call.Format1(
                        operation, format1Key, () -> content.get().format1()));
    }
}
