package dev.idem.shop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.Backlog;
import dev.idem.Idem;
import dev.idem.servers.Http;
import dev.idem.test.Crash;
import dev.idem.test.DueWork;
import dev.idem.test.Race;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

@ParameterizedClass
@ValueSource(strings = {"default", "redis", "stacked", "file"})
class ShopTest {

    private static final String BOOK = "{'sku':'book','quantity':1}";
    private static RunningShop shop;

    @Parameter
    String profile;

    private final String user = UUID.randomUUID().toString();

    @BeforeParameterizedClassInvocation
    static void open(String profile) {
        shop = new RunningShop(profile);
    }

    @AfterParameterizedClassInvocation
    static void close() {
        shop.close();
    }

    @Test
    void aHundredClicksWithOneTokenAreOneOrderAndOneBook() {
        int before = stock();
        Http buy = shop.post(user, "/orders").json(BOOK).token(shop.token(user));

        List<Http.Reply> created = Race.of(100, i -> buy.send()).stream()
                .filter(reply -> reply.status() == 201)
                .toList();

        assertThat(created).hasSize(1);
        assertThat(shop.get(user, created.get(0).header("Location")).send().body())
                .isEqualTo(created.get(0).body());
        assertThat(shop.get(user, "/orders").send().body())
                .isEqualTo("[" + created.get(0).body() + "]");
        assertThat(shop.get("stranger", "/orders").send().body()).isEqualTo("[]");
        assertThat(stock()).isEqualTo(before - 1);
    }

    @Test
    void anOrderThatIsInvalidOrOutOfStockLeavesItsTokenGood() {
        Http buy = shop.post(user, "/orders").token(shop.token(user));

        assertThat(buy.json("{'sku':'book','quantity':-1}").send().status()).isEqualTo(400);
        assertThat(buy.json("{'sku':'book','quantity':2000000}").send().status())
                .isEqualTo(409);
        assertThat(buy.json(BOOK).send().status()).isEqualTo(201);
    }

    @Test
    void anOrderNumberIsOneOrderUnderAnyTokenEvenAfterItsRecordIsGone() {
        Http checkOut = shop.post(user, "/checkout").json("{'orderNo':'" + user + "','sku':'book','quantity':1}");
        Http.Reply first = checkOut.token(shop.token(user)).send();
        assertThat(checkOut.token(shop.token(user)).send().toString())
                .startsWith("201")
                .isEqualTo(first.toString());
        assertThat(shop.redis.cli("DBSIZE").equals("0")).isEqualTo(profile.equals("default") || profile.equals("file"));

        shop.forgetRecords();

        assertThat(checkOut.user("thief").token(shop.token("thief")).send().status())
                .isEqualTo(409);
        assertThat(checkOut.token(shop.token(user)).send().toString()).isEqualTo(first.toString());
    }

    @Test
    void theAuditTrailHasOneEntryForEachOrderAndNoneForARepeat() {
        Http reorder = shop.post(user, order().header("Location") + "/reorder").key(user);

        assertThat(order().outcome()).isEqualTo("201 replayed");
        Race.assertOneEffect(reorder::send, () -> shop.count("orders"));

        assertThat(shop.get(user, "/audit").send().body()).isEqualTo("[\"ordered\",\"reordered\"]");
    }

    @Test
    void aReorderWhoseServiceRolledBackRunsAgainUnderTheSameKey() {
        Http reorder = shop.post(user, order().header("Location") + "/reorder").key(user);
        int before = stock();

        // The aspect fails after the order is written, and takes it back with its own entry.
        shop.execute("ALTER TABLE audit_entry RENAME TO away");
        try {
            assertThat(reorder.send().status()).isEqualTo(500);
        } finally {
            shop.execute("ALTER TABLE away RENAME TO audit_entry");
        }

        assertThat(List.of(reorder.send().outcome(), reorder.send().outcome())).containsExactly("201", "201 replayed");
        assertThat(stock()).isEqualTo(before - 1);
    }

    @Test
    void aUserGetsOneCouponForEachCampaign() {
        Http claim = shop.post(user, "/coupons/spring");
        String code = claim.send().field("code");

        assertThat(claim.send().field("code")).hasSize(36).isEqualTo(code);
        shop.forgetRecords();
        assertThat(claim.send().field("code")).isEqualTo(code);
        assertThat(claim.path("/coupons/summer").send().field("code")).isNotEqualTo(code);
    }

    @Test
    void aPaymentWhoseAnswerWasLostIsFinishedWithNoClient() {
        Http.Reply order = order();
        String orderNo = order.field("orderNo");
        int before = shop.count("card_charge");

        assertThat(pay(orderNo, "times-out")).isEqualTo("409 in-progress");

        assertOneReceipt(orderNo);
        assertThat(shop.get(user, order.header("Location")).send().field("status"))
                .isEqualTo("PAID");
        assertThat(pay(orderNo, "times-out")).isEqualTo("201");
        assertThat(shop.count("card_charge")).isEqualTo(before + 1);
    }

