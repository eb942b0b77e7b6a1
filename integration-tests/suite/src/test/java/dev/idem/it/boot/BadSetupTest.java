package dev.idem.it.boot;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.SetupException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Output;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Web;
import dev.idem.spring.Idempotent;
import graphql.schema.DataFetchingEnvironment;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.context.annotation.Lazy;
import org.springframework.graphql.data.method.annotation.MutationMapping;
import org.springframework.http.ResponseEntity;
import org.springframework.scheduling.annotation.Async;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.mvc.method.annotation.SseEmitter;

/** Each set-up that cannot be guarded stops the application, with its cause and its fix. */
@Tag("wide")
class BadSetupTest {

    @RegisterExtension
    final Output output = new Output();

    static class Private {
        @Idempotent(key = "#id")
        @SuppressWarnings("unused")
        private void pay(String id) {}
    }

    static class Final {
        @Idempotent(key = "#id")
        public final void pay(String id) {}
    }

    static class Static {
        @Idempotent(key = "#id")
        public static void pay(String id) {}
    }

    @Lazy
    static class LazyWithUnknownParameter {
        @Idempotent(key = "#order.number")
        public void pay(String id) {}
    }

    static class Constant {
        @Idempotent(key = "id")
        public void pay(String id) {}
    }

    static class NoKey {
        @Idempotent
        public void pay(String id) {}
    }

    static class RequestsKeyOnAnotherThread {
        @Async
        @Idempotent(from = Idempotent.From.HEADER)
        public void pay(String id) {}
    }

    static class MutationWithEnvironment {
        @MutationMapping
        @Idempotent
        public void pay(DataFetchingEnvironment environment) {}
    }

    static class ForeverUnnamed {
        @Idempotent(key = "#id", ttl = "forever")
        public void pay(String id) {}
    }

    static class NoUnit {
        @Idempotent(key = "#id", ttl = "30")
        public void pay(String id) {}
    }

    static class NoProperty {
        @Idempotent(key = "#id", ttl = "${nowhere}")
        public void pay(String id) {}
    }

    static class KeyAndFrom {
        @Idempotent(key = "#id", from = Idempotent.From.TOKEN)
        public void pay(String id) {}
    }

    static class Streaming {
        @Idempotent(key = "#id")
        public Stream<String> pay(String id) {
            return Stream.of(id);
        }
    }

    static class Uncomparable {
        @Idempotent(key = "#id")
        public void pay(String id, InputStream upload) {}
    }

    static class WrongRecovery {
        @Idempotent(key = "#id", recover = "find")
        public String pay(String id) {
            return id;
        }

        Optional<Integer> find(String id) {
            return Optional.of(id.length());
        }
    }

    static class MadeTooEarly implements BeanFactoryPostProcessor {
        @Idempotent(key = "#id")
        public void pay(String id) {}

        @Override
        public void postProcessBeanFactory(ConfigurableListableBeanFactory beans) {}
    }

    @RestController
    static class Events {
        @PostMapping("/events")
        @Idempotent
        SseEmitter pay() {
            return new SseEmitter();
        }
    }

    @RestController
    static class Many {
        @PostMapping("/many")
        @Idempotent
        reactor.core.publisher.Flux<String> pay() {
            return reactor.core.publisher.Flux.empty();
        }
    }

    @RestController
    static class ManyLater {
        @PostMapping("/many-later")
        @Idempotent
        reactor.core.publisher.Mono<ResponseEntity<reactor.core.publisher.Flux<String>>> pay() {
            return reactor.core.publisher.Mono.empty();
        }
    }

    @Test
    void streamsAreRefused() {
        assertThat(List.of(
                        Backend.MEMORY.setup(Events.class),
                        Backend.MEMORY.setup(Many.class).on(Web.NETTY),
                        Backend.MEMORY.setup(ManyLater.class).on(Web.NETTY)))
                .allSatisfy(
                        setup -> assertThat(setup.startupFailure()).hasMessageContaining("may go on after it returns"));
    }

