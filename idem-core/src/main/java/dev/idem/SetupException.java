package dev.idem;

import static dev.idem.internal.support.EnumNames.kebabCase;

import dev.idem.internal.support.Troubleshooting;
import org.jspecify.annotations.Nullable;

/**
 * A set-up that Idem cannot guard safely. It stops the application at start-up, or fails the first call if only a call
 * shows the problem. The message ends with a pointer to the entry for its {@link Kind} in {@code docs/troubleshooting.md}.
 */
public final class SetupException extends RuntimeException {

    /** What is wrong. The entry for {@code FINAL_METHOD} is named {@code final-method}, and so on. */
    public enum Kind {
        STORE_NOT_CHOSEN,
        MISSING_DEPENDENCY,
        INVALID_SETTING,
        DATABASE_SETUP,
        DATABASE_ROUTING,
        REDIS_EVICTION,
        REDIS_SETUP,
        FINAL_METHOD,
        PROXY_BYPASSED,
        KEY_NOT_DECLARED,
        INVALID_EXPRESSION,
        INVALID_ATTRIBUTES,
        CONTENT_NOT_COMPARABLE,
        UNSUPPORTED_RETURN_TYPE,
        ADVICE_ORDER,
        TRANSACTION_SETUP,
        STEPS_SETUP,
        OUTBOX_SETUP,
        BEAN_NOT_SINGLETON,
        TENANT_SETUP,
        JOB_SETUP,
        WEB_SETUP,
        RPC_SETUP,
        LISTENER_IN_DOUBT,
        LISTENER_CONTAINER,
        LISTENER_BATCH,
        LISTENER_OUTPUT
    }

    private static final long serialVersionUID = 1L;

    private final Kind kind;
    private final String problem;
    private final String fix;

    public SetupException(Kind kind, String problem, String fix) {
        this(kind, problem, fix, null);
    }

    public SetupException(Kind kind, String problem, String fix, @Nullable Throwable cause) {
        super(Troubleshooting.withPointer(problem + " " + fix, kebabCase(kind)), cause);
        this.kind = kind;
        this.problem = Troubleshooting.withoutPointer(problem);
        this.fix = fix;
    }

    public Kind kind() {
        return kind;
    }

    public String problem() {
        return problem;
    }

    public String fix() {
        return fix;
    }
}
