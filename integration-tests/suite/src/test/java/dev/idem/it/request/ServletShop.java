package dev.idem.it.request;

import dev.idem.it.request.Shop.Purchase;
import dev.idem.it.rig.Effects;
import dev.idem.spring.Idempotent;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.function.RouterFunction;
import org.springframework.web.servlet.function.RouterFunctions;
import org.springframework.web.servlet.function.ServerRequest;
import org.springframework.web.servlet.function.ServerResponse;

/** The shop on Spring MVC. {@link ReactiveShop} has the same paths. */
@RestController
@Import({Shop.class, PaymentHandler.class, ServletShop.Functions.class})
class ServletShop {

    private final Till till;

    ServletShop(Till till) {
        this.till = till;
    }

    @PostMapping("/script")
    Object script(@RequestHeader("Script") String id) throws Exception {
        return Shop.Scripts.run(id);
    }

    @PostMapping("/service/{kind}")
    Effects.Done service(@PathVariable String kind, @RequestBody Purchase order) throws Exception {
        return kind.equals("plain")
                ? till.unguarded(order.stubId(), order.amount())
                : till.pay(order.stubId(), order.amount());
    }

    @Bean
    RouterFunction<ServerResponse> paymentRoutes(PaymentHandler payments) {
        return RouterFunctions.route()
                .POST("/orders/{orderNo}/payment", payments::pay)
                .build();
    }

    @Bean
    RouterFunction<ServerResponse> routes(Functions functions) {
        return RouterFunctions.route()
                .POST("/function/guarded", functions::guarded)
                .POST("/function/plain", functions::plain)
                .POST("/function/optional", functions::optional)
                .POST("/function/by-body", functions::byBody)
                .POST("/function/form", functions::form)
                .POST(
                        "/function/rebuilt",
                        request -> functions.guarded(ServerRequest.from(request)
                                .body(request.body(String.class))
                                .build()))
                .POST(
                        "/function/script",
                        request -> ServerResponse.ok()
                                .body(Shop.Scripts.run(request.headers().firstHeader("Script"))))
                .filter((request, next) -> {
                    Events.ALL.add("filter begins");
                    try {
                        ServerResponse response = next.handle(request);
                        Events.ALL.add("filter sees " + response.statusCode());
                        return response;
                    } catch (Exception thrown) {
                        Events.ALL.add("filter sees " + thrown);
                        throw thrown;
                    }
                })
                .onError(
                        ArithmeticException.class,
                        (thrown, request) -> ServerResponse.status(418).body(thrown.getMessage()))
                .build();
    }

    static class Functions {

        private final Effects effects;

        Functions(Effects effects) {
            this.effects = effects;
        }

        @Idempotent
        @Transactional
        ServerResponse guarded(ServerRequest request) throws Exception {
            return plain(request);
        }

        @Idempotent(required = false)
        ServerResponse optional(ServerRequest request) throws Exception {
            return plain(request);
        }

        @Idempotent(key = "#request.body(T(dev.idem.it.rig.Effects$Job)).stubId()")
        ServerResponse byBody(ServerRequest request) throws Exception {
            return plain(request);
        }

        @Idempotent
        ServerResponse form(ServerRequest request) throws Exception {
            return ServerResponse.ok().body(effects.make(request.param("stubId").orElseThrow()));
        }

        @Transactional
        ServerResponse plain(ServerRequest request) throws Exception {
            return ServerResponse.ok()
                    .header("Shop", "open")
                    .body(Events.work(effects, request.body(Purchase.class).stubId()));
        }
    }
}
