package dev.idem.it.differential;

import dev.idem.it.rig.Backend;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicContainer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestFactory;

/** The whole cross, of which {@link DifferentialTest} runs a part, and MariaDB as well. */
@Tag("soak")
class WideDifferentialTest {

    @TestFactory
    Stream<DynamicContainer> onPostgresqlAndRedis() {
        return onEachStack(scenario -> true, Backend.POSTGRESQL, Backend.REDIS);
    }

    /** MariaDB has no deferred constraints. */
    @TestFactory
    Stream<DynamicContainer> onMariaDb() {
        return onEachStack(scenario -> !scenario.ending().violatesDeferredConstraint(), Backend.MARIADB);
    }

    private static Stream<DynamicContainer> onEachStack(Predicate<Scenario> chosen, Backend... stores) {
        return Stream.of(Stack.values())
                .map(stack -> DynamicContainer.dynamicContainer(stack.name(), new Cross(stack, stores).tests(chosen)));
    }
}
