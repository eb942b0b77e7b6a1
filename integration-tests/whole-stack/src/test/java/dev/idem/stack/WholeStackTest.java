package dev.idem.stack;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.test.Race;
import java.io.IOException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.boot.env.YamlPropertySourceLoader;
import org.springframework.core.env.EnumerablePropertySource;
import org.springframework.core.io.ClassPathResource;
import org.springframework.util.DigestUtils;

class WholeStackTest {

    private static final int CLICKS = 16;
    private static RunningMall mall;

    private final Customer alice = new Customer();
    private final Customer bob = new Customer();
    private final String goods = UUID.randomUUID().toString();

    WholeStackTest() {
        mall.master.update("INSERT INTO goods VALUES (?, 100)", goods);
    }

    @BeforeAll
    static void start() {
        mall = new RunningMall();
    }

    @AfterAll
    static void stop() {
        System.out.println(mall.jvm.output());
        mall.close();
    }

    @Test
    void idemHasAtMostFiveLinesOfSettings() throws IOException {
        assertThat(new YamlPropertySourceLoader().load("mall", new ClassPathResource("application.yml")))
                .flatMap(document -> List.of(((EnumerablePropertySource<?>) document).getPropertyNames()))
                .filteredOn(name -> name.startsWith("idem."))
                .hasSizeBetween(1, 5);
    }

    @Test
    void bothDatabasesAreBehindDruidsWallAndConnectorJ() {
        String pools = Http.get(mall.port, "/druid/datasource.json").send().body();

        assertThat(pools.split("\"Identity\":"))
                .filteredOn(pool -> pool.contains("\"URL\""))
                .anyMatch(pool -> pool.contains("\"Name\":\"master\""))
                .anyMatch(pool -> pool.contains("\"Name\":\"pay\""))
                .allSatisfy(pool -> assertThat(pool).contains("WallFilter", "com.mysql.cj.jdbc.Driver"));
    }

    @Test
    void manyClicksWithOneTokenAreOneOrder() {
        Http click = alice.order(1).token(alice.token());

        List<String> answers = Race.of(CLICKS, i -> message(click));

        assertOrders(1);
        assertThat(answers).containsOnlyOnce("ok").isSubsetOf("ok", "duplicate", "in-progress");
        assertThat(message(click)).isEqualTo("duplicate");
    }

    @Test
    void aTokenIsGoodOnlyForTheUserWhoIsLoggedIn() {
        String token = alice.token();

        assertThat(message(Http.get(mall.port, "/idempotent-token"))).isEqualTo("not logged in");
        assertThat(message(bob.order(1).token(token))).isEqualTo("token-invalid");
        assertThat(message(alice.order(1).token(token))).isEqualTo("ok");
        assertOrders(1);
    }

    @Test
    void aRefusedOrderCanBeCorrectedWithTheSameToken() {
        String token = alice.token();

        assertThat(message(alice.order(0).token(token))).isEqualTo("quantity must be positive");
        assertThat(message(alice.order(101).token(token))).isEqualTo("out of stock");
        assertThat(message(alice.order(1).token(token))).isEqualTo("ok");
        assertThat(message(alice.order(1).token(token))).isEqualTo("duplicate");
        assertOrders(1);
    }

    @Test
    void aRefusedTransferCanBeCorrectedWithTheSameNumber() {
        assertThat(message(alice.transfer("T1", bob, 1001))).isEqualTo("balance too low");
        assertThat(message(alice.transfer("T1", bob, 10))).isEqualTo("ok");
        assertThat(message(alice.transfer("T1", bob, 20))).isEqualTo("key-reused");
        assertBalances(990, 1010);
    }

    @Test
    void everyDeliveryOfACallbackSucceedsAndOneIsBooked() {
        List<String> answers = Race.of(CLICKS, i -> alice.paymentNotice().send().body());

        assertThat(answers).containsOnly("success");
        assertThat(alice.paymentNotice().send().body()).isEqualTo("success");
        assertBalances(1050, 1000);
    }

    @Test
    void transfersInBothDirectionsLoseNoUpdate() {
        List<String> answers = Race.of(
                CLICKS, i -> message(i % 2 == 0 ? alice.transfer("T" + i, bob, 10) : bob.transfer("T" + i, alice, 1)));

        assertBalances(1000 - 9 * CLICKS / 2, 1000 + 9 * CLICKS / 2);
        assertThat(answers).containsOnly("ok");
    }

