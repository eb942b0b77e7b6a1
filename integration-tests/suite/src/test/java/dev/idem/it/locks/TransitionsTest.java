package dev.idem.it.locks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachDatabase;
import dev.idem.jdbc.Move;
import dev.idem.jdbc.Transitions;
import dev.idem.test.Race;
import java.util.List;
import java.util.UUID;
import javax.sql.DataSource;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.core.JdbcTemplate;

class TransitionsTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup().withoutWeb());

    enum Status {
        CREATED,
        PAID,
        SHIPPED,
        CANCELLED
    }

    private final String id = "' OR 1=1 -- " + UUID.randomUUID();

    @OnEachDatabase
    void aMoveIsAppliedOnceAndOtherwiseSaysWhy(Backend backend) {
        Transitions<Status> orders = orders(APPS.on(backend), "CREATED");

        assertThat(orders.move(id, Status.SHIPPED)).isEqualTo(new Move.NotAllowed<>(Status.CREATED));
        assertThat(orders.move(id, Status.PAID)).isEqualTo(new Move.Applied<>());
        assertThat(orders.move(id, Status.PAID)).isEqualTo(new Move.AlreadyThere<>());
        assertThat(orders.move(id, Status.CREATED)).isEqualTo(new Move.NotAllowed<>(Status.PAID));
        assertThat(orders.move("nothing", Status.PAID)).isEqualTo(new Move.NoSuchRow<>());
    }

    @OnEachDatabase
    void ofFiftyRacingMovesOneIsAppliedEvenFromOldSnapshots(Backend backend) {
        App app = APPS.on(backend);
        Transitions<Status> orders = orders(app, "CREATED");

        List<Move<Status>> moves = Race.of(
                50,
                i -> app.transactions().execute(status -> {
                    app.bean(JdbcTemplate.class).queryForList("SELECT * FROM purchase");
                    return orders.move(id, i % 2 == 0 ? Status.PAID : Status.CANCELLED);
                }));

        assertThat(moves).containsOnlyOnce(new Move.Applied<>()).doesNotContain(new Move.NotAllowed<>(Status.CREATED));
    }

    @OnEachDatabase
    void aMoveRollsBackWithItsTransactionAndStatesMayBeStoredAsCodes(Backend backend) {
        App app = APPS.on(backend);
        Transitions<Status> orders =
                orders(app, "CR").storedAs(status -> status.name().substring(0, 2));

        app.transactions().executeWithoutResult(status -> {
            assertThat(orders.move(id, Status.PAID).applied()).isTrue();
            status.setRollbackOnly();
        });

        assertThat(orders.move(id, Status.SHIPPED)).isEqualTo(new Move.NotAllowed<>(Status.CREATED));
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "a b", "a;DROP TABLE b", "a--", "\"a\"\"", "a.b.c", "a\n"})
    void aNameThatIsNotPlainIsRefused(String name) {
        DataSource source = APPS.on(Backend.H2).bean(DataSource.class);

        assertThatThrownBy(() -> Transitions.of(source, name, "id", "status", Status.class))
                .isInstanceOf(IllegalArgumentException.class);
        assertThatThrownBy(() -> Transitions.of(source, "t", name, "status", Status.class))
                .isInstanceOf(IllegalArgumentException.class);
        assertThatThrownBy(() -> Transitions.of(source, "t", "id", name, Status.class))
                .isInstanceOf(IllegalArgumentException.class);
    }

    private Transitions<Status> orders(App app, String status) {
        JdbcTemplate jdbc = app.bean(JdbcTemplate.class);
        jdbc.execute("CREATE TABLE IF NOT EXISTS purchase (id VARCHAR(64) PRIMARY KEY, status VARCHAR(16))");
        jdbc.update("INSERT INTO purchase VALUES (?, ?)", id, status);
        return Transitions.of(app.bean(DataSource.class), "purchase", "id", "status", Status.class)
                .allow(Status.CREATED, Status.PAID)
                .allow(Status.CREATED, Status.CANCELLED)
                .allow(Status.PAID, Status.SHIPPED);
    }
}
