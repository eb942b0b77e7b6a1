package dev.idem.manual.graphql;

import dev.idem.IdemException;
import graphql.GraphQLError;
import org.jspecify.annotations.Nullable;
import org.springframework.graphql.data.method.annotation.GraphQlExceptionHandler;
import org.springframework.graphql.execution.ErrorType;
import org.springframework.web.bind.annotation.ControllerAdvice;

@ControllerAdvice
public class MutationErrors {

    @GraphQlExceptionHandler
    public GraphQLError anyFailure(Exception failure) {
        return GraphQLError.newError()
                .errorType(ErrorType.INTERNAL_ERROR)
                .message("Something went wrong.")
                .build();
    }

    @GraphQlExceptionHandler
    public @Nullable GraphQLError leaveToIdem(IdemException exception) {
        return null;
    }
}
