package dev.idem.it.request;

import dev.idem.it.request.Shop.Purchase;
import dev.idem.it.rig.Effects;
import dev.idem.spring.Idempotent;
import java.net.URI;
import java.util.UUID;
import java.util.concurrent.Callable;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.reactive.function.server.RouterFunction;
import org.springframework.web.reactive.function.server.RouterFunctions;
import org.springframework.web.reactive.function.server.ServerRequest;
import org.springframework.web.reactive.function.server.ServerResponse;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** The shop on WebFlux. {@link ServletShop} has the same paths. */
@RestController
@Import({Shop.class, ReactiveShop.Functions.class})
class ReactiveShop {

    private final Till till;

    ReactiveShop(Till till) {
        this.till = till;
    }

    private static <T> Mono<T> blocking(Callable<T> work) {
        return Mono.fromCallable(work).subscribeOn(Schedulers.boundedElastic());
    }

    @PostMapping("/script")
    Mono<Object> script(@RequestHeader("Script") String id) {
        return blocking(() -> Shop.Scripts.run(id));
    }

    @PostMapping("/service/{kind}")
    Mono<Effects.Done> service(@PathVariable String kind, @RequestBody Purchase order) {
        return blocking(() -> kind.equals("plain")
                ? till.unguarded(order.stubId(), order.amount())
                : till.pay(order.stubId(), order.amount()));
    }

    @Bean
    RouterFunction<ServerResponse> routes(Functions functions) {
        return RouterFunctions.route()
                .POST("/orders/{orderNo}/payment", functions::pay)
                .POST("/function/guarded", functions::guarded)
                .POST("/function/plain", functions::plain)
                .POST("/function/optional", functions::optional)
                .POST("/function/form", functions::form)
                .POST(
                        "/function/rebuilt",
                        request -> request.bodyToMono(String.class)
                                .flatMap(body -> functions.guarded(
                                        ServerRequest.from(request).body(body).build())))
                .POST(
                        "/function/script",
                        request ->
                                script(request.headers().firstHeader("Script")).flatMap(ServerResponse.ok()::bodyValue))
                .filter((request, next) -> {
                    Events.ALL.add("filter begins");
                    return next.handle(request)
                            .doOnNext(response -> Events.ALL.add("filter sees " + response.statusCode()))
                            .doOnError(thrown -> Events.ALL.add("filter sees " + thrown));
                })
                .onError(
                        ArithmeticException.class,
                        (thrown, request) -> ServerResponse.status(418).bodyValue(thrown.getMessage()))
                .build();
    }

    static class Functions {

        private final Effects effects;

        Functions(Effects effects) {
            this.effects = effects;
        }

        @Idempotent(key = "#request.pathVariable('orderNo')")
        Mono<ServerResponse> pay(ServerRequest request) {
            return request.bodyToMono(String.class)
                    .flatMap(ServerResponse.created(URI.create("/payments/" + UUID.randomUUID()))::bodyValue);
        }

        @Idempotent
        Mono<ServerResponse> guarded(ServerRequest request) {
            return plain(request);
        }

        @Idempotent(required = false)
        Mono<ServerResponse> optional(ServerRequest request) {
            return plain(request);
        }

        @Idempotent
        Mono<ServerResponse> form(ServerRequest request) {
            return request.formData()
                    .flatMap(form -> blocking(() -> effects.make(form.getFirst("stubId"))))
                    .flatMap(ServerResponse.ok()::bodyValue);
        }

        Mono<ServerResponse> plain(ServerRequest request) {
            return request.bodyToMono(Purchase.class)
                    .flatMap(order -> blocking(() -> Events.work(effects, order.stubId())))
                    .flatMap(ServerResponse.ok().header("Shop", "open")::bodyValue);
        }
    }
}
