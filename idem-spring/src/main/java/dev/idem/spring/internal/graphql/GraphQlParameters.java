package dev.idem.spring.internal.graphql;

import static dev.idem.SetupException.Kind.CONTENT_NOT_COMPARABLE;

import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.aop.MethodAdapter;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import graphql.GraphQLContext;
import graphql.schema.DataFetchingEnvironment;
import graphql.schema.DataFetchingFieldSelectionSet;
import java.util.List;
import java.util.Set;
import org.aopalliance.intercept.MethodInterceptor;
import org.dataloader.DataLoader;
import org.jspecify.annotations.Nullable;

/** Refuses a GraphQL controller method that would compare an object of the execution, which no two requests have in common. */
public final class GraphQlParameters implements MethodAdapter {

    private static final Set<Class<?>> OF_THE_EXECUTION = Set.of(
            DataFetchingEnvironment.class, DataFetchingFieldSelectionSet.class, GraphQLContext.class, DataLoader.class);

    /** Returns null, so that the method is guarded as a service. */
    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        GuardedMethod guarded = spec.guarded();
        Idempotent annotation = spec.annotation();
        if (!guarded.isGraphQlHandler() || !annotation.content().isBlank()) {
            return null;
        }
        List<Class<?>> types = guarded.parameterTypes();
        for (int i = 0; i < types.size(); i++) {
            String name = guarded.lacksParameterNames()
                    ? "p" + i
                    : guarded.parameterNames().get(i);
            if (OF_THE_EXECUTION.contains(types.get(i))
                    && !List.of(annotation.ignore()).contains(name)) {
                throw guarded.refuse(
                        CONTENT_NOT_COMPARABLE,
                        "its parameter '" + name + "' belongs to one execution, and cannot be compared between calls.",
                        "Add ignore = \"" + name + "\". If the method reads its arguments from there, use the"
                                + " content attribute to say what is compared.");
            }
        }
        return null;
    }
}
