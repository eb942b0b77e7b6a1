package dev.idem.shop;

import static dev.idem.shop.Browser.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.servers.Daemon;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The page, while the shop's own process is stopped and started. The shop has the settings of {@code ./dev demo}. */
@Tag("soak")
class RestartTest {
    private final int port = Machine.freePort();

    @Test
    void aNormalStopFinishesTheRequestsThatHaveArrivedAndThePageGoesOnAfterTheRestart() {
        try (Daemon shop = start();
                Browser browser = new Browser()) {
            browser.visit(port);
            // Records each status, since a retry could hide a 500. The 50 requests can end before the stop begins, so
            // each
            // answered order is sent again, up to 3,000 times in all.
            browser.run("""
                    window.realFetch = fetch;
                    window.statuses = [];
                    window.fetch = async (url, options) => {
                      const response = await realFetch(url, options);
                      if (options?.method === 'POST' && statuses.push(response.status) < 3000) {
                        fetch(url, options).then(again => again.text()).catch(() => {});
                      }
                      return response;
                    };""");
            browser.click("#fifty");
            eventually(() -> assertThat(statuses(browser)).isNotEmpty());
            shop.terminate();

            assertThat(statuses(browser)).hasSizeLessThan(3000).doesNotContain("500");
            assertThat(shop.output()).doesNotContain("already closed");

            browser.run("window.fetch = realFetch");
            browser.click("#buy");
            browser.awaitTotals("Unknown", "Unknown");

            shop.restart();
            browser.click("#buy");
            eventually(() -> assertThat(browser.texts("#guarded[aria-busy=false] .total"))
                    .containsExactly("1 order"));
        }
    }

    @Test
    void aPaymentServerEndsWhenTheShopIsKilled() {
        try (Daemon shop = start()) {
            Http.post(port, "/crash").send();
            ProcessHandle process = ProcessHandle.of(shop.pid()).orElseThrow();
            Machine.until(
                    "a payment server",
                    () -> Http.get(port, "/crash").send().body().contains("as process"));
            ProcessHandle server = process.children().findAny().orElseThrow();

            process.destroyForcibly();

            // A process that has ended has no command, even while it waits for its new parent to collect it.
            eventually(() -> assertThat(server.info().command()).isEmpty());
        }
    }

    private Daemon start() {
        return Daemon.java(
                port,
                List.of(Daemon.javaProgram()),
                List.of("-XX:TieredStopAtLevel=1", "-Djava.io.tmpdir=" + Machine.scratch("shop")),
                Shop.class.getName(),
                List.of("--server.port=" + port));
    }

    private static List<String> statuses(Browser browser) {
        return ((List<?>) browser.run("return statuses"))
                .stream().map(String::valueOf).toList();
    }
}
