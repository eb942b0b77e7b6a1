package dev.idem.manual.guarantees;

import static dev.idem.manual.guarantees.UnreliableGateway.BAD_CARD;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.KeyInDoubt;
import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.manual.guarantees.Gateway.CardDeclined;
import dev.idem.manual.guarantees.Gateway.Charge;
import dev.idem.manual.guarantees.Gateway.Refund;
import dev.idem.manual.guarantees.UnreliableGateway.Loss;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.jdbc.DataSourceAutoConfiguration;
import org.springframework.boot.autoconfigure.jdbc.DataSourceTransactionManagerAutoConfiguration;
import org.springframework.boot.autoconfigure.jdbc.JdbcClientAutoConfiguration;
import org.springframework.boot.autoconfigure.jdbc.JdbcTemplateAutoConfiguration;
import org.springframework.boot.autoconfigure.sql.init.SqlInitializationAutoConfiguration;
import org.springframework.boot.autoconfigure.transaction.TransactionAutoConfiguration;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.jdbc.core.JdbcTemplate;

@SpringBootTest(
        webEnvironment = SpringBootTest.WebEnvironment.NONE,
        properties = {"spring.application.name=shop", "spring.sql.init.schema-locations=classpath:guarantees/schema.sql"
        })
class GuaranteesTest {

    @Configuration(proxyBeanMethods = false)
    @ImportAutoConfiguration({
        DataSourceAutoConfiguration.class,
        DataSourceTransactionManagerAutoConfiguration.class,
        JdbcTemplateAutoConfiguration.class,
        JdbcClientAutoConfiguration.class,
        SqlInitializationAutoConfiguration.class,
        TransactionAutoConfiguration.class,
        IdemAutoConfiguration.class
    })
    @Import({
        Orders.class,
        Refunds.class,
        RefundReconciler.class,
        Payments.class,
        Declines.class,
        UnreliableGateway.class
    })
    static class Shop {}

    private final Orders orders;
    private final Refunds refunds;
    private final Payments payments;
    private final UnreliableGateway gateway;

    @Autowired
    GuaranteesTest(Orders orders, Refunds refunds, Payments payments, UnreliableGateway gateway) {
        this.orders = orders;
        this.refunds = refunds;
        this.payments = payments;
        this.gateway = gateway;
    }

    @BeforeEach
    void forgetEarlierRequests() {
        gateway.clear();
    }

    @Test
    void aRollbackReleasesTheKeyAndACommitKeepsIt(@Autowired JdbcTemplate jdbc) {
        assertThatThrownBy(() -> orders.place("A1", 0)).isInstanceOf(DataIntegrityViolationException.class);

        orders.place("A1", 10);
        orders.place("A1", 10);

        assertThat(jdbc.queryForList("select order_no from orders", String.class))
                .containsExactly("A1");
    }

    @ParameterizedTest
    @EnumSource(names = {"REQUEST", "ANSWER"})
    void aRepeatAfterATimeoutSendsTheRefundOnlyIfTheGatewayLacksIt(Loss loss) {
        timeOut(loss, () -> refunds.refund("R-" + loss, 10));

        Refund refund = refunds.refund("R-" + loss, 10);

        assertThat(gateway.refunds.values()).containsExactly(refund);
        assertThat(gateway.received).isOne();
    }

    @Test
    void theReconcilerSettlesEachRefundAsTheGatewaySaysAndLeavesOtherOperations(
            @Autowired RefundReconciler reconciler, @Autowired Idem idem) {
        timeOut(Loss.ANSWER, () -> refunds.refund("made", 10));
        timeOut(Loss.REQUEST, () -> refunds.refund("lost", 20));
        timeOut(Loss.ANSWER, () -> payments.pay("B1", "good", 30));

        reconciler.settleRefunds();

        assertThat(idem.keysInDoubt(100)).extracting(KeyInDoubt::key).containsExactly("B1");
        assertThatThrownBy(() -> refunds.refund("made", 10)).isInstanceOf(IdemException.Duplicate.class);
        refunds.refund("lost", 20);
        assertThat(gateway.refunds.values()).extracting(Refund::amount).containsExactlyInAnyOrder(10L, 20L);
    }

    @Test
    void anotherCardIsChargedAfterADeclineButRejectedAfterATimeout() {
        assertThatThrownBy(() -> payments.pay("C1", BAD_CARD, 10)).isInstanceOf(CardDeclined.class);
        timeOut(Loss.ANSWER, () -> payments.pay("C1", "second", 10));

        assertThatThrownBy(() -> payments.pay("C1", "third", 10)).isInstanceOf(IdemException.KeyReused.class);
        Charge charge = payments.pay("C1", "second", 10);

        assertThat(gateway.charges.values()).containsExactly(charge);
        assertThat(gateway.received).isEqualTo(2);
    }

    private void timeOut(Loss loss, Runnable call) {
        gateway.loseNext(loss);
        assertThatThrownBy(call::run).hasMessage("timed out");
    }
}
