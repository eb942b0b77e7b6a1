package dev.idem.manual.web;

import static java.util.Objects.requireNonNull;

import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.context.annotation.ComponentScan;
import org.springframework.context.annotation.Configuration;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;

/** The one application in which the examples of HTTP, GraphQL and clients run, so that it starts only once. */
@SpringBootTest(
        classes = ShopServer.Application.class,
        webEnvironment = SpringBootTest.WebEnvironment.DEFINED_PORT,
        properties = {
            "idem.caller-header=User-Id",
            "spring.sql.init.schema-locations=classpath:web/schema.sql,classpath:clients/gateway.sql",
            "spring.messages.basename=web/messages",
            "spring.thymeleaf.prefix=classpath:/web/templates/",
            "spring.graphql.schema.locations=classpath:web/graphql/"
        })
public abstract class ShopServer {

    private static final int PORT = Machine.freePort();

    @Configuration
    @EnableAutoConfiguration
    @ComponentScan({"dev.idem.manual.web", "dev.idem.manual.graphql", "dev.idem.manual.clients"})
    static class Application {}

    @Autowired
    private JdbcTemplate jdbc;

    /** The application also plays the payment gateway that its client calls. */
    @DynamicPropertySource
    static void addresses(DynamicPropertyRegistry properties) {
        properties.add("server.port", () -> PORT);
        properties.add("gateway.url", () -> "http://" + Machine.LOOPBACK + ":" + PORT + "/gateway");
    }

    protected static Http get(String path) {
        return Http.get(PORT, path).user("alice");
    }

    protected static Http post(String path) {
        return Http.post(PORT, path).user("alice");
    }

    protected long rows(String table, String column, String value) {
        return requireNonNull(
                jdbc.queryForObject("SELECT COUNT(*) FROM " + table + " WHERE " + column + " = ?", Long.class, value));
    }
}
