package dev.idem.shop;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.servers.Daemon;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.test.Race;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;

/** The shop with its own settings, in a JVM that is killed while six customers order. Each order has a new customer. */
class KillTest {

    private static final int CUSTOMERS = 6;
    private static final int MOST_ORDERS_EACH = 2000;

    private record Purchase(String customer, Http request) {}

    private final Path folder = Machine.scratch("shop");
    private final int port = Machine.freePort();
    private final Queue<Purchase> confirmed = new ConcurrentLinkedQueue<>();
    private final Queue<Purchase> unanswered = new ConcurrentLinkedQueue<>();

    /** A paused process has written what a killed one would have, so one start is enough to try many moments. */
    @Test
    void atAnyMomentTheFileHasEveryConfirmedOrderWholeAndAKilledPaymentIsFinished() throws IOException {
        // H2 begins to overwrite old parts of a file after 45 seconds. The file keeps this shorter time.
        createFile("RETENTION_TIME=200");
        try (Daemon shop = start()) {
            CompletableFuture<?> load = orderUntilKilled();
            awaitMoreOrders(100);
            for (int pause = 0; pause < 40; pause++) {
                awaitMoreOrders(5);
                shop.signal("STOP");
                assertFileIsWhole();
                shop.signal("CONT");
            }
            String payer = confirmed.element().customer();
            beginPaymentThatHangs(payer);
            killAndCheck(shop, load);
            Machine.until(
                    "the receipt",
                    () -> Http.get(port, "/receipts").user(payer).send().body().contains(payer));

            long grown = Files.size(folder.resolve(".demo/shop.mv.db"));
            shop.terminate();
            assertThat(Files.size(folder.resolve(".demo/shop.mv.db")))
                    .as("the size after a normal stop")
                    .isLessThan(grown / 5);
            assertFileIsWhole();
            try (SingleConnectionDataSource file = open(".demo/shop")) {
                assertThat(Stream.of("card_charge", "mailbox", "orders WHERE status = 'PAID'"))
                        .allSatisfy(rows -> assertThat(new JdbcTemplate(file)
                                        .queryForObject("SELECT COUNT(*) FROM " + rows, Integer.class))
                                .as(rows)
                                .isOne());
            }
        }
    }

    @Test
    @Tag("soak")
    void killsOfAShopWithAGrownFileLoseNothing() throws IOException {
        createFile("RETENTION_TIME=45000");
        try (Daemon shop = start()) {
            CompletableFuture<?> load = orderUntilKilled();
            awaitMoreOrders(1500);
            killAndCheck(shop, load);
            Machine.sleep(30_000);
            for (int kill = 0; kill < 12; kill++) {
                load = orderUntilKilled();
                awaitMoreOrders(100);
                killAndCheck(shop, load);
            }
        }
    }

    /** Makes the file with H2's defaults, so that the shop has to open one that was made without its settings. */
    private void createFile(String setting) {
        try (SingleConnectionDataSource file = open(".demo/shop;" + setting)) {
            new ResourceDatabasePopulator(new ClassPathResource("schema.sql")).execute(file);
        }
    }

    private Daemon start() {
        List<String> command = List.of(
                Daemon.javaProgram(),
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-cp",
                System.getProperty("java.class.path"),
                Shop.class.getName(),
                "--server.port=" + port,
                // A payment is resumed once the lease of its killed worker has lapsed.
                "--idem.lease=3s");
        return new Daemon(folder, command, Map.of(), () -> Daemon.listens(port));
    }

    private CompletableFuture<?> orderUntilKilled() {
        return CompletableFuture.runAsync(() -> Race.of(CUSTOMERS, thread -> {
            int orders = 0;
            while (orders < MOST_ORDERS_EACH && order()) {
                orders++;
            }
            return orders;
        }));
    }

    /** Returns false once the shop is gone. */
    private boolean order() {
        String customer = UUID.randomUUID().toString();
        try {
            String token =
                    Http.get(port, "/idempotent-token").user(customer).send().field("token");
            Purchase purchase = new Purchase(
                    customer,
                    Http.post(port, "/orders").user(customer).token(token).json("{'sku':'book','quantity':1}"));
            unanswered.add(purchase);
            assertThat(purchase.request.send().outcome()).isEqualTo("201");
            unanswered.remove(purchase);
            confirmed.add(purchase);
            return true;
        } catch (UncheckedIOException gone) {
            return false;
        }
    }

    /** Returns when the card is charged, which the shop's payment has not been told. */
    private void beginPaymentThatHangs(String customer) {
        Http.Reply orders = Http.get(port, "/orders").user(customer).send();
        CompletableFuture<?> unused = Http.post(port, "/payments")
                .user(customer)
                .json("{'orderNo':'" + orders.field("orderNo") + "','amount':10,'card':'hangs'}")
                .start();
        Http poll = Http.post(port, "/orders/" + orders.field("id") + "/poll").user(customer);
        Machine.until("the charge", () -> poll.send().field("status").equals("PAID"));
    }

    private void awaitMoreOrders(int more) {
        int wanted = confirmed.size() + more + ThreadLocalRandom.current().nextInt(more);
        Machine.until(wanted + " orders", () -> confirmed.size() >= wanted);
    }

    private void killAndCheck(Daemon shop, CompletableFuture<?> load) throws IOException {
        shop.kill();
        load.join();
        assertFileIsWhole();
        shop.restart();

        assertThat(confirmed.stream().skip(confirmed.size() - 50L))
                .as("the tokens of the last confirmed orders")
                .allSatisfy(purchase ->
                        assertThat(purchase.request.send().outcome()).isEqualTo("409 duplicate"));
        assertThat(unanswered)
                .allSatisfy(purchase ->
                        assertThat(purchase.request.send().outcome()).isIn("201", "409 duplicate"));
        confirmed.addAll(unanswered);
        unanswered.clear();
        assertThat(Http.get(port, "/stock/book").send().field("units"))
                .isEqualTo(String.valueOf(1_000_000 - confirmed.size()));
    }

    /** Reads a copy, so that only the shop itself ever recovers the real file. */
    private void assertFileIsWhole() throws IOException {
        List<String> promised = confirmed.stream().map(Purchase::customer).toList();
        Files.copy(
                folder.resolve(".demo/shop.mv.db"), folder.resolve("copy.mv.db"), StandardCopyOption.REPLACE_EXISTING);
        try (SingleConnectionDataSource copy = open("copy;MAX_COMPACT_TIME=0")) {
            JdbcTemplate jdbc = new JdbcTemplate(copy);
            List<String> buyers = jdbc.queryForList("SELECT customer FROM orders", String.class);
            assertThat(promised.stream()
                            .filter(customer -> !buyers.contains(customer))
                            .count())
                    .as("lost orders, of %d confirmed", promised.size())
                    .isZero();
            assertThat(jdbc.queryForMap("""
                            SELECT 1000000 - units AS books_sold,
                                (SELECT COUNT(*) FROM audit_entry WHERE action = 'ordered') AS audit_entries,
                                (SELECT COUNT(*) FROM idem_record WHERE state = 'D' AND token_until IS NOT NULL) AS spent_tokens
                            FROM stock"""))
                    .allSatisfy((name, count) ->
                            assertThat(((Number) count).intValue()).as(name).isEqualTo(buyers.size()));
        }
    }

    private SingleConnectionDataSource open(String file) {
        return new SingleConnectionDataSource("jdbc:h2:file:" + folder + "/" + file, "", "", true);
    }
}
