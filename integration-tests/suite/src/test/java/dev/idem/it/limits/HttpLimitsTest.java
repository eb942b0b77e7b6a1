package dev.idem.it.limits;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.BulkHandlers;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.Wire;
import dev.idem.servers.Http;
import dev.idem.test.Race;
import java.io.IOException;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Large requests and responses on a server with a heap of 256 MiB, each beside the same handler with no guard. */
@Tag("soak")
@Tag("limits")
@Timeout(90)
class HttpLimitsTest {
    private static final long MIB = 1 << 20;
    private static final String ALICE = "User-Id: alice";
    private static final String EMPTY = "Content-Length: 0";
    private static final Map<Web, Forked> APPS = new EnumMap<>(Web.class);

    private final String run = UUID.randomUUID().toString();

    @AfterEach
    void noServerHasRunOutOfMemory() {
        APPS.values()
                .forEach(app ->
                        assertThat(app.process().output().contains("OutOf")).isFalse());
    }

    @AfterAll
    static void stop() {
        APPS.values().forEach(Forked::close);
    }

    /** On WebFlux, the handler that binds its body refuses it at the codec's limit, and the one that counts it does not. */
    @ParameterizedTest
    @CsvSource({
        "TOMCAT, /json,  members, 2,   200, 200",
        "TOMCAT, /json,  members, 20,  200, 200|503",
        "TOMCAT, /json,  string,  30,  200, 200|503",
        "TOMCAT, /json,  string,  300, 200, 200|503",
        "JETTY,  /json,  members, 2,   200, 200",
        "NETTY,  /json,  members, 20,  413, 413",
        "NETTY,  /json,  string,  300, 413, 413",
        "NETTY,  /count, members, 2,   200, 200",
        "NETTY,  /count, string,  30,  200, 200|503"
    })
    void bodiesOf15MibPassOrAreRefused(
            Web server, String handler, String shape, int requests, String unguarded, String guarded) {
        int port = port(server);
        boolean members = shape.equals("members");
        String head = members ? "{\"pad\":{" : "{\"pad\":\"";
        String unit = members ? "\"b\":1,\"a\":2," : "x";
        String tail = members ? "\"c\":3}}" : "\"}";
        long times = 15 * MIB / unit.length();
        String length = "Content-Length: " + (head.length() + times * unit.length() + tail.length());

        for (String path : List.of("/plain" + handler, handler)) {
            List<String> outcomes = measure(server + " " + path + ", 15 MiB of " + shape, requests, i -> {
                try (Wire wire = new Wire(port, path, ALICE, key(i), "Content-Type: application/json", length)) {
                    return ""
                            + wire.send(head)
                                    .repeat(unit, times)
                                    .repeat(tail, 1)
                                    .status();
                }
            });

            assertThat(outcomes)
                    .allMatch(outcome -> outcome.matches(path.equals(handler) ? guarded : unguarded))
                    .contains(unguarded);
        }
    }

    @ParameterizedTest
    @CsvSource({"TOMCAT, /json, 200, 250", "TOMCAT, /json, 100, 1000", "NETTY, /json, 200, 250"})
    void aBurstOfModestBodiesPasses(Web server, String handler, int requests, int kib) {
        int port = port(server);
        String json = "{\"pad\":{" + "\"b\":1,\"a\":2,".repeat(kib * 1024 / 12) + "\"c\":3}}";
        String length = "Content-Length: " + json.length();

        for (String path : List.of("/plain" + handler, handler)) {
            assertThat(measure(server + " " + path + ", " + kib + " KiB of members", requests, i -> {
                        try (Wire wire =
                                new Wire(port, path, ALICE, key(i), "Content-Type: application/json", length)) {
                            return "" + wire.send(json).status();
                        }
                    }))
                    .containsOnly("200");
        }
    }

