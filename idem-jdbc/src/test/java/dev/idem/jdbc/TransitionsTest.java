package dev.idem.jdbc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import java.util.UUID;
import org.h2.jdbcx.JdbcConnectionPool;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.jdbc.core.JdbcTemplate;

class TransitionsTest {

    private enum Status {
        CREATED,
        PAID,
        CANCELLED
    }

    private final JdbcConnectionPool pool = JdbcConnectionPool.create("jdbc:h2:mem:" + UUID.randomUUID(), "", "");
    private final JdbcTemplate jdbc = new JdbcTemplate(pool);
    private final Transitions<Status> orders = Transitions.of(pool, "orders", "id", "status", Status.class)
            .allow(Status.CREATED, Status.PAID)
            .allow(Status.CREATED, Status.CANCELLED);

    @BeforeEach
    void createOrder() {
        jdbc.execute("CREATE TABLE orders (id INT PRIMARY KEY, status VARCHAR(16))");
        jdbc.update("INSERT INTO orders VALUES (1, 'CREATED')");
    }

    @AfterEach
    void close() {
        pool.dispose();
    }

    @Test
    void aMoveIsAppliedOnceAndEveryOtherCallIsToldWhyNot() {
        assertThat(orders.move(1, Status.PAID)).isEqualTo(new Move.Applied<Status>());

        assertThat(orders.move(1, Status.PAID)).isEqualTo(new Move.AlreadyThere<Status>());
        assertThat(orders.move(1, Status.CANCELLED)).isEqualTo(new Move.NotAllowed<>(Status.PAID));
        assertThat(orders.move(2, Status.PAID)).isEqualTo(new Move.NoSuchRow<Status>());
    }

    @Test
    void aStateCanBeReachedFromSeveralOthers() {
        orders.move(1, Status.PAID);

        assertThat(orders.allow(Status.PAID, Status.CANCELLED)
                        .move(1, Status.CANCELLED)
                        .applied())
                .isTrue();
    }

    @Test
    void aStatusThatIsNotInTheEnumIsRefused() {
        jdbc.update("UPDATE orders SET status = 'LOST'");

        assertThatIllegalStateException().isThrownBy(() -> orders.move(1, Status.PAID));
    }

    @Test
    void aTableNameThatIsNotAPlainNameIsRefused() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Transitions.of(pool, "orders o", "id", "status", Status.class));
    }
}
