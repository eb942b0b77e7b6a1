package dev.idem.it.differential;

import dev.idem.it.differential.app.Ending;
import dev.idem.it.differential.neighbours.Basics;
import dev.idem.it.differential.neighbours.DynamicDataSource;
import dev.idem.it.differential.neighbours.SpringRetry;
import dev.idem.it.differential.neighbours.Trait;
import dev.idem.it.differential.neighbours.Transactions;

/** The parts of the cross that are quick enough for every build. {@link WideDifferentialTest} runs all of it. */
final class Selection {

    private Selection() {}

    /** Chooses a success, a failure in the work and a failure at the commit. */
    static boolean usual(Scenario scenario) {
        Subject subject = scenario.subject();
        if (scenario.entry().hasTransaction() && !subject.isIn(Basics.class) && !isRetryOfFailure(scenario)) {
            return false;
        }
        return switch (scenario.ending()) {
            case SUCCEEDS, THROWS_ONCE -> true;
            case VIOLATES_CONSTRAINT -> scenario.usesJpa();
            case VIOLATES_DEFERRED_CONSTRAINT -> !scenario.usesJpa();
            case THROWS_CHECKED -> subject.isIn(Transactions.class);
            case THROWS_AFTER_COMMIT -> subject.isIn(SpringRetry.class);
            case CATCHES_SQL_FAILURE -> subject.isIn(DynamicDataSource.class);
            default -> false;
        };
    }

    private static boolean isRetryOfFailure(Scenario scenario) {
        return scenario.subject().isIn(SpringRetry.class) && scenario.ending() == Ending.THROWS_ONCE;
    }

    /** Adds the other endings for the commonest layouts. Without a transaction, only a 4xx leads to another verdict. */
    static boolean thorough(Scenario scenario) {
        Subject subject = scenario.subject();
        return usual(scenario)
                || (subject.isIn(Basics.class)
                        && (!subject.has(Trait.NO_TRANSACTION) || scenario.ending() == Ending.DECLINES));
    }
}
