package dev.idem.spring.internal.caller;

import static dev.idem.SetupException.Kind.TENANT_SETUP;

import dev.idem.Caller;
import dev.idem.SetupException;
import dev.idem.Work;
import dev.idem.spring.CallerResolver;
import dev.idem.spring.TenantResolver;
import java.security.Principal;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.security.authentication.AnonymousAuthenticationToken;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.util.ClassUtils;

/**
 * Finds the caller of the code that runs on this thread, and the request that it serves. It is no {@code Supplier}, since Spring
 * Cloud Stream would take such a bean for the application's function.
 */
public final class Callers {

    private static final ThreadLocal<@Nullable Binding> BOUND = new ThreadLocal<>();

    private static final Binding THIS_THREAD = new Binding(null, null);

    public static final boolean SECURITY = ClassUtils.isPresent(
            "org.springframework.security.core.context.SecurityContextHolder", Callers.class.getClassLoader());

    /** Gives the HTTP request that this thread serves. */
    public interface Requests {
        CallerResolver.@Nullable Request current();

        /** Returns whether the request that this thread shows has ended, so that its server may have reused it for another. */
        default boolean hasEnded() {
            return false;
        }

        /** Returns whether this thread may be serving one that cannot be seen. */
        default boolean isHidden() {
            return false;
        }
    }

    /**
     * The request and the caller of work that runs on a thread which does not show them. With neither, the thread is asked.
     *
     * @param caller null if it is to be resolved from the request
     */
    public record Binding(
            CallerResolver.@Nullable Request request,
            @Nullable Caller caller) {

        public <T, E extends Throwable> @Nullable T run(Work<T, E> work) throws E {
            Runnable leave = enter();
            try {
                return work.call();
            } finally {
                leave.run();
            }
        }

        /** Binds this to the thread, and returns what restores the earlier binding. Prefer {@link #run}. */
        public Runnable enter() {
            Binding before = BOUND.get();
            BOUND.set(this);
            return () -> BOUND.set(before);
        }
    }

    private final CallerResolver resolver;
    private final @Nullable TenantResolver tenants;
    private final Requests requests;

    /** The tenants are null if the application has not said that it has any. */
    public Callers(CallerResolver resolver, @Nullable TenantResolver tenants, Requests requests) {
        this.tenants = tenants;
        this.resolver = resolver;
        this.requests = requests;
    }

    /**
     * Names callers by their principal, or by a header that a gateway sets. If a request has both, the caller is the pair
     * of them: the principal may be the gateway's own account for many users, or the header may be a signed-in user's forgery.
     */
    public static CallerResolver byPrincipalOrHeader(@Nullable String header) {
        return request -> {
            Principal principal = request.principal();
            String name =
                    Caller.of(principal == null ? null : principal.getName()).id();
            String named =
                    Caller.of(header == null ? null : request.header(header)).id();
            if (name == null || named == null || name.equals(named)) {
                return Caller.of(name != null ? name : named);
            }
            // No header can hold a line break, so none can pass for such a pair.
            return Caller.of(name + "\n" + named);
        };
    }

    /** Runs work for a request that this thread does not show. Services take the key of a {@link ServedRequest}. */
    public static <T, E extends Throwable> @Nullable T withinRequest(CallerResolver.Request request, Work<T, E> work)
            throws E {
        return new Binding(request, null).run(work);
    }

    /** Runs work for whichever caller this thread shows, and for none if it {@linkplain Requests#isHidden hides} its request. */
    public static <T, E extends Throwable> @Nullable T withinThisThread(Work<T, E> work) throws E {
        return Objects.requireNonNullElse(BOUND.get(), THIS_THREAD).run(work);
    }

    /** Returns what is bound to this thread, or null. It asks no resolver, and so never blocks. */
    public static @Nullable Binding bound() {
        return BOUND.get();
    }

    /** Returns null for Spring Security's anonymous user, whose name all unknown callers share. */
    public static @Nullable Principal signedIn(@Nullable Principal principal) {
        return SECURITY && SecurityPrincipal.isAnonymous(principal) ? null : principal;
    }

    /** Returns the user in Spring Security's context, or null. */
    public static @Nullable Principal principalOfThisThread() {
        return SECURITY ? signedIn(SecurityPrincipal.current()) : null;
    }

    public Caller get() {
        Binding bound = BOUND.get();
        if (bound != null && bound.caller != null) {
            return bound.caller;
        }
        CallerResolver.Request request = request();
        return of(request != null ? request : new OutsideHttp(principalOfThisThread()));
    }

    /** Returns the request that this thread serves, or null. */
    public @Nullable ServedRequest servedRequest() {
        boolean fromThread =
                Objects.requireNonNullElse(BOUND.get(), THIS_THREAD).equals(THIS_THREAD);
        return request() instanceof ServedRequest served && !(fromThread && requests.hasEnded()) ? served : null;
    }

    private CallerResolver.@Nullable Request request() {
        Binding bound = BOUND.get();
        if (bound == null && requests.isHidden()) {
            throw hidden();
        }
        return bound == null || bound.equals(THIS_THREAD) ? requests.current() : bound.request;
    }

    /** Returns the error for a hidden request. Treating its call as anonymous would give one user's result to the next. */
    public static IllegalStateException hidden() {
        return new IllegalStateException(
                "A guarded or locked method was called from an event loop that hides whose request it serves."
                        + " Let the method return a Mono, or call it after publishOn(Schedulers.boundedElastic()).");
    }

    public Caller of(CallerResolver.Request request) {
        Caller caller = Objects.requireNonNullElse(resolver.resolve(request), Caller.NONE);
        if (caller.tenant() == null) {
            return tenants == null ? caller : new Caller(caller.id(), tenants.resolve(request));
        }
        if (tenants == null) {
            throw new SetupException(
                    TENANT_SETUP,
                    "The CallerResolver returns a tenant, but there is neither a TenantResolver nor"
                            + " idem.tenant-header, so a job with no tenant could repeat a request's work.",
                    "Move the tenant to a TenantResolver bean, or set"
                            + " idem.tenant-header. Stored keys stay as they are.");
        }
        return caller;
    }

    /** A call that serves no request. */
    public record OutsideHttp(@Nullable Principal principal) implements CallerResolver.Request {

        @Override
        public @Nullable String header(String name) {
            return null;
        }

        @Override
        public <T> @Nullable T unwrap(Class<T> type) {
            return null;
        }
    }

    /** A class of its own, so that it is loaded only with Spring Security. */
    private static final class SecurityPrincipal {
        static @Nullable Principal current() {
            return SecurityContextHolder.getContext().getAuthentication();
        }

        static boolean isAnonymous(@Nullable Principal principal) {
            return principal instanceof AnonymousAuthenticationToken;
        }
    }
}
