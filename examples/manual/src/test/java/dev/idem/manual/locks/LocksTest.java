package dev.idem.manual.locks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.jdbc.Move;
import dev.idem.test.Race;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.test.autoconfigure.jdbc.AutoConfigureJdbc;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.SpringBootTest.WebEnvironment;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.test.jdbc.JdbcTestUtils;

@SpringBootTest(
        webEnvironment = WebEnvironment.NONE,
        properties = "spring.sql.init.schema-locations=classpath:locks/schema.sql")
@DirtiesContext
class LocksTest {

    @Configuration
    @AutoConfigureJdbc
    @ImportAutoConfiguration(IdemAutoConfiguration.class)
    @Import({GiftCards.class, PriceList.class, OrderStatuses.class})
    static class Application {}

    @Autowired
    private JdbcTemplate jdbc;

    @Test
    void racingPaymentsDoNotOverdrawAGiftCard(@Autowired GiftCards cards) {
        jdbc.update("INSERT INTO gift_card VALUES ('G1', 100)");

        List<Boolean> paid = Race.of(8, index -> cards.spend("G1", 30));

        assertThat(Collections.frequency(paid, true)).isEqualTo(3);
        assertThat(cards.balanceOf("G1")).isEqualTo(10);
    }

    @Test
    void anEarlierHolderCannotOverwriteThePricesOfALaterOne(@Autowired PriceList prices) {
        prices.publish("old");
        long earlier = jdbc.queryForObject("SELECT fencing_number FROM price_list", Long.class);
        prices.publish("new");

        assertThatThrownBy(() -> prices.write("old", earlier)).isInstanceOf(IllegalStateException.class);
        assertThat(jdbc.queryForObject("SELECT prices FROM price_list", String.class))
                .isEqualTo("new");
    }

    @Test
    void racingCancellationsCancelAnOrderOnce(@Autowired OrderStatuses orders) {
        jdbc.update("INSERT INTO orders VALUES (1, 'CREATED'), (2, 'PAID')");

        Race.assertOneEffect(() -> orders.cancel(1), () -> JdbcTestUtils.countRowsInTable(jdbc, "cancellation"));

        assertThat(orders.cancel(1)).isInstanceOf(Move.AlreadyThere.class);
        assertThat(orders.cancel(2)).isEqualTo(new Move.NotAllowed<>(OrderStatuses.Status.PAID));
        assertThat(orders.cancel(3)).isInstanceOf(Move.NoSuchRow.class);
    }
}
