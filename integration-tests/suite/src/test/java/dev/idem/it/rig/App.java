package dev.idem.it.rig;

import dev.idem.internal.DefaultEngine;
import dev.idem.internal.Load;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** A running test application. */
public record App(ConfigurableApplicationContext context) implements AutoCloseable {

    public int port() {
        return context.getEnvironment().getRequiredProperty("local.server.port", Integer.class);
    }

    public <T> T bean(Class<T> type) {
        return context.getBean(type);
    }

    /** A caller is answered before its completion is stored. Until then, another instance finds the key still running. */
    public void awaitCompletions() {
        Load load = bean(DefaultEngine.class).load();
        Machine.until("the completions", () -> load.unconfirmedWrites() == 0);
    }

    /** Returns a request from the user alice that runs the stub. It has no idempotency key. */
    public Http post(String path, Stub stub) {
        return Http.post(port(), path).user("alice").json("{'stubId':'" + stub.id() + "'}");
    }

    /** Returns the request of {@link #post}, with the stub's id as its idempotency key. */
    public Http keyed(String path, Stub stub) {
        return post(path, stub).key(stub.id());
    }

    /** Fetches a new one-time token for the user. */
    public String token(String user) {
        return Http.get(port(), "/idempotent-token").user(user).send().field("token");
    }

    /** Returns the number of committed rows that the stub's runs have written through {@link Effects}. */
    public int rows(Stub stub) {
        return bean(Effects.class).count(stub.id());
    }

    public CallMonitor monitor() {
        return bean(CallMonitor.class);
    }

    public TransactionTemplate transactions() {
        return new TransactionTemplate(bean(PlatformTransactionManager.class));
    }

    @Override
    public void close() {
        context.close();
    }
}