    @Test
    void repeatsOfATransferGetItsAnswerFromTheRecordInTheSecondDatabase() {
        List<String> bodies =
                Race.of(CLICKS, i -> alice.transfer("T1", bob, 10).send().body());

        assertBalances(990, 1010);
        assertThat(bodies).containsOnly(bodies.get(0));
        assertThat(bodies.get(0)).contains("\"balance\":990");

        mall.pay.update("DELETE FROM idem_record");
        assertThat(message(alice.transfer("T1", bob, 10))).isEqualTo("ok");
        assertBalances(980, 1020);
    }

    @Test
    void afterAKillConfirmedWorkIsNotRepeatedAndAHalfDoneTransferRunsOnce() throws SQLException {
        Http click = alice.order(1).token(alice.token());
        assertThat(message(click)).isEqualTo("ok");
        assertThat(alice.paymentNotice().send().body()).isEqualTo("success");
        String confirmed = alice.transfer("T1", bob, 10).send().body();
        Http halfDone = alice.transfer("T2", bob, 100);

        killBetweenDebitAndCredit(halfDone, bob);
        assertBalances(1040, 1010);
        mall.jvm.restart();

        assertThat(Race.of(CLICKS, i -> message(halfDone))).containsOnly("ok");
        assertThat(alice.transfer("T1", bob, 10).send().body()).isEqualTo(confirmed);
        assertThat(alice.paymentNotice().send().body()).isEqualTo("success");
        assertThat(message(click)).isEqualTo("duplicate");
        assertBalances(940, 1110);
        assertOrders(1);
    }

    /** Locks the payee's row, so that the transfer stops at its credit. It then holds Idem's locks and its key. */
    private static void killBetweenDebitAndCredit(Http transfer, Customer payee) throws SQLException {
        try (Connection blocker = mall.pay.getDataSource().getConnection();
                PreparedStatement lock = blocker.prepareStatement("SELECT id FROM account WHERE id = ? FOR UPDATE")) {
            blocker.setAutoCommit(false);
            lock.setString(1, payee.id);
            lock.execute();
            CompletableFuture<Http.Reply> answer = transfer.start();
            Machine.until(
                    "the credit to wait",
                    () -> !mall.pay
                            .queryForList(
                                    "SELECT id FROM information_schema.processlist WHERE info LIKE ?",
                                    "UPDATE account%" + payee.id + "%")
                            .isEmpty());
            assertThat(answer).isNotDone();
            mall.jvm.kill();
        }
    }

    /** Sends the request, and returns the text in its envelope. */
    private static String message(Http request) {
        Http.Reply reply = request.send();
        assertThat(reply.status()).as(reply.body()).isEqualTo(200);
        return reply.field("msg");
    }

    private void assertOrders(int count) {
        assertThat(mall.master.queryForList("SELECT id FROM mall_order WHERE goods_id = ?", goods))
                .hasSize(count);
        assertThat(mall.master.queryForObject("SELECT stock FROM goods WHERE id = ?", Integer.class, goods))
                .isEqualTo(100 - count);
    }

    private void assertBalances(long ofAlice, long ofBob) {
        assertThat(List.of(alice.balance(), bob.balance())).containsExactly(ofAlice, ofBob);
    }

    /** A new user who is logged in, and has 1,000 in an account. */
    private final class Customer {
        final String id = UUID.randomUUID().toString();
        private final String session =
                Http.post(mall.port, "/login?user=" + id).send().field("data");

        Customer() {
            mall.pay.update("INSERT INTO account VALUES (?, 1000)", id);
        }

        String token() {
            return post("/idempotent-token").send().field("token");
        }

        Http order(int quantity) {
            return post("/orders").json("{'goodsId':'%s','quantity':%d}".formatted(goods, quantity));
        }

        Http transfer(String requestNo, Customer to, long amount) {
            return post("/transfers")
                    .json("{'requestNo':'%s','to':'%s','amount':%d}".formatted(requestNo, to.id, amount));
        }

        /** Returns a new delivery of the gateway's notice that this user has paid in 50. */
        Http paymentNotice() {
            String nonce = UUID.randomUUID().toString();
            String sign = DigestUtils.md5DigestAsHex(
                    String.join("&", "P" + id, id, "50", nonce, "test").getBytes(UTF_8));
            return Http.post(mall.port, "/pay/notify")
                    .body(
                            "application/x-www-form-urlencoded",
                            "tradeNo=P%s&userId=%s&amount=50&nonce=%s&sign=%s".formatted(id, id, nonce, sign));
        }

        long balance() {
            return mall.pay.queryForObject("SELECT balance FROM account WHERE id = ?", Long.class, id);
        }

        private Http post(String path) {
            return Http.post(mall.port, path).header("satoken", session);
        }
    }
}
