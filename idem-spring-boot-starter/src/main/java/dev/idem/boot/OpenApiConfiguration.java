package dev.idem.boot;

import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.HandlerRules;
import dev.idem.spring.internal.http.HttpSettings;
import io.swagger.v3.oas.models.Operation;
import io.swagger.v3.oas.models.PathItem;
import io.swagger.v3.oas.models.headers.Header;
import io.swagger.v3.oas.models.media.Content;
import io.swagger.v3.oas.models.media.IntegerSchema;
import io.swagger.v3.oas.models.media.MediaType;
import io.swagger.v3.oas.models.media.ObjectSchema;
import io.swagger.v3.oas.models.media.Schema;
import io.swagger.v3.oas.models.media.StringSchema;
import io.swagger.v3.oas.models.parameters.HeaderParameter;
import io.swagger.v3.oas.models.responses.ApiResponse;
import io.swagger.v3.oas.models.responses.ApiResponses;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Objects;
import org.springdoc.core.customizers.GlobalOpenApiCustomizer;
import org.springdoc.core.customizers.GlobalOperationCustomizer;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Adds the headers and problems of guarded operations to springdoc's document, and the token endpoint. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication
@ConditionalOnClass(GlobalOperationCustomizer.class)
class OpenApiConfiguration {

    @Bean
    GlobalOperationCustomizer idemOpenApiOperations(ObjectProvider<GuardedHandlers> handlers) {
        return (operation, handler) -> {
            handlers.ifAvailable(all -> {
                HandlerRules rules = all.rulesFor(handler);
                if (rules != null) {
                    addHeaders(operation, rules, all.settings());
                    addResponses(operation, rules);
                }
            });
            return operation;
        };
    }

    @Bean
    GlobalOpenApiCustomizer idemOpenApiTokens(IdemProperties properties) {
        String path = properties.token().path();
        String header = properties.token().header();
        return document -> {
            boolean used = document.getPaths() != null
                    && document.getPaths().values().stream()
                            .flatMap(item -> item.readOperations().stream())
                            .anyMatch(operation -> hasHeader(operation, header));
            if (used && !path.isBlank()) {
                Schema<?> token = new ObjectSchema()
                        .addProperty("token", new StringSchema())
                        .addProperty("expiresAt", new StringSchema().format("date-time"));
                ApiResponse issued = new ApiResponse()
                        .description("A token for one request")
                        .content(new Content().addMediaType("application/json", new MediaType().schema(token)));
                document.path(
                        path,
                        new PathItem()
                                .get(new Operation()
                                        .operationId("createIdempotentToken")
                                        .responses(new ApiResponses().addApiResponse("200", issued))));
            }
        };
    }

    private static void addHeaders(Operation operation, HandlerRules rules, HttpSettings settings) {
        boolean either = rules.takesKeys() && rules.takesTokens();
        boolean required = rules.spec().annotation().required();
        if (rules.takesKeys() && !hasHeader(operation, settings.keyHeader())) {
            operation.addParametersItem(new HeaderParameter()
                    .name(settings.keyHeader())
                    .required(required && !either)
                    .description("A new key, such as a UUID, for each request, and the same for its retries."
                            + (required && either ? " Send this or " + settings.tokenHeader() + "." : ""))
                    .schema(new StringSchema().minLength(1).maxLength(255)));
        }
        if (rules.takesTokens() && !hasHeader(operation, settings.tokenHeader())) {
            operation.addParametersItem(new HeaderParameter()
                    .name(settings.tokenHeader())
                    .required(required && !either)
                    .description("A one-time token. A form may send it as the field " + settings.tokenField() + ".")
                    .schema(new StringSchema()));
        }
    }

    private static void addResponses(Operation operation, HandlerRules rules) {
        ApiResponses responses = Objects.requireNonNullElseGet(operation.getResponses(), ApiResponses::new);
        operation.setResponses(responses);
        responses.forEach((status, response) -> {
            if (status.startsWith("2") && response.get$ref() == null) {
                response.addHeaderObject(
                        HttpSettings.REPLAYED, header("Is true if this is the stored response to an earlier request."));
            }
        });
        rules.refusals().forEach((status, codes) -> {
            ApiResponse response = responses.get(status.toString());
            if (response != null && response.get$ref() != null) {
                return;
            }
            // A copy, since springdoc shares the responses of exception handlers among operations.
            ApiResponse own = new ApiResponse()
                    .description((response == null || response.getDescription() == null
                                    ? ""
                                    : response.getDescription() + ", or ")
                            + "refused as " + String.join(", ", codes))
                    .content(new Content());
            if (response != null) {
                own.getContent().putAll(Objects.requireNonNullElseGet(response.getContent(), Content::new));
                own.setHeaders(response.getHeaders() == null ? null : new LinkedHashMap<>(response.getHeaders()));
            }
            own.getContent().putIfAbsent("application/problem+json", new MediaType().schema(problem(codes)));
            if (status == 409 || status == 503) {
                own.addHeaderObject("Retry-After", header("Seconds after which the same request may succeed."));
            }
            responses.addApiResponse(status.toString(), own);
        });
    }

    private static Schema<?> problem(List<String> codes) {
        return new ObjectSchema()
                .addProperty("type", new StringSchema())
                .addProperty("title", new StringSchema())
                .addProperty("status", new IntegerSchema())
                .addProperty("detail", new StringSchema())
                .addProperty("code", new StringSchema()._enum(codes));
    }

    private static Header header(String description) {
        return new Header().description(description).schema(new StringSchema());
    }

    private static boolean hasHeader(Operation operation, String name) {
        return operation.getParameters() != null
                && operation.getParameters().stream()
                        .anyMatch(each -> "header".equals(each.getIn()) && name.equalsIgnoreCase(each.getName()));
    }
}
