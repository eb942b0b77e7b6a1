package dev.idem.it.differential;

import static dev.idem.it.rig.Backend.POSTGRESQL;
import static dev.idem.it.rig.Backend.REDIS;

import dev.idem.it.differential.app.LineWriter;
import dev.idem.it.differential.neighbours.Basics;
import dev.idem.it.differential.neighbours.EarlyTransactions;
import dev.idem.it.differential.neighbours.Locks;
import dev.idem.it.differential.neighbours.SpringRetry;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestFactory;

/** A first call is the same with Idem as without it, and its repeat runs only if it left nothing behind. */
@Tag("wide")
class DifferentialTest {

    /** These have a transaction alone, a retry around one, and locks and aspects around one. */
    private static final List<Class<?>> FEW = List.of(Basics.class, SpringRetry.class, Locks.class);

    @TestFactory
    @Tag("wide")
    Stream<DynamicTest> jdbcTemplateAndMyBatisPlus() {
        return new Cross(Stack.JDBC, POSTGRESQL, REDIS)
                .tests(scenario -> scenario.writer() == LineWriter.Jdbc.class
                        ? Selection.thorough(scenario)
                        : Selection.usual(scenario) && FEW.stream().anyMatch(scenario.subject()::isIn));
    }

    @TestFactory
    Stream<DynamicTest> jpaWithOpenInView() {
        return new Cross(Stack.JPA_OPEN_IN_VIEW, POSTGRESQL, REDIS).tests(Selection::thorough);
    }

    @TestFactory
    @Tag("wide")
    Stream<DynamicTest> jpaWithoutOpenInView() {
        return new Cross(Stack.JPA, FEW, POSTGRESQL, REDIS).tests(Selection::usual);
    }

    @TestFactory
    @Tag("wide")
    Stream<DynamicTest> dynamicDataSource() {
        return new Cross(Stack.DYNAMIC_DATA_SOURCE, POSTGRESQL, REDIS).tests(Selection::usual);
    }

    @TestFactory
    Stream<DynamicTest> transactionsWithAnOrder() {
        return new Cross(Stack.JDBC, List.of(EarlyTransactions.class), POSTGRESQL, REDIS).tests(Selection::usual);
    }
}
