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

    /** Returns Alice's request to play a scene, with no key yet. */
    public Http post(String path, Scene scene) {
        return Http.post(port(), path).user("alice").json("{'scene':'" + scene.id() + "'}");
    }

    /** Returns the same with the scene's id as its key. */
    public Http keyed(String path, Scene scene) {
        return post(path, scene).key(scene.id());
    }

    public String token(String user) {
        return Http.get(port(), "/idempotent-token").user(user).send().field("token");
    }

    public int rows(Scene scene) {
        return bean(Effects.class).count(scene.id());
    }

    public TransactionTemplate transactions() {
        return new TransactionTemplate(bean(PlatformTransactionManager.class));
    }

    @Override
    public void close() {
        context.close();
    }
}
