package dev.idem.it.request;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Effects.Done;
import dev.idem.it.rig.Stub;
import dev.idem.spring.CallerResolver;
import dev.idem.spring.Idempotent;
import graphql.GraphQLError;
import java.io.IOException;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import org.aspectj.lang.ProceedingJoinPoint;
import org.aspectj.lang.annotation.Around;
import org.aspectj.lang.annotation.Aspect;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.core.annotation.Order;
import org.springframework.graphql.data.method.annotation.Argument;
import org.springframework.graphql.data.method.annotation.GraphQlExceptionHandler;
import org.springframework.graphql.data.method.annotation.MutationMapping;
import org.springframework.graphql.execution.DataFetcherExceptionResolver;
import org.springframework.http.ResponseEntity;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.retry.annotation.EnableRetry;
import org.springframework.stereotype.Controller;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import reactor.core.publisher.Mono;

/** The beans that the application has on both web stacks. */
@EnableRetry
@Import({
    Till.class,
    Refunds.class,
    ShopMutations.class,
    Shop.Scripts.class,
    Shop.Mutations.class,
    Shop.ByKey.class,
    Shop.CatchingMutations.class,
    Shop.Failures.class,
    Shop.OuterRetry.class
})
class Shop {

    record Purchase(String stubId, int amount) {}

    Shop(JdbcTemplate jdbc) {
        jdbc.execute("CREATE TABLE refund (id VARCHAR(64), order_no VARCHAR(64), cents INT)");
        jdbc.execute("CREATE TABLE payment (id VARCHAR(64), order_no VARCHAR(64), cents INT)");
        jdbc.execute("CREATE TABLE coupon_claim (id VARCHAR(64), coupon VARCHAR(64))");
    }

    /** The user whom the application's own code has signed in, after the request had begun. */
    private static final ThreadLocal<String> SIGNED_IN = new ThreadLocal<>();

    @Bean
    CallerResolver callers() {
        return request -> Caller.of(SIGNED_IN.get() != null ? SIGNED_IN.get() : request.header("User-Id"));
    }

    /** Takes every exception of a field that has the alias "caught". */
    @Bean
    DataFetcherExceptionResolver catchAll() {
        return DataFetcherExceptionResolver.forSingleError(
                (thrown, field) -> Objects.equals(field.getField().getAlias(), "caught")
                        ? GraphQLError.newError().message("Sorry").build()
                        : null);
    }

    @Controller
    static class CatchingMutations {

        @MutationMapping
        @Idempotent
        Integer handled(@Argument String stubId) throws Exception {
            return Stub.run(stubId);
        }

        @GraphQlExceptionHandler
        GraphQLError any(Exception thrown) {
            return GraphQLError.newError().message("Sorry").build();
        }

        @GraphQlExceptionHandler
        GraphQLError leaveToIdem(IdemException refusal) {
            return null;
        }
    }

    /** Runs the code that a test has given it, and that the request names in its header Script. */
    @RestController
    static class Scripts {

        private static final Map<String, Callable<?>> ALL = new ConcurrentHashMap<>();

        static String add(Callable<?> script) {
            String id = UUID.randomUUID().toString();
            ALL.put(id, script);
            return id;
        }

        static Object run(String id) throws Exception {
            return ALL.get(id).call();
        }

        @PostMapping("/mono")
        Mono<?> mono(@RequestHeader("Script") String id) throws Exception {
            return (Mono<?>) run(id);
        }

        /** A failure frees its key, so that a retry reaches the services again. */
        @PostMapping("/guarded")
        @Idempotent(retryOn = IllegalStateException.class)
        Object guarded(@RequestHeader("Script") String id) throws Exception {
            return run(id);
        }

        @PostMapping("/retried")
        @Idempotent
        @Transactional
        Object retriedFromOutside(@RequestHeader("Script") String id) throws Exception {
            return run(id);
        }

        @PostMapping("/also-a-service")
        @Idempotent(from = Idempotent.From.HEADER)
        Integer alsoAService(@RequestHeader("Stub") String stubId) throws Exception {
            return Stub.run(stubId);
        }
    }

    /** Its order puts it outside the guard. */
    @Aspect
    @Order(0)
    static class OuterRetry {

        @Around("execution(* dev.idem.it.request..*.retriedFromOutside(..))")
        Object retry(ProceedingJoinPoint call) throws Throwable {
            try {
                return call.proceed();
            } catch (IllegalStateException e) {
                return call.proceed();
            }
        }
    }

    @Controller
    static class Mutations {

        private final Effects effects;
        private final Till till;
        private final ByKey byKey;

        Mutations(Effects effects, Till till, ByKey byKey) {
            this.effects = effects;
            this.till = till;
            this.byKey = byKey;
        }

        @MutationMapping
        @Idempotent
        @Transactional
        Done guarded(@Argument String stubId, @Argument int amount) throws Exception {
            return Events.work(effects, stubId);
        }

        @MutationMapping
        @Transactional
        Done plain(@Argument String stubId, @Argument int amount) throws Exception {
            return Events.work(effects, stubId);
        }

        @MutationMapping
        Mono<Done> later(@Argument String stubId) {
            return till.later(stubId);
        }

        @MutationMapping
        Callable<Done> elsewhere(@Argument String stubId) {
            return () -> till.pay(stubId, 1);
        }

        @MutationMapping
        Done signedIn(@Argument String user, @Argument String stubId) throws Exception {
            SIGNED_IN.set(user);
            try {
                return byKey.make(stubId);
            } finally {
                SIGNED_IN.remove();
            }
        }

        @MutationMapping
        Callable<Done> signedInElsewhere(@Argument String user, @Argument String stubId) {
            return () -> signedIn(user, stubId);
        }

        @MutationMapping
        Callable<Done> elsewhereByKey(@Argument String stubId) {
            return () -> byKey.make(stubId);
        }
    }

    static class ByKey {

        private final Effects effects;

        ByKey(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(key = "#stubId")
        Done make(String stubId) throws Exception {
            return effects.make(stubId);
        }
    }

    @RestControllerAdvice
    static class Failures {

        @ExceptionHandler({IllegalStateException.class, IOException.class})
        ResponseEntity<String> failed(Exception thrown) {
            Events.ALL.add("exception handler: " + thrown);
            return ResponseEntity.status(502).body(thrown.getMessage());
        }
    }
}
