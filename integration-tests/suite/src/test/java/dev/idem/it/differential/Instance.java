package dev.idem.it.differential;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.it.differential.app.Call;
import dev.idem.it.differential.app.InnerTransactions;
import dev.idem.it.differential.app.LineTable;
import dev.idem.it.differential.app.MvcEvents;
import dev.idem.it.differential.app.RequestFilter;
import dev.idem.it.differential.app.ServiceCaller;
import dev.idem.it.differential.app.TransactionEvents;
import dev.idem.it.differential.app.Work;
import dev.idem.it.differential.neighbours.Locks;
import dev.idem.it.differential.neighbours.OrderedAspects;
import dev.idem.it.differential.neighbours.Permissions;
import dev.idem.it.differential.neighbours.Resilience4j;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import java.util.List;
import java.util.Set;

/** One running application, with Idem or without it, on a database of its own. */
final class Instance implements AutoCloseable {

    /** Idem buffers a response, so it may know a length where the server would have sent chunks. */
    private static final Set<String> TRANSPORT_HEADERS = Set.of("date", "content-length", "transfer-encoding");

    private final LineTable table;
    private final App app;

    private Instance(Setup setup) {
        table = new LineTable(setup.get("spring.datasource.url"));
        app = setup.start();
    }

    static Instance withIdem(Stack stack, Backend store, List<Class<?>> beans) {
        return new Instance(setup(stack, store, beans));
    }

    static Instance withoutIdem(Stack stack, Backend database, List<Class<?>> beans) {
        Instance instance = new Instance(setup(stack, database, beans)
                .set("spring.autoconfigure.exclude", IdemAutoConfiguration.class.getName()));
        assertThat(instance.app.context().getBeansOfType(Object.class).values())
                .as("Idem's beans in the application without Idem")
                .noneMatch(bean -> bean.getClass().getName().matches("dev\\.idem\\.(?!it\\.).*"));
        return instance;
    }

    private static Setup setup(Stack stack, Backend backend, List<Class<?>> beans) {
        Setup setup = backend.setup(
                        Work.class,
                        InnerTransactions.class,
                        TransactionEvents.class,
                        RequestFilter.class,
                        MvcEvents.class,
                        ServiceCaller.class,
                        ServiceCaller.DsTransaction.class,
                        OrderedAspects.High.class,
                        OrderedAspects.Low.class,
                        OrderedAspects.Unordered.class,
                        Permissions.class)
                .set("spring.config.import", "classpath:differential.properties");
        beans.forEach(setup::add);
        if (beans.contains(Locks.class)) {
            setup.withLock4j();
        }
        if (beans.contains(Resilience4j.class)) {
            setup.with("resilience4j");
        }
        return stack.configure(setup);
    }

    Observation.Pair run(Scenario scenario) {
        return new Observation.Pair(send(scenario, true), send(scenario, false));
    }

    private Observation send(Scenario scenario, boolean first) {
        Call.Plan plan = scenario.plan(first);
        String path = scenario.subject().isHandler() ? scenario.subject().path() : ServiceCaller.PATH;
        Call call = Call.begin(plan, () -> table.rowsOf(plan.order()));
        Http.Reply reply = Http.post(app.port(), path)
                .user("alice")
                .key(plan.order().id())
                .json("{'id':'" + plan.order().id() + "'}")
                .send();
        List<String> events = call.awaitEvents().stream().map(this::normalise).toList();
        return new Observation(
                events,
                new Observation.Response(reply.status(), headersOf(reply), reply.body()),
                table.rowsOf(plan.order()));
    }

    private List<String> headersOf(Http.Reply reply) {
        return reply.response().headers().map().entrySet().stream()
                .filter(header -> !TRANSPORT_HEADERS.contains(header.getKey()))
                .map(header -> normalise(header.getKey() + "=" + header.getValue()))
                .toList();
    }

    /** Removes the server's address and MariaDB's names for the connection and database, and keeps each event on one line. */
    private String normalise(String text) {
        return text.replace("http://" + Machine.LOOPBACK + ":" + app.port() + "/", "/")
                .replaceAll("\\(conn=\\d+\\)|`test\\d+`", "")
                .replaceAll("\\s*\\R\\s*", " ");
    }

    @Override
    public void close() {
        app.close();
        table.close();
    }
}
