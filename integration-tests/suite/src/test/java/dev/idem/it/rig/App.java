package dev.idem.it.rig;

import dev.idem.servers.Http;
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

    /** Returns Alice's request to play a stub, with no key yet. */
    public Http post(String path, Stub stub) {
        return Http.post(port(), path).user("alice").json("{'stubId':'" + stub.id() + "'}");
    }

    /** Returns the same with the stub's id as its key. */
    public Http keyed(String path, Stub stub) {
        return post(path, stub).key(stub.id());
    }

    public String token(String user) {
        return Http.get(port(), "/idempotent-token").user(user).send().field("token");
    }

    public int rows(Stub stub) {
        return bean(Effects.class).count(stub.id());
    }

    public TransactionTemplate transactions() {
        return new TransactionTemplate(bean(PlatformTransactionManager.class));
    }

    @Override
    public void close() {
        context.close();
    }
}
