package dev.idem.it.differential;

import static dev.idem.it.rig.Backend.POSTGRESQL;
import static dev.idem.it.rig.Backend.REDIS;

import dev.idem.it.differential.neighbours.Spring7;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

/** The part of {@link DifferentialTest} that compiles on Boot 4 alone. */
class Spring7DifferentialTest {

    @TestFactory
    Stream<DynamicTest> jdbcTemplateAndMyBatisPlus() {
        return new Cross(Stack.JDBC, List.of(Spring7.class), POSTGRESQL, REDIS).tests(Selection::usual);
    }

    @TestFactory
    Stream<DynamicTest> jpaWithOpenInView() {
        return new Cross(Stack.JPA_OPEN_IN_VIEW, List.of(Spring7.class), POSTGRESQL, REDIS).tests(Selection::usual);
    }
}