    @Test
    void afterADeclinedCardAnotherIsChargedOnce() {
        String orderNo = order().field("orderNo");
        int before = shop.count("card_charge");

        assertThat(Stream.of("declined", "declined", "visa", "visa", "amex").map(card -> pay(orderNo, card)))
                .containsExactly("402", "402", "201", "201", "422 key-reused");
        assertThat(shop.count("card_charge")).isEqualTo(before + 1);
        assertOneReceipt(orderNo);
    }

    @Test
    void whileTheSecondCardsChargeIsUnknownNoThirdIsChargedAndTheOrderCannotBeCancelled() {
        Http.Reply order = order();
        String orderNo = order.field("orderNo");
        int before = shop.count("card_charge");

        assertThat(Stream.of("declined", "times-out", "visa").map(card -> pay(orderNo, card)))
                .containsExactly("402", "409 in-progress", "422 key-reused");
        assertThat(shop.post(user, order.header("Location") + "/cancel").send().status())
                .isEqualTo(409);

        assertThat(pay(orderNo, "times-out")).isEqualTo("201");
        assertThat(shop.count("card_charge")).isEqualTo(before + 1);
        assertOneReceipt(orderNo);
    }

    @Test
    void crashesAfterADeclineAndAfterTheNextChargeLeaveOneOfEachAndOneReceipt() {
        Idem idem = shop.context.getBean(Idem.class);
        String orderNo = order().field("orderNo");
        int declines = shop.count("declined_payment");
        int charges = shop.count("card_charge");

        Crash.at(idem, "declined", Crash.Moment.AFTER, () -> pay(orderNo, "declined"));
        DueWork.run(idem);
        Crash.at(idem, "paid", Crash.Moment.DURING, () -> pay(orderNo, "visa"));
        DueWork.run(idem);

        assertOneReceipt(orderNo);
        assertThat(shop.count("declined_payment")).isEqualTo(declines + 1);
        assertThat(shop.count("card_charge")).isEqualTo(charges + 1);
    }

    @Test
    void aCancelledOrderIsNotChargedAndItsKeyStaysFree() {
        Http.Reply order = order();
        int before = shop.count("card_request");
        shop.post(user, order.header("Location") + "/cancel").send();

        assertThat(Stream.of("visa", "amex").map(card -> pay(order.field("orderNo"), card)))
                .containsExactly("404", "404");
        assertThat(shop.count("card_request")).isEqualTo(before);
    }

    @Test
    void oppositeTransfersEachSentTwiceMoveTheMoneyOnce() {
        List<Integer> statuses = Race.of(
                20,
                i -> (i % 4 < 2
                                ? shop.post("alice", "/transfers").json("{'to':'bob','amount':10}")
                                : shop.post("bob", "/transfers").json("{'to':'alice','amount':1}"))
                        .key(user + i / 2)
                        .send()
                        .status());

        assertThat(statuses).containsOnly(201);
        assertThat(Stream.of("alice", "bob")
                        .map(owner -> shop.get(owner, "/account").send().field("balance")))
                .containsExactly("955", "1045");
    }

    @Test
    void ofFiftyRacingPayAndCancelCallsOneIsApplied() {
        String order = order().header("Location");

        List<String> answers = Race.of(
                50,
                i -> shop.post(user, order + (i % 2 == 0 ? "/pay" : "/cancel"))
                        .send()
                        .body());

        assertThat(answers)
                .filteredOn(body -> body.contains("\"changed\":true"))
                .hasSize(1);
    }

    @Test
    void aCallbackThatComesTwiceOrAfterShippingChangesNothing() {
        String order = order().header("Location");

        assertThat(Stream.of("/pay", "/pay", "/ship", "/pay")
                        .map(step -> shop.post(user, order + step).send().body().replace("\"", "")))
                .containsExactly(
                        "{status:PAID,changed:true}",
                        "{status:PAID,changed:false}",
                        "{status:SHIPPED,changed:true}",
                        "{status:SHIPPED,changed:false}");
    }

    @Test
    void aDeliveryNoteThatIsSentTwiceRaisesTheStockOnce() {
        int before = stock();
        Http note = shop.post(user, "/restock").json("{'id':'" + user + "','sku':'book','units':100}");

        assertThat(List.of(note.send().status(), note.send().status())).containsOnly(202);
        note.json("{'id':'last " + user + "','sku':'book','units':1}").send();

        await().until(() -> stock() % 100 != before % 100);
        assertThat(stock()).isEqualTo(before + 101);
    }

    private Http.Reply order() {
        return shop.post(user, "/orders").json(BOOK).key(user).send();
    }

    private String pay(String orderNo, String card) {
        return shop.post(user, "/payments")
                .json("{'orderNo':'" + orderNo + "','amount':10,'card':'" + card + "'}")
                .send()
                .outcome();
    }

    private void assertOneReceipt(String orderNo) {
        Backlog backlog = shop.context.getBean(Idem.class).backlog();
        await().pollInterval(Duration.ofMillis(20))
                .until(() -> backlog.operations(1).isEmpty() && backlog.outbox().isEmpty());
        assertThat(shop.get(user, "/receipts").send().body()).containsOnlyOnce(orderNo);
    }

    private static int stock() {
        return Integer.parseInt(shop.get("", "/stock/book").send().field("units"));
    }
}
