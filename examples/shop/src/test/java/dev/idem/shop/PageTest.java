package dev.idem.shop;

import static dev.idem.shop.Browser.eventually;
import static dev.idem.shop.Faults.afterTheShop;
import static dev.idem.shop.Faults.answer;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.connector.Connector;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.openqa.selenium.WindowType;
import org.openqa.selenium.interactions.Actions;
import org.springframework.boot.tomcat.TomcatWebServer;
import org.springframework.boot.web.server.context.WebServerApplicationContext;

/** The page, in headless Chromium. It leaves the README's picture in target/shop.png, and a phone's in target/phone.png. */
class PageTest {
    private static final String ORDER = "POST /orders";
    private static final String TOKEN = "GET /idempotent-token";
    private static final String JSON = "application/json";
    private static final String PLACED = "Click \\d placed order #\\d+\\.";
    private static final String REPEAT = "Click \\d was a repeat, and ordered nothing\\.";
    private static final String NO_ANSWER = "Click \\d got no clear answer from the shop, so the order may exist\\..*";

    private static RunningShop shop;
    private static Faults faults;
    private static Browser browser;

    @BeforeAll
    static void open() {
        shop = new RunningShop("default", Faults.class);
        faults = shop.context.getBean(Faults.class);
        browser = new Browser();
    }

    @AfterAll
    static void close() {
        browser.close();
        shop.close();
    }

    @BeforeEach
    void visit() {
        browser.resize(1120, 900);
        browser.visit(shop.port);
    }

    @AfterEach
    void mend() {
        faults.clear();
    }

    @Test
    void aDoubleClickIsTwoOrdersWithoutTheGuardAndOneWithItAndASentenceTellsOfEachClick() {
        new Actions(browser.driver)
                .doubleClick(browser.driver.findElement(By.id("buy")))
                .perform();

        browser.awaitTotals("2 orders", "1 order");
        browser.awaitSentences("Click 1 .*\\.", "Click 2 .*\\.");
        assertThat(browser.texts("#guarded .requests li"))
                .filteredOn(line -> line.contains("placed order #"))
                .hasSize(1);
    }

    @Test
    void theSentencesStandInTheOrderOfTheClicksAndNotOfTheAnswers() {
        faults.once(ORDER, afterTheShop(faults.hang()));
        browser.click("#buy");
        awaitAnOrderOnEachSide();
        browser.click("#buy");

        browser.awaitSentences("Click 1 is on its way…", "Click 2 .*(ordered nothing|already placed)\\.");
    }

    @Test
    void aRetryAfterALostResponseKeepsItsTokenAndANewPurchaseDoesNot() {
        browser.click("#lose");

        browser.awaitTotals("2 orders", "1 order");
        browser.awaitSentences(
                "Click 1 placed an order, but the response was lost. Its retry found it already placed.");

        browser.click("#again");
        browser.click("#buy");
        browser.awaitTotals("1 order", "1 order");
        browser.awaitSentences(PLACED);
    }

    @Test
    void thePageRecoversWhenTheShopIsBack() throws LifecycleException {
        Connector port = ((TomcatWebServer) ((WebServerApplicationContext) shop.context).getWebServer())
                .getTomcat()
                .getConnector();
        browser.shortenPauses();
        port.stop();
        try {
            browser.click("#buy");
            browser.awaitSentences("Click 1 sent nothing, because the shop gave it no token.*");
            browser.awaitTotals("Unknown", "Unknown");
        } finally {
            port.start();
        }
        browser.click("#buy");

        browser.awaitTotals("1 order", "1 order");
        browser.awaitSentences("Click 1 .*", PLACED);
    }

    @Test
    void aTokenRequestThatFailsIsMadeAgain() {
        faults.once(TOKEN, answer(500, JSON, "{}"));
        browser.click("#buy");

        browser.awaitTotals("1 order", "1 order");
    }

    @Test
    void aClickThatFindsTheOrderInProgressAsksAgainAfterRetryAfter() throws SQLException {
        try (Connection holder = shop.context.getBean(DataSource.class).getConnection();
                Statement statement = holder.createStatement()) {
            holder.setAutoCommit(false);
            statement.executeUpdate("UPDATE stock SET units = units + 1");
            browser.click("#buy");
            browser.click("#buy");
            eventually(() -> assertThat(browser.texts("#guarded .requests li"))
                    .anyMatch(line -> line.matches(".*in.progress.*")));
            holder.rollback();
        }

        browser.awaitTotals("2 orders", "1 order");
        assertThat(faults.arrivals).hasSizeGreaterThan(2);
        assertThat(Duration.ofNanos(faults.arrivals.get(2) - faults.arrivals.get(1)))
                .isGreaterThan(Duration.ofMillis(900));
        assertThat(browser.texts("#guarded .requests li"))
                .anyMatch(line -> line.endsWith("waited for the order in progress, and found it already placed."));
    }

