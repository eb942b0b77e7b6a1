package dev.idem.shop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.servers.Machine;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.interactions.Actions;

/** The page, in headless Chromium. It leaves the README's screenshot in target/shop.png. */
class PageTest {
    private static RunningShop shop;
    private static ChromeDriver browser;

    @BeforeAll
    static void open() {
        shop = new RunningShop("default");
        browser = new ChromeDriver(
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
                                "--hide-scrollbars",
                                "--window-size=1120,1100"));
    }

    @AfterAll
    static void close() {
        browser.quit();
        shop.close();
    }

    @BeforeEach
    void visit() {
        browser.get("http://127.0.0.1:" + shop.port + "/");
    }

    @Test
    void aDoubleClickIsTwoOrdersWithoutTheGuardAndOneWithIt() {
        new Actions(browser).doubleClick(browser.findElement(By.id("buy"))).perform();

        assertTotals("2 orders", "1 order");
        assertThat(texts("#guarded .requests li")).hasSize(2).containsOnlyOnce("201 created");
    }

    @Test
    void fiftyRequestsAreOneOrder() throws IOException {
        browser.findElement(By.id("fifty")).click();

        assertTotals("50 orders", "1 order");
        assertThat(browser.findElements(By.cssSelector("#guarded .refused"))).hasSize(49);
        Files.write(
                Path.of("target/shop.png"),
                browser.findElement(By.tagName("body")).getScreenshotAs(OutputType.BYTES));
    }

    @Test
    void aRetryAfterALostResponseKeepsItsTokenAndANewPurchaseDoesNot() {
        browser.findElement(By.id("lose")).click();

        assertTotals("2 orders", "1 order");
        assertThat(texts("#guarded .requests li")).containsExactly("response lost", "409 duplicate");

        browser.findElement(By.id("again")).click();
        browser.findElement(By.id("buy")).click();
        assertTotals("1 order", "1 order");
    }

    private static void assertTotals(String unguarded, String guarded) {
        await().atMost(Duration.ofSeconds(30))
                .untilAsserted(
                        () -> assertThat(texts("[aria-busy=false] .total")).containsExactly(unguarded, guarded));
    }

    private static List<String> texts(String selector) {
        return browser.findElements(By.cssSelector(selector)).stream()
                .map(WebElement::getText)
                .toList();
    }
}
