package dev.idem.spi;

import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one locked call asks for.
 *
 * @param tenant null for a lock that belongs to no tenant
 * @param endsWithCommit whether the work is one transaction, so that nothing follows the check before its commit
 */
public record LockRequest(
        String name,
        List<String> keys,
        @Nullable String tenant,
        Duration waitFor,
        Duration maxRunTime,
        boolean endsWithCommit) {}