    @Test
    void aReloadAfterALostResponseKeepsThePurchase() {
        faults.once(ORDER, afterTheShop(faults.hang()));
        browser.click("#buy");
        awaitAnOrderOnEachSide();

        browser.driver.navigate().refresh();
        browser.awaitTotals("1 order", "1 order");
        browser.click("#buy");

        browser.awaitTotals("2 orders", "1 order");
        browser.awaitSentences("Click 1 .*(ordered nothing|already placed)\\.");
    }

    @Test
    void aSecondTabSharesThePurchaseAndItsNextPurchaseLeavesTheFirstTabAlone() {
        String firstTab = browser.driver.getWindowHandle();
        String address = browser.driver.getCurrentUrl();
        browser.driver.switchTo().newWindow(WindowType.TAB).get(address);
        try {
            browser.click("#buy");
            browser.awaitSentences(PLACED);
            browser.click("#again");
            browser.click("#buy");
            browser.awaitSentences(PLACED);
        } finally {
            browser.driver.close();
            browser.driver.switchTo().window(firstTab);
        }
        browser.click("#buy");

        browser.awaitTotals("2 orders", "1 order");
        browser.awaitSentences(REPEAT);
    }

    @Test
    void aPageThatWasLeftOpenForLongerThanATokenLastsCanStillOrder() {
        shop.forgetRecords();
        browser.click("#buy");

        browser.awaitTotals("1 order", "1 order");
    }

    @Test
    void anExpiredTokenIsReplacedOnlyWhenTheUserAsks() {
        faults.once(ORDER, answer(400, JSON, "{}"));
        browser.click("#buy");
        browser.awaitTotals("1 order", "0 orders");
        shop.forgetRecords();

        browser.click("#buy");
        browser.awaitTotals("2 orders", "0 orders");
        browser.awaitSentences(".*", "Click 2 was rejected, because its token has expired.");

        browser.click("#guarded .renew button");
        browser.awaitTotals("2 orders", "1 order");
    }

    @ParameterizedTest
    @CsvSource({
        "500, application/json, {}",
        "502, text/html, <h1>Bad Gateway</h1>",
        "200, text/html, <h1>Please log in</h1>"
    })
    void anErrorOrAnHtmlPageGivesAPlainMessageAndTheNextClickFindsTheOrder(int status, String type, String body) {
        browser.shortenPauses();
        faults.always(ORDER, afterTheShop(answer(status, type, body)));
        faults.always("GET /orders", answer(status, type, body));
        browser.click("#buy");
        browser.awaitTotals("Unknown", "Unknown");
        browser.awaitSentences(NO_ANSWER);

        faults.clear();
        browser.click("#buy");
        browser.awaitTotals("2 orders", "1 order");
        browser.awaitSentences(NO_ANSWER, REPEAT);
    }

    @Test
    void aShopThatHangsGivesAPlainMessage() {
        browser.click("#buy");
        browser.awaitTotals("1 order", "1 order");
        browser.shortenPauses();
        browser.run(
                "AbortSignal.timeout = () => { const it = new AbortController(); setTimeout(() => it.abort(), 2500); return it.signal; }");
        faults.always(ORDER, faults.hang());

        browser.click("#buy");

        browser.awaitSentences(".*", NO_ANSWER);
    }

    @Test
    void aKeyInDoubtAndARejectionAreNotRetriedAndTheShopsWordsStayText() {
        faults.once(ORDER, answer(409, JSON, "{\"code\":\"outcome-unknown\"}"));
        browser.click("#buy");
        browser.awaitSentences("Click 1 may have placed an order.*");
        faults.once(ORDER, answer(409, JSON, "{\"detail\":\"<b>Sold out</b>\"}"));
        browser.click("#buy");

        browser.awaitSentences(".*", "Click 2 was rejected by the shop: <b>Sold out</b>.");
        assertThat(faults.arrivals).hasSize(2);
    }

    @Test
    void aCartCanBeChangedUntilItIsOrderedAndIsNeverOrderedTwice() {
        Object outcomes = browser.run("""
                const { Purchase } = await import('./purchase.js');
                const outcomes = [];
                for (const quantity of [2000000, 1, 2, 1]) {
                  const purchase = new Purchase('cart-7', 'orders', { 'User-Id': 'carol' });
                  outcomes.push((await purchase.submit({ sku: 'book', quantity })).outcome);
                }
                return outcomes;""");

        assertThat(outcomes).isEqualTo(List.of("rejected", "ordered", "cart-changed", "already-ordered"));
        assertThat(shop.count("orders WHERE customer = 'carol'")).isOne();
    }