    static Stream<Arguments> methods() {
        return Stream.of(
                Arguments.of(Private.class, "Remove 'private'"),
                Arguments.of(Final.class, "Remove 'final'"),
                Arguments.of(Static.class, "Remove 'static'"),
                Arguments.of(LazyWithUnknownParameter.class, "Use one of [id]"),
                Arguments.of(Constant.class, "#order.orderNo"),
                Arguments.of(NoKey.class, "Give it a key"),
                Arguments.of(RequestsKeyOnAnotherThread.class, "Guard the method that calls it"),
                Arguments.of(MutationWithEnvironment.class, "ignore = \"environment\""),
                Arguments.of(ForeverUnnamed.class, "Give it a name"),
                Arguments.of(NoUnit.class, "a number and a unit"),
                Arguments.of(NoProperty.class, "Define the property"),
                Arguments.of(KeyAndFrom.class, "Keep one"),
                Arguments.of(Streaming.class, "Return the finished result"),
                Arguments.of(Uncomparable.class, "ignore = \"upload\""),
                Arguments.of(WrongRecovery.class, "Declare Optional<java.lang.String> find"),
                Arguments.of(MadeTooEarly.class, "Let Spring create the bean"));
    }

    @ParameterizedTest
    @MethodSource("methods")
    void aMethodThatCannotBeGuardedIsNamedWithItsFix(Class<?> bean, String fix) {
        SetupException refusal = memory().add(bean).startupFailure();

        assertThat(refusal.problem()).contains(bean.getName() + "#pay(");
        assertThat(refusal.fix()).contains(fix);
    }

    @Test
    void aBuildWithoutParameterNamesIsToldToKeepThem(@TempDir Path folder) throws Exception {
        Path source = Files.writeString(
                folder.resolve("Bare.java"),
                "public class Bare { @dev.idem.spring.Idempotent(key = \"#id\") public void pay(String id) {} }");
        assertThat(javax.tools.ToolProvider.getSystemJavaCompiler()
                        .run(null, null, null, "-proc:none", source.toString()))
                .isZero();
        ClassLoader original = Thread.currentThread().getContextClassLoader();
        try (URLClassLoader loader =
                new URLClassLoader(new URL[] {folder.toUri().toURL()}, original)) {
            Thread.currentThread().setContextClassLoader(loader);

            assertThat(memory().add(loader.loadClass("Bare")).startupFailure().fix())
                    .contains("-parameters");
        } finally {
            Thread.currentThread().setContextClassLoader(original);
        }
    }

    @Test
    void aControllerStopsNoApplicationThatRunsWithoutItsWebServer() {
        try (App app = Backend.H2.setup(Handlers.class).withoutWeb().start()) {
            assertThat(app.context().isRunning()).isTrue();
        }
    }

    @Test
    void theStoreIsNeverGuessed() {
        Setup both = new Setup().withoutWeb().with("jdbc").with("redis");

        assertThat(both.startupFailure()).hasMessageContainingAll("both a DataSource and", "Set idem.store");
        assertThat(new Setup().withoutWeb().startupFailure()).hasMessageContainingAll("neither", "idem.store=memory");
        assertThat(memory().set("idem.store", "redis").startupFailure()).hasMessageContaining("RedisConnectionFactory");
        assertThat(memory().set("idem.lease", "30").startupFailure()).hasMessageContaining("lease is 30ms");
    }

    @Test
    void aMissingTablePointsToTheShippedSchema() {
        assertThat(Backend.H2
                        .setup()
                        .withoutWeb()
                        .set("idem.jdbc.create-table", false)
                        .startupFailure()
                        .fix())
                .contains("dev/idem/jdbc/schema-h2.sql");
    }

    @Test
    void theFailureIsPrintedAsACauseAndAnAction() {
        memory().add(Final.class).startupFailure();

        assertThat(output.toString())
                .containsSubsequence(
                        "APPLICATION FAILED TO START",
                        "it is final",
                        "Action:",
                        "Remove 'final'",
                        "See docs/troubleshooting.md#final-method");
    }

    private static Setup memory() {
        return new Setup().withoutWeb().set("idem.store", "memory");
    }
}
