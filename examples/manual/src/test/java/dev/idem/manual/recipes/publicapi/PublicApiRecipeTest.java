package dev.idem.manual.recipes.publicapi;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.manual.recipes.RunningRecipe;
import dev.idem.servers.Http;
import dev.idem.test.Race;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class PublicApiRecipeTest {

    private static RunningRecipe shop;

    @BeforeAll
    static void start() {
        shop = new RunningRecipe("public-api", ShipmentController.class);
    }

    @AfterAll
    static void stop() {
        shop.close();
    }

    @Test
    @Order(1) // The page shows the ids of the first rows.
    void theCommandsPrintWhatThePageShows() {
        shop.reader.follow("Try it");

        assertThat(shop.count("shipments")).isEqualTo(2);
    }

    @Test
    void requestsAtTheSameMomentMakeOneShipment() {
        Race.assertOneEffect(ship("race", "1 Race Road")::send, () -> shop.count("shipments"));
    }

    @Test
    void aWrongApiKeyIsNotGivenTheStoredResponse() {
        Http request = ship("secret", "2 Quiet Lane");
        request.send();

        Http.Reply reply = request.header("Authorization", "Bearer wrong").send();

        assertThat(reply.status()).isEqualTo(401);
        assertThat(reply.body()).isEmpty();
    }

    @Test
    void anInvalidRequestDoesNotUseItsKey() {
        assertThat(ship("invalid", "").send().status()).isEqualTo(400);

        assertThat(ship("invalid", "3 Mill Lane").send().outcome()).isEqualTo("201");
    }

    @Test
    void aRequestThatRolledBackRunsAgain() {
        Http request = ship("rollback", "4 Mill Lane");

        shop.whileInsertsFail(
                "shipments", () -> assertThat(request.send().status()).isEqualTo(500));

        assertThat(request.send().outcome()).isEqualTo("201");
        assertThat(shop.count("shipments WHERE address = '4 Mill Lane'")).isOne();
    }

    @Test
    void aRequestWithoutAKeyIsRejected() {
        assertThat(ship("", "5 Mill Lane").send().outcome()).isEqualTo("400 key-missing");
    }

    @Test
    void theUserIdHeaderNoLongerNamesACaller() {
        Http order =
                Http.post(shop.reader.port, "/orders").user("alice").key("k").json("{'sku':'book'}");

        assertThat(order.send().outcome()).isEqualTo("401 caller-unknown");
    }

    private static Http ship(String key, String address) {
        return Http.post(shop.reader.port, "/api/shipments")
                .header("Authorization", "Bearer acme-secret-1")
                .key(key)
                .json("{'address':'" + address + "'}");
    }
}