    @Test
    void withoutStorageRepeatsAreStillOneOrderAndThePageWarnsOfReloads() {
        browser.run(
                "Object.defineProperty(window, 'localStorage', { get() { throw new DOMException('', 'SecurityError'); } })");
        browser.click("#buy");
        browser.awaitTotals("1 order", "1 order");
        browser.click("#buy");

        browser.awaitTotals("2 orders", "1 order");
        assertThat(browser.texts("[role=alert]")).singleElement().asString().contains("blocks storage");
    }

    @Test
    void theKeyboardReachesEveryControlAndAScreenReaderIsToldTheResult() {
        new Actions(browser.driver).sendKeys(Keys.TAB, Keys.ENTER).perform();
        browser.awaitTotals("1 order", "1 order");
        assertThat(browser.texts("#repeat [role=status]"))
                .singleElement()
                .asString()
                .contains("With @Idempotent: 1 order. Click 1 placed");

        List<String> stops = new ArrayList<>();
        for (int i = 0; i < 7; i++) {
            new Actions(browser.driver).sendKeys(Keys.TAB).perform();
            stops.add(browser.driver.switchTo().activeElement().getAccessibleName());
        }
        assertThat(stops)
                .containsExactly(
                        "Fire 50 requests",
                        "Lose a response",
                        "New purchase",
                        "Without a guard",
                        "With @Idempotent",
                        "purchase.js",
                        "Pay, and kill the server");
    }

    @Test
    void aPhoneShowsBothTotalsWithoutScrolling() {
        browser.resize(390, 720);
        browser.click("#lose");
        browser.awaitTotals("2 orders", "1 order");

        assertThat(browser.run("""
                        return [...document.querySelectorAll('#unguarded .total, #guarded .total')]
                          .map(total => total.getBoundingClientRect())
                          .map(box => box.top >= 0 && box.bottom <= 720 && box.right <= 390)""")).isEqualTo(List.of(true, true));
    }

    @Test
    void fiftyRequestsAreOneOrderAndAKilledPaymentIsOneCharge() throws IOException {
        browser.click("#fifty");
        browser.awaitTotals("50 orders", "1 order");
        browser.awaitSentences(IntStream.rangeClosed(1, 50)
                .mapToObj(n -> "Request " + n + " .*\\.")
                .toArray(String[]::new));

        eventually(() -> assertThat(browser.texts("#kill[aria-disabled=false]")).hasSize(1));
        browser.click("#kill");
        eventually(() -> assertThat(paymentServers()).hasSize(1));
        shop.post("another visitor", "/crash").send();
        eventually(() -> assertThat(browser.texts("#crash-status").get(0)).containsAnyOf("Finished", "did not"));

        assertThat(browser.texts("#crash .total")).containsExactly("2 charges", "1 charge");
        assertThat(events(".both"))
                .map(text -> text.replaceAll("(?<=rocess )\\d+", "N"))
                .containsExactly(
                        "A payment server starts, as process N.",
                        "The customer pays.",
                        "Process N is killed before step 3 (exit code 137).",
                        "A new server starts on the same database, as process N.",
                        "The customer never got an answer, and pays again.");
        assertThat(events(".unguarded"))
                .containsExactly(
                        "Step 1 reserves the order.",
                        "Step 2 charges the card.",
                        "The card is charged, but the order is unpaid.",
                        "Step 1 reserves the order.",
                        "Step 2 charges the card again.",
                        "Step 3 marks the order as paid.");
        assertThat(events(".guarded"))
                .containsExactly(
                        "Step 1 reserves the order.",
                        "Step 2 charges the card.",
                        "Step 2 resends its key. Nothing more is charged.",
                        "Step 3 marks the order as paid.",
                        "Idem has finished the payment by itself.",
                        "Idem answers from its record. No step runs again.");
        assertThat(paymentServers()).isEmpty();

        browser.photograph("shop.png");
        browser.resize(390, 720);
        assertThat(browser.run("return document.documentElement.scrollWidth")).isEqualTo(390L);
        browser.photograph("phone.png");
    }

    private static void awaitAnOrderOnEachSide() {
        String purchase = browser.driver.getCurrentUrl().replaceFirst(".*purchase=", "");
        eventually(() -> assertThat(shop.count("orders WHERE customer LIKE '%-" + purchase + "'"))
                .isEqualTo(2));
    }

    private static List<String> events(String lane) {
        return browser.texts(".timeline " + lane + " .event").stream()
                .map(text -> text.replaceFirst("^[\\d.]+ s ", ""))
                .toList();
    }

    private static List<ProcessHandle> paymentServers() {
        return ProcessHandle.current()
                .children()
                .filter(child -> child.info().command().orElse("").endsWith("/java"))
                .toList();
    }
}
