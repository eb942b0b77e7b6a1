package dev.idem.manual.graphql;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.manual.web.ShopServer;
import dev.idem.servers.Http;
import org.junit.jupiter.api.Test;

class MutationExamplesTest extends ShopServer {

    @Test
    void aRepeatedMutationRunsOnceAndMaySelectOtherFields() {
        String refund = "refund(orderNo: \"G-1\", cents: 300)";

        String id = mutation(refund + " { id }").key("mutation-1").send().field("id");
        Http.Reply repeat = mutation(refund + " { id cents }").key("mutation-1").send();

        assertThat(repeat.field("id")).isNotEmpty().isEqualTo(id);
        assertThat(repeat.field("cents")).isEqualTo("300");
        assertThat(rows("refund", "order_no", "G-1")).isEqualTo(1);
    }

    @Test
    void anotherUsersClaimGetsIdemsErrorDespiteTheCatchAll() {
        Http claim = mutation("claimCoupon(coupon: \"TEN\")");
        claim.send();

        Http.Reply second = claim.user("bob").send();

        assertThat(second.field("message")).isEqualTo("This 10% coupon has been claimed.");
        assertThat(second.field("code")).isEqualTo("duplicate");
        assertThat(second.field("classification")).isEqualTo("BAD_REQUEST");
        assertThat(rows("coupon_claim", "coupon", "TEN")).isEqualTo(1);
    }

    @Test
    void theCatchAllStillTakesOtherFailures() {
        Http tooLongForItsColumn = mutation("claimCoupon(coupon: \"" + "X".repeat(100) + "\")");

        assertThat(tooLongForItsColumn.send().field("message")).isEqualTo("Something went wrong.");
    }

    private static Http mutation(String field) {
        return post("/graphql")
                .body("application/json", "{\"query\":\"mutation { " + field.replace("\"", "\\\"") + " }\"}");
    }
}
