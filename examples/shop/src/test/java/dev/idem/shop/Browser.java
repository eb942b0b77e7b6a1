package dev.idem.shop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.servers.Machine;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.awaitility.core.ThrowingRunnable;
import org.openqa.selenium.By;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;

/** Headless Chromium on the shop's page. It can reach no host but 127.0.0.1. */
final class Browser implements AutoCloseable {

    final ChromeDriver driver = new ChromeDriver(
            new ChromeDriverService.Builder()
                    .usingDriverExecutable(new File(Machine.program("chromedriver")))
                    .build(),
            new ChromeOptions()
                    .setBinary(Machine.program("chromium"))
                    .addArguments(
                            "--headless",
                            "--no-sandbox",
                            "--disable-gpu",
                            "--disable-quic",
                            "--disable-dev-shm-usage",
                            "--disable-background-networking",
                            "--disable-component-update",
                            "--disable-sync",
                            "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
                            "--window-size=1120,1100"));

    static void eventually(ThrowingRunnable assertion) {
        await().pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(30))
                .atMost(Duration.ofSeconds(90))
                .untilAsserted(assertion);
    }

    /** Opens the page with its timeouts switched off, so that a slow machine causes no retries. */
    void visit(int port) {
        driver.get("http://127.0.0.1:" + port + "/");
        run("AbortSignal.timeout = () => new AbortController().signal");
    }

    /** Makes the pauses between retries a fiftieth as long. */
    void shortenPauses() {
        run("const real = setTimeout; window.setTimeout = (task, millis) => real(task, millis / 50)");
    }

    void resize(int width, int height) {
        driver.executeCdpCommand(
                "Emulation.setDeviceMetricsOverride",
                Map.of("width", width, "height", height, "deviceScaleFactor", 1, "mobile", true));
    }

    /** Clicks by script, which takes a fraction of the time of a simulated mouse. */
    void click(String selector) {
        assertThat(run(
                        "const it = document.querySelector(arguments[0]); const shown = it.checkVisibility(); it.click(); return shown",
                        selector))
                .as("%s is visible", selector)
                .isEqualTo(true);
    }

    /** Runs the body of an async function. */
    Object run(String script, Object... arguments) {
        return driver.executeScript("return (async () => {" + script + "})()", arguments);
    }

    /** Reads all the texts at one moment, so that none belongs to an element that the page has since replaced. */
    List<String> texts(String selector) {
        List<?> texts = (List<?>) run(
                "return [...document.querySelectorAll(arguments[0])].filter(it => it.checkVisibility()).map(it => it.textContent.trim())",
                selector);
        return texts.stream().map(String::valueOf).toList();
    }

    void awaitTotals(String unguarded, String guarded) {
        eventually(() -> assertThat(texts("[aria-busy=false] .total")).containsExactly(unguarded, guarded));
    }

    /** Waits until the guarded side has one sentence for each pattern, in that order. */
    void awaitSentences(String... patterns) {
        eventually(() -> assertThat(texts("#guarded .requests li"))
                .zipSatisfy(
                        List.of(patterns),
                        (sentence, pattern) -> assertThat(sentence).matches(pattern)));
    }

    void photograph(String file) throws IOException {
        var size = driver.findElement(By.tagName("html")).getSize();
        Map<String, Object> picture = driver.executeCdpCommand(
                "Page.captureScreenshot",
                Map.of(
                        "captureBeyondViewport",
                        true,
                        "clip",
                        Map.of("x", 0, "y", 0, "width", size.getWidth(), "height", size.getHeight(), "scale", 1)));
        Files.write(Path.of("target", file), Base64.getDecoder().decode((String) picture.get("data")));
    }

    @Override
    public void close() {
        driver.quit();
    }
}
