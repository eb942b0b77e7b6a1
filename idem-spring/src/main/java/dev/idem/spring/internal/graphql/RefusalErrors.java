package dev.idem.spring.internal.graphql;

import dev.idem.IdemException;
import dev.idem.spring.internal.http.Problems;
import graphql.GraphQLError;
import graphql.GraphqlErrorBuilder;
import graphql.schema.DataFetchingEnvironment;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.core.Ordered;
import org.springframework.graphql.execution.DataFetcherExceptionResolverAdapter;
import org.springframework.graphql.execution.ErrorType;

/** Writes a refusal as the error of its field. It comes before the application's resolvers, which may take every exception. */
public final class RefusalErrors extends DataFetcherExceptionResolverAdapter implements Ordered {

    /** Leaves room for a resolver that is written for refusals. */
    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE + 1;
    }

    @Override
    protected @Nullable GraphQLError resolveToSingleError(Throwable thrown, DataFetchingEnvironment field) {
        if (!(thrown instanceof IdemException refusal)) {
            return null;
        }
        Problems.logOutage(refusal);
        Map<String, Object> extensions = new LinkedHashMap<>();
        extensions.put("code", refusal.code());
        refusal.retryAfter().ifPresent(wait -> extensions.put("retryAfter", Long.valueOf(Problems.seconds(wait))));
        // The builder takes a format, and the application's message may hold a percent sign.
        return GraphqlErrorBuilder.newError(field)
                .message("%s", refusal.userMessage(Objects.requireNonNullElse(field.getLocale(), Locale.ENGLISH)))
                .errorType(typeOf(refusal))
                .extensions(extensions)
                .build();
    }

    private static ErrorType typeOf(IdemException refusal) {
        if (refusal instanceof IdemException.CallerUnknown) {
            return ErrorType.UNAUTHORIZED;
        }
        return refusal instanceof IdemException.StoreUnavailable ? ErrorType.INTERNAL_ERROR : ErrorType.BAD_REQUEST;
    }
}
