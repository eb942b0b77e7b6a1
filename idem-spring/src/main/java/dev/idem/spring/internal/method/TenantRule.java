package dev.idem.spring.internal.method;

import static dev.idem.SetupException.Kind.INVALID_ATTRIBUTES;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.spi.Engine;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;

/** The {@code tenant} attribute of an annotation, which names the tenant of a call in place of the caller's own. */
public final class TenantRule {

    private final Engine engine;
    private final @Nullable KeyExpression expression;

    /** The extra variables are those that the adapter gives the expression. */
    public TenantRule(
            BeanFactory beans,
            Engine engine,
            GuardedMethod guarded,
            String tenant,
            boolean global,
            Set<String> extras) {
        if (global && !tenant.isBlank()) {
            throw guarded.refuse(INVALID_ATTRIBUTES, "it has both tenant and global.", "Keep one.");
        }
        this.engine = engine;
        this.expression = tenant.isBlank() ? null : new KeyExpression(beans, guarded, "tenant", tenant, extras);
    }

    public boolean uses(String extra) {
        return expression != null && expression.uses(extra);
    }

    /**
     * Returns the caller in the tenant that the annotation names, or null if it names none.
     *
     * @throws IdemException.TenantUnknown if the expression gives nothing
     */
    public @Nullable Caller callerInTenant(
            String operation, Caller caller, @Nullable Object[] arguments, Map<String, @Nullable Object> extras) {
        if (expression == null) {
            return null;
        }
        KeyExpression.Key tenant = expression.of(arguments, extras);
        if (tenant == null) {
            throw engine.countRefusal(operation, new IdemException.TenantUnknown(operation));
        }
        return new Caller(caller.id(), tenant.text());
    }
}
