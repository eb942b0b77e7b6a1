package dev.idem.manual.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.servers.Http;
import java.net.URLEncoder;
import java.nio.charset.Charset;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class HttpExamplesTest extends ShopServer {

    private static final String FORM = "application/x-www-form-urlencoded";

    @Test
    void aRepeatWithTheSameKeyGetsTheFirstResponse() {
        Http order = post("/orders").key("order-1").json("{'sku':'tea','quantity':2}");

        Http.Reply first = order.send();
        Http.Reply repeat = order.send();

        assertThat(List.of(first.outcome(), repeat.outcome())).containsExactly("201", "201 replayed");
        assertThat(repeat.body()).isEqualTo(first.body());
        assertThat(repeat.header("Location")).isEqualTo("/orders/" + first.field("id"));
        assertThat(rows("orders", "sku", "tea")).isEqualTo(1);
    }

    @Test
    void aUsedKeyWithAnotherBodyGetsAProblem() {
        Http order = post("/orders").key("order-2");
        order.json("{'sku':'cup','quantity':1}").send();

        Http.Reply other = order.json("{'sku':'cup','quantity':3}").send();

        assertThat(other.outcome()).isEqualTo("422 key-reused");
        assertThat(other.header("Content-Type")).startsWith("application/problem+json");
        assertThat(rows("orders", "sku", "cup")).isEqualTo(1);
    }

    @Test
    void aTokenIsGoodForOneOrder() {
        String token = get("/idempotent-token").send().field("token");
        Http order = post("/orders").token(token).json("{'sku':'pot','quantity':1}");

        assertThat(order.send().outcome()).isEqualTo("201");
        assertThat(order.send().outcome()).isEqualTo("409 duplicate");
        assertThat(rows("orders", "sku", "pot")).isEqualTo(1);
    }

    @Test
    void aSecondClaimOfACouponGetsTheShopsMessageInItsEnvelope() {
        Http claim = post("/coupons/SPRING/claim");
        claim.send();

        Http.Reply second = claim.send();

        assertThat(second.status()).isEqualTo(200);
        assertThat(second.body())
                .isEqualTo("{\"code\":\"duplicate\",\"message\":\"This coupon has already been claimed.\"}");
        assertThat(rows("coupon_claim", "coupon", "SPRING")).isEqualTo(1);
    }

    @Test
    void anIgnoredFieldMayDifferInARepeat() {
        Http review = post("/reviews").key("review-1");
        review.json("{'sku':'tray','text':'Good','meta':{'sentAt':1}}").send();

        assertThat(review.json("{'sku':'tray','text':'Good','meta':{'sentAt':2}}")
                        .send()
                        .outcome())
                .isEqualTo("200 replayed");
        assertThat(review.json("{'sku':'tray','text':'Bad','meta':{'sentAt':2}}")
                        .send()
                        .outcome())
                .isEqualTo("422 key-reused");
        assertThat(rows("review", "sku", "tray")).isEqualTo(1);
    }

    @Test
    void contentComparesTheArgumentAndNotTheBytes() {
        Http review = post("/signed-reviews").key("review-2");
        review.json("{'sku':'jug','text':'Good','signature':'a'}").send();

        assertThat(review.json("{'sku':'jug','text':'Good','signature':'b'}")
                        .send()
                        .outcome())
                .isEqualTo("200 replayed");
        assertThat(review.json("{'sku':'jug','text':'Bad','signature':'b'}")
                        .send()
                        .outcome())
                .isEqualTo("422 key-reused");
        assertThat(rows("review", "sku", "jug")).isEqualTo(1);
    }

    @Test
    void aGuardedMethodChoosesTheCharsetOfItsForm() {
        String greeting = "生日快乐";
        Http card = post("/gift-cards")
                .key("card-1")
                .body(FORM, "greeting=" + URLEncoder.encode(greeting, Charset.forName("GBK")));

        assertThat(card.send().outcome()).isEqualTo("200");
        assertThat(card.send().outcome()).isEqualTo("200 replayed");
        assertThat(rows("gift_card", "greeting", greeting)).isEqualTo(1);
    }

    @Test
    void aFormCanBeCorrectedAndItsDoubleSubmitFollowsTheSameRedirect() {
        String token = Pattern.compile("value=\"([^\"]+)\"")
                .matcher(get("/addresses").send().body())
                .results()
                .findFirst()
                .orElseThrow()
                .group(1);
        String fields = "_idempotentToken=" + token + "&street=";
        Http corrected = post("/addresses").body(FORM, fields + "Elm");

        assertThat(post("/addresses").body(FORM, fields).send().body()).contains("<form");
        assertThat(corrected.send().outcome()).isEqualTo("302");
        assertThat(corrected.send().outcome()).isEqualTo("302 replayed");
        assertThat(rows("address", "street", "Elm")).isEqualTo(1);
    }

    @Test
    void aHandlerFunctionPaysAnOrderOnce() {
        Http pay = post("/orders/A-1/payment").json("{'cents':500}");

        Http.Reply first = pay.send();
        Http.Reply repeat = pay.send();

        assertThat(List.of(first.outcome(), repeat.outcome())).containsExactly("201", "201 replayed");
        assertThat(repeat.header("Location")).isEqualTo(first.header("Location"));
        assertThat(rows("payment", "order_no", "A-1")).isEqualTo(1);
    }

    @Test
    void aServiceTakesTheKeyOfItsRequest() {
        Http refund = post("/orders/A-2/refunds?cents=300").key("refund-1");

        Http.Reply first = refund.send();
        Http.Reply repeat = refund.send();

        assertThat(List.of(first.outcome(), repeat.outcome())).containsExactly("200", "200 replayed");
        assertThat(repeat.body()).isEqualTo(first.body());
        assertThat(rows("refund", "order_no", "A-2")).isEqualTo(1);
    }
}
