package dev.idem.it.differential.neighbours;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/** Asks for up to three aspects around a method, and says what each does. They are in {@link OrderedAspects}. */
final class Advised {

    private Advised() {}

    /** What an aspect does, besides recording its entry and exit and setting the tenant. */
    enum Action {
        PROCEEDS,
        /** It answers the first call with a 403, and does not proceed. */
        REFUSES_FIRST_CALL,
        THROWS_AFTERWARDS,
        CHANGES_RESULT,
        /** It turns the application's exception into a result, as envelopes with an error code do. */
        CATCHES,
        RETRIES,
        BEGINS_TRANSACTION
    }

    /** This aspect stands outside all other advice. */
    @Retention(RetentionPolicy.RUNTIME)
    @interface High {
        Action value() default Action.PROCEEDS;
    }

    /** This aspect stands directly outside the transaction. */
    @Retention(RetentionPolicy.RUNTIME)
    @interface Low {
        Action value() default Action.PROCEEDS;
    }

    /** This aspect has no order, which puts it inside the transaction. */
    @Retention(RetentionPolicy.RUNTIME)
    @interface Unordered {
        Action value() default Action.PROCEEDS;
    }
}
