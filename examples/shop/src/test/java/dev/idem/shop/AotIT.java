package dev.idem.shop;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.servers.Daemon;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** The packaged shop, started from the code that Spring AOT generated. */
class AotIT {

    @Test
    void theShopRunsWithSpringAot() throws IOException {
        int port = Machine.freePort();
        List<String> command = List.of(
                Daemon.javaProgram(),
                "-XX:TieredStopAtLevel=1",
                "-Dspring.aot.enabled=true",
                "-jar",
                Path.of("target/shop.jar").toAbsolutePath().toString(),
                "--server.port=" + port);
        try (Daemon shop = new Daemon(Machine.scratch("aot"), command, Map.of(), () -> Daemon.listens(port))) {
            Http buy = Http.post(port, "/orders").user("alice").key("k").json("{'sku':'book','quantity':1}");

            assertThat(List.of(buy.send().outcome(), buy.send().outcome())).containsExactly("201", "201 replayed");
            assertThat(Http.get(port, "/audit").user("alice").send().body()).isEqualTo("[\"ordered\"]");
            assertThat(Http.get(port, "/actuator/idem").send().body()).contains("POST /orders", "exactly-once");
            assertPaymentIsFinishedWithNoClient(port, buy.send().field("orderNo"));
            assertThat(shop.output()).contains("AOT-processed");
            assertCrashSceneStartsFromTheJarAndEndsWithTheShop(port, shop);
        }
        assertThat(
                        Files.readString(
                                Path.of(
                                        "target/spring-aot/main/resources/META-INF/native-image/dev.idem/shop/reachability-metadata.json")))
                .contains("records.lua", "\"existing\"", "dev.idem.spring.internal.http.problems");
    }

    private static void assertPaymentIsFinishedWithNoClient(int port, String orderNo) {
        Http pay = Http.post(port, "/payments")
                .user("alice")
                .json("{'orderNo':'" + orderNo + "','amount':10,'card':'times-out'}");

        assertThat(pay.send().outcome()).isEqualTo("409 in-progress");
        Machine.until(
                "the receipt",
                () -> Http.get(port, "/receipts").user("alice").send().body().contains(orderNo));
    }

    private static void assertCrashSceneStartsFromTheJarAndEndsWithTheShop(int port, Daemon shop) {
        Http.post(port, "/crash").send();
        Machine.until(
                "the second payment server",
                () -> Http.get(port, "/crash").send().body().matches(".*(A new server|FAILED).*"));
        assertThat(Http.get(port, "/crash").send().body()).contains("Step 2 charges the card.", "is killed");
        List<ProcessHandle> servers =
                ProcessHandle.of(shop.pid()).orElseThrow().children().toList();

        shop.terminate();

        assertThat(servers).noneMatch(ProcessHandle::isAlive);
    }
}
