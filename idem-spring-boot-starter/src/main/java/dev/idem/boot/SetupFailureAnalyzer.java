package dev.idem.boot;

import static dev.idem.internal.support.EnumNames.kebabCase;

import dev.idem.SetupException;
import dev.idem.internal.support.Troubleshooting;
import org.springframework.boot.diagnostics.AbstractFailureAnalyzer;
import org.springframework.boot.diagnostics.FailureAnalysis;

/** Prints a bad set-up as its cause and its fix, in place of a stack trace. */
@org.springframework.core.annotation.Order(0)
final class SetupFailureAnalyzer extends AbstractFailureAnalyzer<SetupException> {

    @Override
    protected FailureAnalysis analyze(Throwable rootFailure, SetupException cause) {
        String action = Troubleshooting.withPointer(cause.fix(), kebabCase(cause.kind()));
        return new FailureAnalysis(cause.problem(), action, cause);
    }
}
