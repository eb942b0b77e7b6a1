package dev.idem.spring;

import dev.idem.Caller;
import java.security.Principal;
import org.jspecify.annotations.Nullable;

/** Says who is calling. Declare one as a bean for a login of your own. Tenants are a {@link TenantResolver}'s. */
@FunctionalInterface
public interface CallerResolver {

    /** Returns the caller, or null if there is none. It is also asked outside HTTP, for guarded service methods. */
    @Nullable
    Caller resolve(Request request);

    /** What is known of the call. An RPC's metadata or attachments are its headers. With no request there is only the principal of Spring Security's context. */
    interface Request {

        @Nullable
        Principal principal();

        /** Returns a header's value, or null if it is absent or was sent with different values. */
        @Nullable
        String header(String name);

        /** Returns the server's own request, such as an {@code HttpServletRequest}, or null if it is not that type. */
        <T> @Nullable T unwrap(Class<T> type);
    }
}
