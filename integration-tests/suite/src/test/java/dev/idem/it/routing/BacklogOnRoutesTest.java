package dev.idem.it.routing;

import static dev.idem.spring.Idempotent.Effects.STEPS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.Outbox;
import dev.idem.Steps;
import dev.idem.internal.DefaultEngine;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import dev.idem.spring.OutboxHandler;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

/** Unfinished operations and entries of the outbox in two databases behind one router. */
@Tag("soak")
@Timeout(90)
class BacklogOnRoutesTest {
    private static final String HOME = "main";
    private static final String PAY = "pay";
    private static final long LEASE = 2_000;

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(RoutingTest.Router.class, Office.class)
            .set(PAY, Servers.POSTGRESQL.get().create())
            .with("actuator")
            .set("management.endpoints.web.exposure.include", "idem")
            .set("management.endpoint.idem.access", "unrestricted")
            .set("idem.lease", LEASE + "ms")
            .set("idem.purge-interval", "200ms")
            .set("idem.outbox.concurrency", 1)
            .set("idem.outbox.give-up-after", "0s"));

    static class Office {
        @Idempotent(name = "print", key = "#id", effects = STEPS)
        public int print(String id) throws Exception {
            return Steps.current().once("print", Integer.class, () -> Stub.run(id));
        }

        @OutboxHandler("mail")
        public void send(String id) throws Exception {
            Stub.run(id);
        }
    }

    private final App app = APPS.on(Backend.POSTGRESQL);

    @Test
    void theOperatorSeesOneKeyInEachPlaceAndSettlesOnlyTheOneThatIsNamed() throws Exception {
        Office office = app.bean(Office.class);
        Stub printer = Stub.of(run -> {
            throw new SocketTimeoutException();
        });
        for (String place : List.of(HOME, PAY)) {
            assertThatThrownBy(() -> Route.on(place, () -> office.print(printer.id())))
                    .isInstanceOf(Exception.class);
        }
        String id = report().field("id");
        String settled = "'outcome':'step-done','step':'print','result':'7'";

        assertThat(report().body().split("\"openStep\":\"print\"", -1)).hasSize(3);
        assertThat(post(id, settled).toString()).startsWith("400").contains("Give a place", PAY);
        assertThat(post(id, settled + ",'place':'pay'").body()).contains("\"changed\":true");

        assertThat(Route.on(PAY, () -> office.print(printer.id()))).isEqualTo(7);
        assertThatThrownBy(() -> office.print(printer.id())).isInstanceOf(IdemException.OutcomeUnknown.class);
        assertThat(post(id, "'outcome':'abandoned','place':'" + report().field("place") + "'")
                        .body())
                .contains("\"changed\":true");
        assertThat(report().body()).contains("\"unfinished\":[]");
        assertThat(printer.runs()).isEqualTo(2);
    }

    @Test
    void theOperatorSeesThePlaceOfAParkedEntryAndRetriesItThere() throws Exception {
        Stub mail = send(PAY, Stub.of(Stub.failingOnce(new SocketTimeoutException())), 1);
        Machine.until("the entry to be parked", () -> report().body().contains("\"state\":\"parked\""));
        String id = report().field("id");

        assertThat(report().field("place")).isEqualTo(PAY);
        assertThat(post(id, "'outcome':'retried','place':'other'").body()).contains("\"changed\":false");
        assertThat(post(id, "'outcome':'retried'").body()).contains("\"changed\":true");

        awaitEmpty(PAY);
        assertThat(mail.runs()).isEqualTo(2);
    }

    /** The lane is filled over twenty times before the backlog ends, and each time either place may come first. */
    @ParameterizedTest
    @CsvSource({"main,pay", "pay,main"})
    void aBacklogInOnePlaceDoesNotKeepTheEntryOfAnotherWaitingUntilItEnds(String busy, String quiet) throws Exception {
        Stub backlog = send(busy, Stub.blocking(run -> {}), 8_000);
        backlog.awaitEntered();
        AtomicInteger handledBefore = new AtomicInteger();
        Stub other = send(quiet, Stub.of(run -> handledBefore.set(backlog.runs())), 1);

        backlog.unblock();
        awaitEmpty(busy);
        awaitEmpty(quiet);

        assertThat(List.of(backlog.runs(), other.runs())).containsExactly(8_000, 1);
        assertThat(handledBefore).hasValueLessThan(6_000);
    }

    @Test
    void theEntriesOfAPlaceThatHasGoneHoldUpNothingAndAreHandledWhenItIsBack() throws Exception {
        AbstractRoutingDataSource router = app.bean(AbstractRoutingDataSource.class);
        Map<Object, Object> targets = Map.copyOf(router.getResolvedDataSources());
        Stub first = send(PAY, Stub.blocking(run -> {}), 1);
        first.awaitEntered();
        Stub stranded = send(PAY, Stub.plain(), 600);
        try {
            route(router, Map.of(HOME, targets.get(HOME)));
            // The leases lapse, and the poller forgets the place while its entries still fill the lane.
            Machine.sleep(LEASE);
            Stub atHome = send(HOME, Stub.plain(), 1);
            first.unblock();

            atHome.awaitEntered();
            assertThat(app.bean(DefaultEngine.class).backlog().runDueWork(Duration.ofSeconds(10)))
                    .as("all due work has ended")
                    .isTrue();
            assertThat(stranded.runs()).isZero();
        } finally {
            route(router, targets);
        }

        awaitEmpty(PAY);
        assertThat(stranded.runs()).isEqualTo(600);
    }

    private static void route(AbstractRoutingDataSource router, Map<Object, Object> targets) {
        router.setTargetDataSources(targets);
        router.afterPropertiesSet();
    }

    private Stub send(String place, Stub stub, int entries) throws Exception {
        Outbox outbox = app.bean(Outbox.class);
        return Route.on(
                place,
                () -> app.transactions().execute(status -> {
                    IntStream.range(0, entries).forEach(each -> outbox.add("mail", stub.id()));
                    return stub;
                }));
    }

    private void awaitEmpty(String place) {
        JdbcTemplate jdbc = app.bean(JdbcTemplate.class);
        Machine.until(
                "the outbox of " + place + " to be empty",
                () -> Route.on(
                        place,
                        () -> jdbc.queryForList("SELECT id FROM idem_work WHERE kind = 'O' LIMIT 1")
                                .isEmpty()));
    }

    private Http.Reply report() {
        return Http.get(app.port(), "/actuator/idem").send();
    }

    private Http.Reply post(String id, String members) {
        return Http.post(app.port(), "/actuator/idem/" + id)
                .json("{" + members + "}")
                .send();
    }
}
