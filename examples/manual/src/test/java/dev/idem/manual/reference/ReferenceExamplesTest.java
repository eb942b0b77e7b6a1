package dev.idem.manual.reference;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.manual.reference.Coupons.Grant;
import dev.idem.manual.reference.Coupons.Voucher;
import dev.idem.manual.reference.Orders.Cart;
import dev.idem.manual.reference.Payments.PaymentNotice;
import dev.idem.manual.reference.Refunds.Receipt;
import dev.idem.manual.reference.Refunds.Refund;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import java.time.Instant;
import java.time.LocalDate;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.test.annotation.DirtiesContext;

/** The examples share one application, which has tenants. So each call outside a request names its caller and tenant. */
@SpringBootTest(
        classes = ReferenceExamplesTest.Shop.class,
        webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT,
        properties = {
            "spring.application.name=reference",
            "spring.sql.init.schema-locations=classpath:reference/schema.sql"
        })
@DirtiesContext
class ReferenceExamplesTest {

    private static final LocalDate DAY = LocalDate.of(2026, 3, 2);

    @SpringBootApplication
    static class Shop {

        @Bean
        Filter login() {
            return (request, response, chain) -> {
                request.setAttribute("userId", ((HttpServletRequest) request).getHeader("User-Id"));
                chain.doFilter(request, response);
            };
        }
    }

    private final Idem idem;
    private final JdbcTemplate jdbc;
    private final Orders orders;
    private final int port;

    @Autowired
    ReferenceExamplesTest(Idem idem, JdbcTemplate jdbc, Orders orders, @LocalServerPort int port) {
        this.idem = idem;
        this.jdbc = jdbc;
        this.orders = orders;
        this.port = port;
    }

    @Test
    void aCartBecomesOneOrderWhichOnlyItsCallerIsGiven() {
        Cart cart = new Cart("cart-1", 30);

        as("alice", () -> {
            Order first = orders.place("alice", cart);

            assertThat(orders.place("alice", cart)).isEqualTo(first);
            assertThatThrownBy(() -> orders.place("alice", new Cart("cart-1", 31)))
                    .isInstanceOf(IdemException.KeyReused.class);
        });

        assertThatThrownBy(() -> as("bob", () -> orders.place("alice", cart)))
                .isInstanceOf(IdemException.Duplicate.class);
        assertThat(count("orders WHERE cart_id = 'cart-1'")).isEqualTo(1);
    }

    @Test
    void aReorderThatFailedBeforeAnyCommitRunsAgainWithTheSameKey() {
        Http reorder = reorder("carol", "cart-2").key("key-2");

        assertThat(reorder.send().status()).isEqualTo(500);
        as("carol", () -> orders.place("carol", new Cart("cart-2", 30)));

        assertThat(reorder.send().outcome()).isEqualTo("201");
        assertThat(reorder.send().outcome()).isEqualTo("201 replayed");
        assertThat(count("orders WHERE customer = 'carol'")).isEqualTo(2);
    }

    @Test
    void aRequestThatHasNotLoggedInIsRejected() {
        Http anonymous = Http.get(port, "/idempotent-token").header("Tenant-Id", "north");

        assertThat(anonymous.send().outcome()).isEqualTo("401 caller-unknown");
    }

    @Test
    void eachTenantHasItsOwnKeysAndTokens() {
        as("dave", () -> orders.place("dave", new Cart("cart-4", 30)));
        Http reorder = reorder("dave", "cart-4");
        String northsToken = reorder.path("/idempotent-token").send().field("token");

        assertThat(Stream.of("north", "south", "north")
                        .map(tenant -> reorder.key("key-4")
                                .header("Tenant-Id", tenant)
                                .send()
                                .outcome()))
                .containsExactly("201", "201", "201 replayed");
        assertThat(reorder.token(northsToken)
                        .header("Tenant-Id", "south")
                        .send()
                        .outcome())
                .isEqualTo("400 token-invalid");
        assertThat(count("orders WHERE customer = 'dave'")).isEqualTo(3);
    }

