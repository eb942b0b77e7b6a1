package dev.idem.spring.internal.method;

import static dev.idem.SetupException.Kind.STEPS_SETUP;

import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import dev.idem.spring.internal.type.Credentials;
import org.jspecify.annotations.Nullable;

/** Refuses at start-up the methods that cannot have steps, or cannot be resumed. */
final class StepRules {

    private StepRules() {}

    static void check(GuardedMethod guarded, Idempotent annotation, @Nullable DeclaredTransaction transaction) {
        boolean steps = annotation.effects() == Idempotent.Effects.STEPS;
        boolean resumes = !annotation.resumeWithin().isBlank();
        if (!steps && !resumes) {
            return;
        }
        String feature = steps ? "effects = STEPS" : "resumeWithin";
        if (AsyncReturnKind.of(guarded.returnType()) != AsyncReturnKind.NONE) {
            throw guarded.refuse(
                    STEPS_SETUP,
                    "it has " + feature + ", but "
                            + (guarded.isSuspending()
                                    ? "it is a suspend function."
                                    : "its work goes on after it returns."),
                    "Guard the blocking method that does the work.");
        }
        if (annotation.from() == Idempotent.From.ARGUMENTS || !annotation.required()) {
            throw guarded.refuse(
                    STEPS_SETUP,
                    "it has " + feature + ", so each call needs a key of its own.",
                    "Remove from = ARGUMENTS and required = false.");
        }
        if (steps) {
            checkSteps(guarded, annotation, transaction);
        }
        if (resumes) {
            checkResumption(guarded, annotation, steps);
        }
    }

    private static void checkSteps(
            GuardedMethod guarded, Idempotent annotation, @Nullable DeclaredTransaction transaction) {
        if ((transaction != null && transaction.alwaysHasOne())
                || guarded.hasOnMethodOrClass("com.baomidou.dynamic.datasource.annotation.DSTransactional")) {
            throw guarded.refuse(
                    STEPS_SETUP,
                    "it has both steps and a transaction, but a rollback could not undo a finished step.",
                    "Put its writes into transaction steps, and remove @Transactional. If that is"
                            + " on the class, give the method the propagation NOT_SUPPORTED.");
        }
        if (!annotation.recover().isBlank() || annotation.whenInDoubt() == Idempotent.WhenInDoubt.RERUN) {
            throw guarded.refuse(
                    STEPS_SETUP,
                    "it has steps, and also recover or whenInDoubt = RERUN.",
                    "Keep the steps and remove the other attribute. A remote"
                            + " step can ask the other system what happened.");
        }
    }

    private static void checkResumption(GuardedMethod guarded, Idempotent annotation, boolean steps) {
        if (!steps && annotation.recover().isBlank()) {
            throw guarded.refuse(
                    STEPS_SETUP,
                    "it has resumeWithin, but nothing tells Idem how far a call has got.",
                    "Give it effects = STEPS, or a recover method.");
        }
        if (guarded.isRequestHandler()) {
            throw guarded.refuse(
                    STEPS_SETUP,
                    "it has resumeWithin, but Idem cannot repeat a request without its client.",
                    "Move the work and resumeWithin to a service method that the handler calls.");
        }
        if (annotation.name().isBlank()) {
            throw guarded.refuse(
                    STEPS_SETUP,
                    "it has resumeWithin but no name, so its unfinished calls"
                            + " could not be resumed if the method were renamed.",
                    "Give it a name, such as name = \"checkout\".");
        }
        for (Class<?> type : guarded.method().getParameterTypes()) {
            if (Credentials.include(type)) {
                throw guarded.refuse(
                        STEPS_SETUP,
                        "resumeWithin stores its arguments, and a " + type.getSimpleName() + " may hold a credential.",
                        "Pass the user's id instead.");
            }
        }
    }
}
