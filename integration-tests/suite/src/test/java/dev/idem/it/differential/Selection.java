package dev.idem.it.differential;

import dev.idem.it.differential.neighbours.Basics;
import dev.idem.it.differential.neighbours.Trait;
import dev.idem.it.differential.neighbours.Transactions;

/** The parts of the cross that are quick enough for every build. {@link WideDifferentialTest} runs all of it. */
final class Selection {

    private Selection() {}

    /** Chooses a success, a failure in the work and a failure at the commit. */
    static boolean usual(Scenario scenario) {
        if (scenario.entry().hasTransaction() && !scenario.subject().isIn(Basics.class)) {
            return false;
        }
        return switch (scenario.ending()) {
            case SUCCEEDS, THROWS_ONCE -> true;
            case VIOLATES_CONSTRAINT -> scenario.usesJpa();
            case VIOLATES_DEFERRED_CONSTRAINT -> !scenario.usesJpa();
            case THROWS_CHECKED -> scenario.subject().isIn(Transactions.class);
            default -> false;
        };
    }

    /** Adds every other ending for the commonest layouts. */
    static boolean thorough(Scenario scenario) {
        Subject subject = scenario.subject();
        boolean common =
                subject.isIn(Basics.class) && !(scenario.entry().hasTransaction() && subject.has(Trait.NO_TRANSACTION));
        return common || usual(scenario);
    }
}
