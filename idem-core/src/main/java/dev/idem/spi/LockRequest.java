package dev.idem.spi;

import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one locked call asks for.
 *
 * @param tenant the caller's, or null if it is unknown
 * @param global whether all tenants share the lock, so that the call needs no tenant
 * @param endsWithCommit whether the work is one transaction, so that nothing follows the check before its commit
 */
public record LockRequest(
        String name,
        List<String> keys,
        @Nullable String tenant,
        boolean global,
        Duration waitFor,
        Duration maxRunTime,
        boolean endsWithCommit) {}