    @Test
    void aGuardedLambdaPaysARefundOnce(@Autowired Refunds refunds) {
        as("alice", () -> {
            Receipt first = refunds.refund(new Refund("refund-1", 10));

            assertThat(refunds.refund(new Refund("refund-1", 10))).isEqualTo(first);
            assertThatThrownBy(() -> refunds.refund(new Refund("refund-1", 11)))
                    .isInstanceOf(IdemException.KeyReused.class);
        });

        assertThat(count("refunds")).isEqualTo(1);
    }

    @Test
    void aTokenSubmitsOneReview(@Autowired Reviews reviews) {
        as("alice", () -> {
            String token = reviews.startReview("alice");
            reviews.submitReview("alice", token, "Good tea");

            assertThatThrownBy(() -> reviews.submitReview("alice", token, "Good tea"))
                    .isInstanceOf(IdemException.Duplicate.class);
        });

        assertThat(count("reviews")).isEqualTo(1);
    }

    @Test
    void aCustomerGetsEachCouponOnceWheneverTheGrantIsSent(@Autowired Coupons coupons) {
        Instant sent = Instant.EPOCH;

        as("marketing", () -> {
            Voucher first = coupons.grant(new Grant("alice", "spring", 5, sent));

            assertThat(coupons.grant(new Grant("alice", "spring", 5, sent.plusSeconds(9))))
                    .isEqualTo(first);
            assertThat(coupons.grant(new Grant("bob", "spring", 5, sent))).isNotEqualTo(first);
            assertThatThrownBy(() -> coupons.grant(new Grant("alice", "spring", 50, sent)))
                    .isInstanceOf(IdemException.KeyReused.class);
        });

        assertThat(count("vouchers")).isEqualTo(2);
    }

    @Test
    void onlyTheAmountOfAPaymentNoticeIsCompared(@Autowired Payments payments) {
        as("gateway", () -> {
            payments.book(new PaymentNotice("payment-1", 30, "first signature"));
            payments.book(new PaymentNotice("payment-1", 30, "second signature"));

            assertThatThrownBy(() -> payments.book(new PaymentNotice("payment-1", 31, "first signature")))
                    .isInstanceOf(IdemException.KeyReused.class);
        });

        assertThat(count("payments")).isEqualTo(1);
    }

    @Test
    void aReservationThatRolledBackCanBeTriedAgain(@Autowired Stock stock) {
        as("alice", () -> {
            assertThatThrownBy(() -> stock.reserve("order-1", "tea")).hasMessage("tea is sold out");
            jdbc.update("INSERT INTO stock VALUES ('tea', 5)");

            stock.reserve("order-1", "tea");
            stock.reserve("order-1", "tea");
        });

        assertThat(count("reservations")).isEqualTo(1);
        assertThat(jdbc.queryForObject("SELECT units FROM stock", Integer.class))
                .isEqualTo(4);
    }

    @Test
    void aParameterCanNameTheTenant(@Autowired Payouts payouts) {
        Stream.of("north", "south", "north").forEach(merchant -> payouts.payOut(merchant, DAY));

        assertThat(merchantsIn("payouts")).containsExactlyInAnyOrder("north", "south");
    }

    @Test
    void aJobSendsOneStatementForEachTenantAndTheHandlerKnowsWhose(@Autowired NightlyJob job) {
        job.sendStatements(List.of("north", "south", "north"), DAY);

        Machine.until("the delivery of all statements", () -> count("idem_work WHERE state <> 'D'") == 0);
        assertThat(merchantsIn("statements")).containsExactlyInAnyOrder("north", "south");
    }

    @Test
    void aCallWithNoTenantIsRejected(@Autowired Payouts payouts) {
        assertThatThrownBy(() -> payouts.sendStatement(DAY)).isInstanceOf(IdemException.TenantUnknown.class);
    }

    private Http reorder(String user, String cartId) {
        return Http.post(port, "/carts/" + cartId + "/reorder").user(user).header("Tenant-Id", "north");
    }

    private void as(String user, Runnable calls) {
        idem.runAs(new Caller(user, "north"), calls);
    }

    private int count(String rows) {
        return jdbc.queryForList("SELECT 1 FROM " + rows).size();
    }

    private List<String> merchantsIn(String table) {
        return jdbc.queryForList("SELECT merchant FROM " + table, String.class);
    }
}
