package dev.idem.spring.internal.tx;

import java.lang.reflect.Method;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Seata can undo a committed transaction later, from another process, where Idem does not see it. */
final class SeataTransactions {

    private static final ClassLoader LOADER = SeataTransactions.class.getClassLoader();
    private static final List<Method> IS_ACTIVE = Stream.of("io.seata", "org.apache.seata")
            .map(root -> root + ".core.context.RootContext")
            .filter(name -> ClassUtils.isPresent(name, LOADER))
            .map(name -> ClassUtils.getMethod(ClassUtils.resolveClassName(name, LOADER), "inGlobalTransaction"))
            .toList();

    private SeataTransactions() {}

    static void requireNone() {
        for (Method isActive : IS_ACTIVE) {
            if (Boolean.TRUE.equals(ReflectionUtils.invokeMethod(isActive, null))) {
                throw new IllegalStateException("A guarded or locked call was made inside a Seata global transaction,"
                        + " whose rollback Idem cannot see. Guard a method that calls the @GlobalTransactional one.");
            }
        }
    }
}
