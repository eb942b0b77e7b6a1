package dev.idem.manual.recipes.form;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.manual.recipes.RunningRecipe;
import dev.idem.servers.Http;
import dev.idem.test.Race;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class FormRecipeTest {

    private static RunningRecipe shop;

    @BeforeAll
    static void start() {
        shop = new RunningRecipe(
                "form", PreorderController.class, "spring.thymeleaf.prefix=classpath:/recipes/form/templates/");
    }

    @AfterAll
    static void stop() {
        shop.close();
    }

    @Test
    @Order(1) // The page shows the ids of the first rows.
    void theCommandsPrintWhatThePageShows() {
        shop.reader.follow("Try it");

        assertThat(shop.count("preorders")).isOne();
    }

    @Test
    void clicksAtTheSameMomentMakeOnePreorderAndAllReachItsThankYouPage() {
        Http click = submit(newToken(), "email=bob@example.com&quantity=2");

        List<String> pages = Race.of(8, index -> click.send().header("Location"));

        assertThat(pages).containsOnly(pages.get(0));
        assertThat(shop.count("preorders WHERE email = 'bob@example.com'")).isOne();
        assertThat(Http.get(shop.reader.port, pages.get(0)).send().body()).contains("Thank you");
    }

    @Test
    void aFormWithAnErrorIsShownAgainAndCanBeCorrected() {
        String token = newToken();

        Http.Reply again =
                submit(token, "email=carol@example.com&quantity=many").send();

        assertThat(again.body()).contains("carol@example.com");
        assertThat(tokenIn(again)).isNotEqualTo(token);
        assertThat(submit(token, "email=carol@example.com&quantity=1").send().outcome())
                .isEqualTo("302");
        assertThat(shop.count("preorders WHERE email = 'carol@example.com'")).isOne();
    }

    @Test
    void aRollbackLeavesTheTokenValid() {
        Http click = submit(newToken(), "email=dave@example.com&quantity=1");

        shop.whileInsertsFail(
                "preorders", () -> assertThat(click.send().status()).isEqualTo(500));

        assertThat(click.send().outcome()).isEqualTo("302");
        assertThat(shop.count("preorders WHERE email = 'dave@example.com'")).isOne();
    }

    @Test
    void aFormThatIsLoadedAgainMakesAnotherPreorder() {
        submit(newToken(), "email=erin@example.com&quantity=1").send();
        submit(newToken(), "email=erin@example.com&quantity=1").send();

        assertThat(shop.count("preorders WHERE email = 'erin@example.com'")).isEqualTo(2);
    }

    @Test
    void anUnknownTokenGetsAPageAndNoPreorder() {
        Http.Reply reply =
                submit("unknown", "email=frank@example.com&quantity=1").send();

        assertThat(reply.status()).isEqualTo(400);
        assertThat(reply.header("Content-Type")).startsWith("text/html");
        assertThat(shop.count("preorders WHERE email = 'frank@example.com'")).isZero();
    }

    private static String newToken() {
        return tokenIn(Http.get(shop.reader.port, "/preorder").send());
    }

    private static String tokenIn(Http.Reply page) {
        return Pattern.compile("_idempotentToken\" value=\"([^\"]+)")
                .matcher(page.body())
                .results()
                .findFirst()
                .orElseThrow()
                .group(1);
    }

    private static Http submit(String token, String fields) {
        return Http.post(shop.reader.port, "/preorder")
                .body("application/x-www-form-urlencoded", "_idempotentToken=" + token + "&" + fields);
    }
}
