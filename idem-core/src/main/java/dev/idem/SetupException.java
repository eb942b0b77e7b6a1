package dev.idem;

import org.jspecify.annotations.Nullable;

/** A set-up that cannot be guarded. It stops the application at start-up. */
public final class SetupException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    private final String problem;
    private final String fix;

    public SetupException(String problem, String fix) {
        this(problem, fix, null);
    }

    public SetupException(String problem, String fix, @Nullable Throwable cause) {
        super(problem + " " + fix, cause);
        this.problem = problem;
        this.fix = fix;
    }

    public String problem() {
        return problem;
    }

    public String fix() {
        return fix;
    }
}
