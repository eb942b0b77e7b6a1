package dev.idem.bench.ways;

import dev.idem.bench.Testbed;
import dev.idem.bench.app.Business;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import dev.idem.spring.client.IdempotencyCapability;
import feign.Client;
import feign.Feign;
import feign.Headers;
import feign.Param;
import feign.RequestLine;
import feign.Retryer;
import java.util.List;
import java.util.function.Consumer;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.Environment;
import org.springframework.graphql.data.method.annotation.Argument;
import org.springframework.graphql.data.method.annotation.MutationMapping;
import org.springframework.stereotype.Controller;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.function.RouterFunction;
import org.springframework.web.servlet.function.RouterFunctions;
import org.springframework.web.servlet.function.ServerRequest;
import org.springframework.web.servlet.function.ServerResponse;

/** The ways in over HTTP. Feign is the client for all, and has Idem's capability only where that is what is measured. */
@Import({Http.Handlers.class, Http.Orders.class, Http.Functions.class, Http.Mutations.class})
class Http {
    private static final String ORDER = "{\"sku\":\"book\",\"quantity\":1}";

    record Order(String sku, int quantity) {}

    @Headers({"Content-Type: application/json", "Accept: application/json", "User-Id: alice"})
    interface Shop {
        @RequestLine("POST /{path}")
        @Headers("Idempotency-Key: {key}")
        String post(@Param("path") String path, @Param("key") String key, String body);

        @RequestLine("POST /{path}")
        String postWithoutKey(@Param("path") String path, String body);
    }

    @RestController
    static class Handlers {
        private final Orders orders;
        private final Services services;

        Handlers(Orders orders, Services services) {
            this.orders = orders;
            this.services = services;
        }

        @PostMapping("/plain")
        Business.Receipt unguarded(@RequestBody Order order) {
            return Business.work();
        }

        @PostMapping("/handler")
        @Idempotent
        Business.Receipt guarded(@RequestBody Order order) {
            return Business.work();
        }

        @PostMapping("/service")
        Business.Receipt service(@RequestBody Order order) {
            return orders.place(order);
        }

        /** The control: what the plain service costs when this framework calls it. */
        @PostMapping("/inside")
        Business.Receipt inside(@RequestHeader("Idempotency-Key") String key, @RequestBody Order order) {
            return services.order(key);
        }

        /** Fails if the client has sent no key. */
        @PostMapping("/keyed")
        Business.Receipt keyed(@RequestHeader("Idempotency-Key") String key, @RequestBody Order order) {
            return Business.work();
        }
    }

    static class Orders {
        @Idempotent(from = Idempotent.From.HEADER)
        Business.Receipt place(Order order) {
            return Business.work();
        }
    }

    static class Functions {
        @Idempotent
        ServerResponse place(ServerRequest request) throws Exception {
            request.body(Order.class);
            return ServerResponse.ok().body(Business.work());
        }
    }

    @Controller
    static class Mutations {
        @MutationMapping
        Business.Receipt unguarded(@Argument String order) {
            return Business.work();
        }

        @MutationMapping
        @Idempotent
        Business.Receipt guarded(@Argument String order) {
            return Business.work();
        }
    }

    @Bean
    RouterFunction<ServerResponse> routes(Functions guarded) {
        return RouterFunctions.route()
                .POST("/plain-function", new Functions()::place)
                .POST("/function", guarded::place)
                .build();
    }

    static List<Way> ways(Testbed testbed) {
        String url = "http://" + Machine.LOOPBACK + ":"
                + testbed.bean(Environment.class).getRequiredProperty("local.server.port");
        Shop shop = client().target(Shop.class, url);
        Shop keying = client().addCapability(new IdempotencyCapability()).target(Shop.class, url);
        return List.of(
                Way.of("service in HTTP", testbed, order(shop, "plain"), order(shop, "inside")),
                Way.of("handler", testbed, order(shop, "plain"), order(shop, "handler")),
                Way.of("request's key", testbed, order(shop, "plain"), order(shop, "service")),
                Way.of("RouterFunction", testbed, order(shop, "plain-function"), order(shop, "function")),
                Way.of("GraphQL", testbed, mutation(shop, "unguarded"), mutation(shop, "guarded")),
                new Way(
                        "Feign",
                        testbed.calls.fresh(key -> check(shop.postWithoutKey("plain", ORDER))),
                        testbed.calls.fresh(key -> check(keying.postWithoutKey("keyed", ORDER))),
                        false));
    }

    /** The body is buffered, since the JDK tests a connection for a millisecond before it streams a POST. */
    private static Feign.Builder client() {
        return Feign.builder().client(new Client.Default(null, null, false)).retryer(Retryer.NEVER_RETRY);
    }

    private static Consumer<String> order(Shop shop, String path) {
        return key -> check(shop.post(path, key, ORDER));
    }

    private static Consumer<String> mutation(Shop shop, String field) {
        String body = "{\"query\":\"mutation { " + field + "(order: \\\"book\\\") { id status } }\"}";
        return key -> check(shop.post("graphql", key, body));
    }

    /** GraphQL reports an error with the status 200. */
    private static void check(String response) {
        if (!response.contains("CREATED")) {
            throw new IllegalStateException("The response holds no receipt: " + response);
        }
    }
}
