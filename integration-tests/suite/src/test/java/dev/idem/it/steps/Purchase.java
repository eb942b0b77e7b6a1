package dev.idem.it.steps;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.Steps;
import dev.idem.UnfinishedOperation;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/** A payment of three steps, for tests of what stands around them. It writes a row, calls a gateway, and writes another row. */
public final class Purchase {
    private static final Map<String, Purchase> ALL = new ConcurrentHashMap<>();

    /** The keys of all requests to the gateway. */
    public final List<String> keys = new CopyOnWriteArrayList<>();

    final Stub order;
    private final Stub gateway;
    private final Stub paid = Stub.plain();

    /** The first behaviour runs in the first step's transaction, and the second is the gateway's. */
    public Purchase(Stub.Behaviour ordering, Stub.Behaviour charging) {
        order = Stub.of(ordering);
        gateway = Stub.of(charging);
        ALL.put(gateway.id(), this);
    }

    public static Purchase whoseGateway(Stub.Behaviour charging) {
        return new Purchase(run -> {}, charging);
    }

    public static Purchase whoseFirstAnswerIsLost() {
        return whoseGateway(Stub.failingOnce(new SocketTimeoutException("No answer")));
    }

    /** Is the body of a guarded method. */
    public static String run(String id, Effects effects) throws Exception {
        Purchase purchase = ALL.get(id);
        Steps steps = Steps.current();
        steps.transaction("order", () -> effects.make(purchase.order.id()));
        steps.remote("charge", key -> {
            purchase.keys.add(key);
            Stub.run(id);
        });
        steps.transaction("paid", () -> effects.make(purchase.paid.id()));
        return "paid";
    }

    public static Optional<UnfinishedOperation> unfinished(App app, String key) {
        return app.bean(Idem.class).backlog().operations(1000).stream()
                .filter(each -> each.key().equals(key))
                .findAny();
    }

    public String id() {
        return gateway.id();
    }

    public Optional<UnfinishedOperation> unfinished(App app) {
        return unfinished(app, id());
    }

    /** Has Idem resume it without the pause that follows a failure. */
    public void hurry(App app) {
        unfinished(app).filter(found -> found.whyInDoubt().isEmpty()).ifPresent(UnfinishedOperation::resume);
    }

    /** Waits for its end, and asserts that each step has had one effect. */
    public void assertFinishedOnce(App app) {
        await().atMost(Duration.ofSeconds(20))
                .pollInterval(Duration.ofMillis(20))
                .untilAsserted(() -> {
                    assertThat(paid.runs()).isPositive();
                    assertThat(unfinished(app)).isEmpty();
                });
        assertThat(List.of(app.rows(order), app.rows(paid))).containsOnly(1);
        assertThat(Set.copyOf(keys)).hasSize(1);
    }
}