    @ParameterizedTest
    @CsvSource({"TOMCAT, 1", "TOMCAT, 10", "JETTY, 1", "NETTY, 1", "NETTY, 10"})
    void textForAJsonHandlerIsRefusedUnread(Web server, int gib) {
        int port = port(server);
        String length = "Content-Length: " + gib * MIB * 1024;

        for (String path : List.of("/plain/json", "/json")) {
            assertThat(measure(server + " " + path + ", " + gib + " GiB of text from a stranger", 1, i -> {
                        try (Wire wire = new Wire(port, path, "Content-Type: text/plain", length)) {
                            return "" + wire.send("x").status();
                        }
                    }))
                    .containsOnly(path.equals("/json") ? "401" : "415");
        }
    }

    @ParameterizedTest
    @CsvSource({
        "TOMCAT, /download, 10, 10",
        "TOMCAT, /download, 100, 10",
        "TOMCAT, /download, 1, 2000",
        "TOMCAT, /download-in-transaction, 10, 10",
        "TOMCAT, /download-in-transaction, 1, 200",
        "JETTY, /download, 1, 200",
        "JETTY, /download-in-transaction, 10, 10",
        "NETTY, /download, 10, 10",
        "NETTY, /download, 100, 10",
        "NETTY, /download, 1, 2000",
        "NETTY, /download-in-transaction, 10, 10",
        "NETTY, /download-in-transaction, 1, 200"
    })
    void largeResponsesArriveAndRepeatsAreDuplicates(Web server, String handler, int requests, long mib) {
        int port = port(server);
        String query = "?size=" + mib * MIB + "&stubId=" + run;

        for (String path : List.of("/plain/download", handler)) {
            assertThat(measure(server + " " + path + ", responses of " + mib + " MiB", requests, i -> {
                        try (Wire wire = new Wire(port, path + query + i, ALICE, key(i), EMPTY)) {
                            return wire.status() + " " + wire.bodyLength();
                        }
                    }))
                    .containsOnly("200 " + mib * MIB);
        }
        assertThat(Http.post(port, handler + query + 0)
                        .user("alice")
                        .key(run + 0)
                        .send()
                        .outcome())
                .isEqualTo("409 duplicate");
    }

    /** No client reads its body until all have their status, so the server has all the responses at once. */
    @ParameterizedTest
    @CsvSource({"TOMCAT, 15", "TOMCAT, 150", "NETTY, 15", "NETTY, 150"})
    void responsesJustUnderTheLimitAreStoredAndReplayedToSlowClients(Web server, int requests) {
        int port = port(server);

        for (String pass : List.of("unguarded", "first", "replayed")) {
            String path = (pass.equals("unguarded") ? "/plain" : "") + "/download?size=1000000&stubId=" + run;
            CountDownLatch answered = new CountDownLatch(requests);
            assertThat(measure(server + " " + pass + ", responses of 1 MB to slow clients", requests, i -> {
                        try (Wire wire = new Wire(port, path, ALICE, key(i), EMPTY)) {
                            int status = wire.status();
                            answered.countDown();
                            assertThat(answered.await(30, TimeUnit.SECONDS)).isTrue();
                            return status + " " + wire.bodyLength();
                        }
                    }))
                    .containsOnly("200 1000000");
        }
    }

    private String key(int request) {
        return "Idempotency-Key: " + run + request;
    }

    private static int port(Web server) {
        return APPS.computeIfAbsent(
                        server,
                        unused -> BulkHandlers.setup(server)
                                .jvm("-XX:TieredStopAtLevel=4")
                                .fork())
                .port();
    }

    private static List<String> measure(String what, int requests, Race.Runner<String> request) {
        long start = System.nanoTime();
        List<String> outcomes = Race.of(requests, i -> {
            try {
                return request.call(i);
            } catch (IOException e) {
                return e.toString();
            }
        });
        System.out.printf(
                "%s, %d at once: %s in %.2f s%n",
                what,
                requests,
                outcomes.stream().collect(groupingBy(outcome -> outcome, TreeMap::new, counting())),
                (System.nanoTime() - start) / 1e9);
        return outcomes;
    }
}
