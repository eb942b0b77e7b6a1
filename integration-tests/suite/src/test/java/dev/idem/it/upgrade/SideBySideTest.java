package dev.idem.it.upgrade;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Brokers;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.servers.RedisServer;
import java.io.File;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.util.FileSystemUtils;

/** Runs commit a95963c and this release on one store. It builds that commit, so it needs the project's git history. */
@Tag("soak")
class SideBySideTest {

    private static final String FIRST_RELEASE = "a95963c";
    private static final List<String> MODULES = List.of("core", "jdbc", "redis", "spring", "spring-boot-starter");

    private static String firstClassPath;

    @BeforeAll
    static void buildTheFirstRelease() throws IOException {
        Path folder = Machine.scratch("first-release");
        String archive = folder.resolve("source.tar").toString();
        Machine.run(List.of(
                "git",
                "-C",
                Path.of("../..").toAbsolutePath().toString(),
                "archive",
                "--output",
                archive,
                FIRST_RELEASE));
        Machine.run(List.of("tar", "-xf", archive, "-C", folder.toString()));
        Machine.run(List.of(
                "mvn",
                "--batch-mode",
                "--quiet",
                "-f",
                folder.toString(),
                "-pl",
                "idem-spring-boot-starter",
                "-am",
                "compile"));
        // Spring scans the rig's package, where the first release cannot read the annotations of the shared handlers.
        Path tests = folder.resolve("tests");
        FileSystemUtils.copyRecursively(Path.of("target/test-classes"), tests);
        try (DirectoryStream<Path> handlers = Files.newDirectoryStream(tests.resolve("dev/idem/it/rig"), "Handlers*")) {
            for (Path file : handlers) {
                Files.delete(file);
            }
        }
        Stream<String> libraries = Stream.of(
                        System.getProperty("java.class.path").split(File.pathSeparator, -1))
                .filter(entry -> MODULES.stream().noneMatch(module -> entry.contains("/idem-" + module + "/")))
                .map(entry -> entry.endsWith("test-classes") ? tests.toString() : entry);
        firstClassPath = Stream.concat(
                        MODULES.stream().map(module -> folder + "/idem-" + module + "/target/classes"), libraries)
                .collect(Collectors.joining(File.pathSeparator));
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRESQL", "MARIADB", "H2"})
    void neitherReleaseRunsWhatTheOtherHasClaimedOrDone(Backend backend) throws Exception {
        try (RedisServer redis = new RedisServer()) {
            Setup setup = backend.setup(BothReleases.class)
                    .set("idem.namespace", "upgrade")
                    .redisAt(redis.port());
            if (backend == Backend.H2) {
                setup.set("spring.datasource.url", "jdbc:h2:" + Machine.scratch("h2") + "/db;AUTO_SERVER=TRUE");
            }
            try (Forked first = setup.set("test.release", "old")
                            .jvm("-Dh2.bindAddress=" + Machine.LOOPBACK, "-cp", firstClassPath)
                            .fork();
                    App app = setup.set("test.release", "new").start()) {
                BothReleases.CALLS.forEach(call -> BothReleases.call(first.port(), call, 1, 10));
                List<String> written = StoredRecords.read(app, backend);
                Path copy = Path.of("target", StoredRecords.fileOf(backend));
                Files.createDirectories(copy.getParent());
                Files.write(copy, written);

                for (String call : BothReleases.CALLS) {
                    assertThat(whileHeld(first.port(), app.port(), call, 2))
                            .as(call)
                            .containsExactly("in-progress", "old");
                    assertThat(whileHeld(app.port(), first.port(), call, 3))
                            .as(call)
                            .isSubsetOf("in-progress", "key-reused");
                }
                for (String path : BothReleases.REQUESTS) {
                    assertThat(whileHeld(first.port(), app.port(), path, 2))
                            .as(path)
                            .containsExactly("in-progress", "old");
                    assertThat(whileHeld(app.port(), first.port(), path, 3))
                            .as(path)
                            .isSubsetOf("in-progress", "key-reused", "new");
                }
                assertThat(whileHeld(first.port(), app.port(), "locked", 2)).containsExactly("locked", "new");
                assertThat(whileHeld(app.port(), first.port(), "locked", 3)).containsExactly("locked", "old");
                String derivedKey = BothReleases.call(first.port(), "charge", 4, 10);
                assertThat(BothReleases.call(app.port(), "charge", 4, 10))
                        .hasSize(36)
                        .isEqualTo(derivedKey);
                assertThat(written).isEqualTo(StoredRecords.ofFirstRelease(backend));
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRESQL", "MARIADB"})
    @Timeout(180)
    void neitherReleaseTakesOverWhatTheOtherLeftUnfinishedWhenAMethodGainsSteps(Backend backend) throws Exception {
        Setup old = backend.setup(GainsSteps.class, GainsSteps.Before.class).set("idem.lease", "1s");
        Setup current = backend.setup(GainsSteps.class, GainsSteps.After.class);
        // Under the wrapped key's old id, the first release meets a placeholder and not the operation's own record.
        String ofRecord = backend.isDatabase() ? "store-unavailable" : "key-reused";
        String[] refusals = {ofRecord, ofRecord, "key-reused"};
        List.of("idem.lease", "idem.namespace", "spring.datasource.url")
                .forEach(name -> current.set(name, old.get(name)));
        try (Forked first = old.jvm("-cp", firstClassPath).fork();
                App app = current.start()) {
            GainsSteps.receiver(app.port(), "fails");
            assertThat(answers(app.port(), "new")).containsExactly("failed", "in-progress", "failed");
            assertThat(answers(first.port(), "new")).containsExactly(refusals);
            assertThat(GainsSteps.receiver(first.port(), "hangs")).isZero();

            for (String call : GainsSteps.CALLS) {
                Object unused = GainsSteps.request(first.port(), call, "old").start();
            }
            Machine.until(
                    "the calls to run", () -> GainsSteps.receiver(first.port(), "hangs") == GainsSteps.CALLS.size());
            first.process().restart();

            Machine.until(
                    "the leases to lapse", () -> !answers(app.port(), "old").contains("in-progress"));
            assertThat(answers(first.port(), "new")).containsExactly(refusals);
            GainsSteps.receiver(app.port(), "answers");
            assertThat(answers(app.port(), "old")).containsOnly("outcome-unknown");
            assertThat(GainsSteps.receiver(first.port(), "answers")).isZero();

            // Each release still finishes the keys that it has left itself.
            assertThat(answers(first.port(), "old")).containsOnly("done");
            Machine.until(
                    "the steps to finish",
                    () -> answers(app.port(), "new").stream().allMatch("done"::equals));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRESQL", "MARIADB"})
    @Timeout(180)
    @SuppressWarnings("unchecked")
    void aBatchListenerOfTheFirstReleaseDoesNotRunAKeyThatHasSteps(Backend backend) throws Exception {
        String topic = "labels-" + backend;
        String broker = Machine.LOOPBACK + ":" + Brokers.KAFKA.get();
        Setup old = backend.setup(BatchGainsSteps.Events.class, BatchGainsSteps.Before.class)
                .with("kafka")
                .set("spring.kafka.bootstrap-servers", broker)
                .set("spring.kafka.consumer.auto-offset-reset", "earliest")
                .set("test.topic", topic);
        Setup current = backend.setup(BatchGainsSteps.After.class).withoutWeb().with("kafka");
        List.of("spring.kafka.bootstrap-servers", "idem.namespace", "spring.datasource.url")
                .forEach(name -> current.set(name, old.get(name)));
        try (Forked first = old.jvm("-cp", firstClassPath).fork();
                App app = current.start()) {
            BatchGainsSteps.After labels = app.bean(BatchGainsSteps.After.class);
            Stub printer = Stub.of(Stub.failingOnce(new SocketTimeoutException()));
            assertThatThrownBy(() -> labels.print(printer.id())).isInstanceOf(SocketTimeoutException.class);
            Supplier<String> events =
                    () -> Http.get(first.port(), "/events").send().body();

            app.bean(KafkaTemplate.class).send(topic, "another").join();
            await().atMost(Duration.ofSeconds(30)).until(events::get, "ran another"::equals);
            app.bean(KafkaTemplate.class).send(topic, printer.id()).join();

            assertThat(await().until(events::get, all -> all.contains(",")))
                    .isEqualTo("ran another, " + (backend.isDatabase() ? "store-unavailable" : "in-progress"));
            assertThat(labels.print(printer.id())).isEqualTo(2);
        }
    }

    private static List<String> answers(int port, String key) {
        return GainsSteps.CALLS.stream()
                .map(call -> GainsSteps.request(port, call, key).send().body())
                .toList();
    }

    /** Returns what the other instance answers while one is running the call, and once that has finished. */
    private static List<String> whileHeld(int holder, int other, String call, int number) {
        int runs = BothReleases.control(holder, "hold");
        CompletableFuture<String> held =
                CompletableFuture.supplyAsync(() -> BothReleases.call(holder, call, number, 10));
        Machine.until("the call to run", () -> BothReleases.control(holder, "count") > runs);
        String during = BothReleases.call(other, call, number, 10);
        BothReleases.control(holder, "resume");
        held.join();
        return List.of(during, BothReleases.call(other, call, number, 10));
    }
}
