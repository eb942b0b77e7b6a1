package dev.idem.envelope;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.test.Race;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.jdbc.core.JdbcTemplate;

@SpringBootTest(webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT, properties = "server.address=127.0.0.1")
class EnvelopeRecipeTest {

    private final int port;
    private final JdbcTemplate jdbc;

    EnvelopeRecipeTest(@LocalServerPort int port, @Autowired JdbcTemplate jdbc) {
        this.port = port;
        this.jdbc = jdbc;
    }

    @BeforeEach
    void emptyTheShop() {
        jdbc.execute("TRUNCATE TABLE gift_order RESTART IDENTITY");
        jdbc.update("UPDATE gift SET stock = 100");
    }

    @Test
    void thePageShowsThisApplicationsDependenciesPropertiesAndTables() throws IOException {
        assertThat(Files.readString(Path.of("pom.xml"))).containsIgnoringWhitespaces(blocks("xml"));
        assertThat(Path.of("src/main/resources/application.properties")).hasContent(blocks("properties"));
        assertThat(Path.of("src/main/resources/schema.sql")).hasContent(blocks("sql"));
    }

    @Test
    void thePagesCommandsGiveThePagesOutput() throws IOException {
        String commands = blocks("sh").replace("localhost:8080", Machine.LOOPBACK + ":" + port);

        assertThat(Machine.run(List.of("bash", "-c", commands))).isEqualTo(blocks("text"));
        assertOrders(2, 97);
    }

    @Test
    void manyClicksWithOneTokenMakeOneOrder() {
        Http click = order("bob").token(tokenOf("bob"));

        List<Http.Reply> replies = Race.of(8, i -> click.send());

        assertThat(replies).extracting(Http.Reply::status).containsOnly(200);
        assertThat(replies)
                .extracting(reply -> reply.field("code"))
                .containsOnlyOnce("200")
                .isSubsetOf("200", "409");
        assertOrders(1, 99);
    }

    @Test
    void aTokenIsValidOnlyForTheUserWhoFetchedIt() {
        String token = tokenOf("carol");

        assertThat(Http.get(port, "/idempotent-token").send().field("msg")).isEqualTo("Please log in");
        assertThat(order("dave").token(token).send().field("data")).isEqualTo("token-invalid");
        assertThat(order("carol").token(token).send().field("msg")).isEqualTo("ok");
        assertOrders(1, 99);
    }

    @Test
    void aFailureThatRollsBackLeavesTheTokenValid() {
        Http click = order("erin").token(tokenOf("erin"));
        jdbc.execute("ALTER TABLE gift_order ADD CONSTRAINT broken CHECK (quantity = 0)");
        Http.Reply failed = click.send();
        jdbc.execute("ALTER TABLE gift_order DROP CONSTRAINT broken");

        assertThat(failed.field("msg")).isEqualTo("System error");
        assertThat(click.send().field("msg")).isEqualTo("ok");
        assertOrders(1, 99);
    }

    private Http order(String user) {
        return postAs(user, "/gift-orders").json("{'sku':'mug','quantity':1}");
    }

    private String tokenOf(String user) {
        return postAs(user, "/idempotent-token").send().field("token");
    }

    private Http postAs(String user, String path) {
        String session = Http.post(port, "/login?user=" + user).send().field("data");
        return Http.post(port, path).header("satoken", session);
    }

    private void assertOrders(int orders, int stock) {
        assertThat(jdbc.queryForList("SELECT id FROM gift_order")).hasSize(orders);
        assertThat(jdbc.queryForObject("SELECT stock FROM gift", Integer.class)).isEqualTo(stock);
    }

    /** Returns all the page's blocks of code in one language. */
    private static String blocks(String language) throws IOException {
        return Pattern.compile("(?ms)^```" + language + "\n(.*?)^```$")
                .matcher(Files.readString(Path.of("../../docs/recipes/envelope.md")))
                .results()
                .map(block -> block.group(1))
                .collect(joining());
    }
}
