package dev.idem.spring;

import org.jspecify.annotations.Nullable;

/**
 * Says which tenant a call is for. Declaring one as a bean says that the application has tenants, so that a guarded or
 * locked call whose tenant is unknown runs nothing.
 */
@FunctionalInterface
public interface TenantResolver {
    /** Returns the tenant, or null if it is unknown. It is also asked outside HTTP, for services, jobs and listeners. */
    @Nullable
    String resolve(CallerResolver.Request request);
}
