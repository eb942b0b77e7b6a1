package dev.idem.it.differential;

import dev.idem.it.differential.app.Ending;
import dev.idem.it.differential.app.Entry;
import dev.idem.it.differential.app.LineWriter;
import dev.idem.it.rig.Backend;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.bind.annotation.RestController;

/** Turns one stack's scenarios into tests. Its applications run until the last of those tests has ended. */
final class Cross {

    private static final Predicate<String> NAMED =
            Pattern.compile(System.getProperty("scenario", "")).asPredicate();

    private final Stack stack;
    private final List<Class<?>> beans;
    private final List<Backend> stores;

    Cross(Stack stack, Backend... stores) {
        this(stack, stack.neighbours(), stores);
    }

    /** The first of the stores must be a database, which the application without Idem then uses too. */
    Cross(Stack stack, List<Class<?>> neighbours, Backend... stores) {
        this.stack = stack;
        this.beans = neighbours.stream().flatMap(Cross::withHandlers).toList();
        this.stores = List.of(stores);
    }

    Stream<DynamicTest> tests(Predicate<Scenario> chosen) {
        List<Scenario> scenarios = scenarios().stream()
                .filter(chosen)
                .filter(scenario -> NAMED.test(scenario + " on " + stack))
                .toList();
        if (scenarios.isEmpty()) {
            return Stream.empty();
        }
        Instance withoutIdem = Instance.withoutIdem(stack, stores.get(0), beans);
        Map<Backend, Instance> withIdem = new EnumMap<>(Backend.class);
        stores.forEach(store -> withIdem.put(store, Instance.withIdem(stack, store, beans)));
        return scenarios.stream()
                .flatMap(scenario -> testsOf(scenario, withoutIdem, withIdem))
                .onClose(() -> {
                    withIdem.values().forEach(Instance::close);
                    withoutIdem.close();
                });
    }

    private static Stream<Class<?>> withHandlers(Class<?> neighbour) {
        return Stream.concat(
                Stream.of(neighbour),
                Stream.of(neighbour.getClasses()).filter(nested -> nested.isAnnotationPresent(RestController.class)));
    }

    private List<Scenario> scenarios() {
        List<Scenario> all = new ArrayList<>();
        for (Subject subject : beans.stream().flatMap(Subject::allOf).toList()) {
            for (Entry entry : stack.entries()) {
                for (Class<? extends LineWriter> writer : stack.writers()) {
                    for (Ending ending : Ending.values()) {
                        all.add(new Scenario(subject, entry, writer, ending));
                    }
                }
            }
        }
        return all.stream().filter(Scenario::isPossible).toList();
    }

    private Stream<DynamicTest> testsOf(Scenario scenario, Instance withoutIdem, Map<Backend, Instance> withIdem) {
        // A scenario can run only once on each application, so all stores share its one run without Idem.
        Supplier<Observation.Pair> expected = SingletonSupplier.of(() -> withoutIdem.run(scenario));
        return stores.stream().map(store -> {
            String name = scenario + " on " + stack + " with " + store;
            return DynamicTest.dynamicTest(name, () -> {
                Comparison comparison = new Comparison(
                        name,
                        scenario,
                        store,
                        expected.get(),
                        withIdem.get(store).run(scenario));
                comparison.check();
            });
        });
    }
}
