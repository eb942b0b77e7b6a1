package dev.idem.it.differential;

import dev.idem.it.differential.neighbours.Has;
import dev.idem.it.differential.neighbours.Trait;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.lang.reflect.Method;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** A method under test, as a member of either a service or a controller. */
record Subject(Class<?> bean, Method method) {

    static Stream<Subject> allOf(Class<?> bean) {
        return Stream.of(bean.getMethods())
                .filter(method -> method.isAnnotationPresent(Idempotent.class)
                        || method.isAnnotationPresent(DistributedLock.class))
                .sorted(Comparator.comparing(Method::getName))
                .map(method -> new Subject(bean, method));
    }

    boolean isHandler() {
        return bean.isAnnotationPresent(RestController.class);
    }

    boolean isIn(Class<?> neighbour) {
        return method.getDeclaringClass() == neighbour;
    }

    boolean has(Trait trait) {
        Has traits = method.getAnnotation(Has.class);
        return traits != null && List.of(traits.value()).contains(trait);
    }

    String path() {
        return method.getAnnotation(PostMapping.class).value()[0];
    }
}
