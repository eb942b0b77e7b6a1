package dev.idem.it.transactions;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.CallMonitor;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import jakarta.persistence.EntityManager;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.ModelAttribute;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** With open-in-view, a request's persistence context and connection outlive its transactions. */
class OpenInViewTest {
    private static final int POOL_SIZE = 10;

    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> backend.setup(LoadedAccounts.class, Teller.class, Receipts.class, CallMonitor.class)
                    .with("jpa")
                    .set("spring.jpa.open-in-view", true)
                    .set("spring.jpa.hibernate.ddl-auto", "update")
                    .set("spring.datasource.hikari.maximum-pool-size", POOL_SIZE)
                    .set("idem.wait-for", "30s"));

    /** Its handlers get an entity that was loaded before their transaction began. */
    @RestController
    @AutoConfigurationPackage
    static class LoadedAccounts {
        private final Accounts accounts;

        LoadedAccounts(Accounts accounts) {
            this.accounts = accounts;
        }

        @ModelAttribute("account")
        Account load(@PathVariable("number") String number) {
            return accounts.findById(number).orElseThrow();
        }

        @PostMapping("/accounts/{number}/deposits")
        @Idempotent
        @Transactional
        int deposit(@ModelAttribute(name = "account", binding = false) Account account, @RequestBody Effects.Job job)
                throws Exception {
            Stub.run(job.stubId());
            return ++account.balance;
        }

        @PostMapping("/accounts/{number}")
        @Idempotent
        @Transactional
        int edit(@ModelAttribute("account") Account account) {
            return account.balance;
        }
    }

    @RestController
    static class Teller {
        private final Accounts accounts;
        private final Receipts receipts;
        private final EntityManager entities;

        Teller(Accounts accounts, Receipts receipts, EntityManager entities) {
            this.accounts = accounts;
            this.receipts = receipts;
            this.entities = entities;
        }

        @PostMapping("/slow")
        @Idempotent
        @Transactional
        int slow(@RequestBody Effects.Job job) throws Exception {
            return Stub.run(job.stubId());
        }

        @GetMapping("/balances/{number}")
        int balance(@PathVariable String number) {
            return accounts.balanceOf(number);
        }

        @PostMapping("/drafts/{number}")
        String draft(@PathVariable String number, @RequestParam int balance, @RequestParam String text) {
            Account account = accounts.findById(number).orElseThrow();
            account.balance = balance;
            String receipt;
            try {
                receipt = receipts.print(number, text);
            } catch (IdemException refusal) {
                receipt = refusal.code();
            }
            return receipt + (entities.contains(account) ? ", managed" : ", detached");
        }
    }

    static class Receipts {
        @Idempotent(key = "#number")
        @Transactional
        public String print(String number, String text) {
            return text;
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void aRepeatThatWaitedForARollbackStillWritesItsLoadedEntity(Backend backend) {
        App app = APPS.on(backend);
        int otherPort = APPS.other(backend).port();
        String account = app.bean(Accounts.class).open();
        Stub stub = Stub.blocking(Stub.failingOnce(new IllegalStateException()));
        Http deposit = app.keyed("/accounts/" + account + "/deposits", stub);
        CompletableFuture<Http.Reply> first = deposit.start();
        stub.awaitEntered();
        CallMonitor other = APPS.other(backend).monitor();
        long claims = other.claims();
        CompletableFuture<Http.Reply> repeat = deposit.at(otherPort).start();
        // A second claim shows that the repeat has found the key busy and has waited once.
        other.awaitClaims(claims + 2);

        stub.unblock();

        assertThat(first.join().status()).isEqualTo(500);
        assertThat(repeat.join()).hasToString("200 1");
        assertThat(app.bean(Accounts.class).balanceOf(account)).isEqualTo(1);
    }

    /** On MariaDB the look for an unknown token locks a gap in the index, which makes other keys' claims try again. */
    @Test
    void unknownTokensCostOtherRequestsNoWrites() {
        App app = APPS.on(Backend.MARIADB);
        Accounts accounts = app.bean(Accounts.class);
        int writers = 4;
        int deposits = 70;
        CountDownLatch writing = new CountDownLatch(writers);

        List<Integer> balances = Race.of(2 * writers, client -> {
            String account = accounts.open();
            if (client < writers) {
                for (int i = 0; i < deposits; i++) {
                    Http deposit = app.keyed("/accounts/" + account + "/deposits", Stub.plain());
                    assertThat(deposit.send().outcome()).isEqualTo("200");
                }
                writing.countDown();
            } else {
                // Another user's token is well formed, and unknown for this one.
                Http stranger = app.post("/slow", Stub.plain()).token(app.token("bob"));
                for (int i = 0; i < 10 * deposits && writing.getCount() > 0; i++) {
                    assertThat(stranger.user("stranger-" + i).send().status()).isIn(400, 409);
                }
            }
            return accounts.balanceOf(account);
        });

        assertThat(balances.subList(0, writers)).containsOnly(deposits);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB", "REDIS"})
    void aFormBoundOntoAnEntityIsNotWrittenByAReplayOrARefusal(Backend backend) {
        App app = APPS.on(backend);
        Accounts accounts = app.bean(Accounts.class);
        String account = accounts.open();
        BiFunction<String, Integer, String> edit = (key, balance) -> Http.post(app.port(), "/accounts/" + account)
                .user("alice")
                .key(account + key)
                .body("application/x-www-form-urlencoded", "balance=" + balance)
                .send()
                .outcome();
        assertThat(List.of(edit.apply("first", 10), edit.apply("second", 20))).containsOnly("200");

        assertThat(edit.apply("first", 10)).isEqualTo("200 replayed");
        assertThat(accounts.balanceOf(account)).isEqualTo(20);

        assertThat(edit.apply("first", 30)).isEqualTo("422 key-reused");
        assertThat(accounts.balanceOf(account)).isEqualTo(20);
    }

    @ParameterizedTest
    @CsvSource({
        "POSTGRESQL, same, same",
        "POSTGRESQL, other, key-reused",
        "REDIS, same, same",
        "REDIS, other, key-reused"
    })
    void aServicesRepeatNeitherFlushesNorClearsItsCallersEntities(Backend backend, String text, String answer) {
        App app = APPS.on(backend);
        String account = app.bean(Accounts.class).open();
        Http draft = Http.post(app.port(), "/drafts/" + account + "?balance=0&text=same");
        assertThat(draft.send().body()).isEqualTo("same, managed");

        Http.Reply repeat =
                draft.path("/drafts/" + account + "?balance=99&text=" + text).send();

        assertThat(repeat.body()).isEqualTo(answer + ", managed");
        assertThat(app.bean(Accounts.class).balanceOf(account)).isZero();
    }

    @Test
    void asManyWaitingRepeatsAsThePoolHasConnectionsHoldUpNoOtherRequest() {
        App app = APPS.on(Backend.POSTGRESQL);
        int otherPort = APPS.other(Backend.POSTGRESQL).port();
        Http read = Http.get(otherPort, "/balances/" + app.bean(Accounts.class).open());
        List<Stub> stubs =
                Stream.generate(() -> Stub.blocking(run -> {})).limit(POOL_SIZE).toList();
        List<CompletableFuture<Http.Reply>> firsts =
                stubs.stream().map(stub -> app.keyed("/slow", stub).start()).toList();
        stubs.forEach(Stub::awaitEntered);
        CallMonitor other = APPS.other(Backend.POSTGRESQL).monitor();
        int arrivals = other.arrivals();
        List<CompletableFuture<Http.Reply>> repeats = stubs.stream()
                .map(stub -> app.keyed("/slow", stub).at(otherPort).start())
                .toList();
        other.awaitArrivals(arrivals + POOL_SIZE);
        // Enough further claims for every repeat to have found its key busy, and to have waited.
        other.awaitClaims(other.claims() + 2 * POOL_SIZE);

        try {
            assertThat(read.start().thenApply(Http.Reply::status))
                    .succeedsWithin(Duration.ofSeconds(5))
                    .isEqualTo(200);
            assertThat(repeats).noneMatch(CompletableFuture::isDone);
        } finally {
            stubs.forEach(Stub::unblock);
        }

        assertThat(firsts).extracting(reply -> reply.join().outcome()).containsOnly("200");
        assertThat(repeats).extracting(reply -> reply.join().outcome()).containsOnly("200 replayed");
    }
}
