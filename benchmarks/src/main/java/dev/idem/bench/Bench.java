package dev.idem.bench;

import com.baomidou.lock.LockInfo;
import com.baomidou.lock.LockTemplate;
import dev.idem.Idem;
import dev.idem.TokenService;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;

/** Runs the comparisons that its arguments name, such as {@code http} or {@code http:redis}, or all of them. */
public final class Bench {

    private interface Suite {
        void run(Stage stage) throws Exception;
    }

    private record Entry(String name, Suite suite, Set<Stage.On> stages) {}

    private static final List<Entry> ALL = List.of(
            new Entry("calls", Bench::calls, Set.of(Stage.On.REDIS, Stage.On.CLUSTER)),
            new Entry("tokens", Bench::tokens, Set.of(Stage.On.REDIS)),
            new Entry("locks", Bench::locks, Set.of(Stage.On.REDIS)),
            new Entry("transactions", Bench::transactions, Set.of(Stage.On.POSTGRESQL, Stage.On.MARIADB)),
            new Entry("http", Bench::http, EnumSet.complementOf(EnumSet.of(Stage.On.CLUSTER))),
            new Entry("sizes", Bench::sizes, Set.of(Stage.On.REDIS)));

    private Bench() {}

    public static void main(String[] arguments) throws Exception {
        List<String> wanted = List.of(arguments);
        System.out.printf(
                "%d cores, %s, Java %s. Medians, with the slowest and fastest turn.%n",
                Runtime.getRuntime().availableProcessors(), System.getProperty("os.arch"), Runtime.version());
        for (Stage.On on : Stage.On.values()) {
            List<Entry> entries = ALL.stream()
                    .filter(entry -> entry.stages.contains(on))
                    .filter(entry -> wanted.isEmpty()
                            || wanted.contains(entry.name)
                            || wanted.contains(entry.name + ":" + on.name().toLowerCase(Locale.ROOT)))
                    .toList();
            if (!entries.isEmpty()) {
                try (Stage stage = new Stage(on)) {
                    for (Entry entry : entries) {
                        entry.suite.run(stage);
                    }
                }
            }
        }
    }

    private static void calls(Stage stage) throws Exception {
        Idem idem = stage.bean(Idem.class);
        Business business = stage.bean(Business.class);
        for (int threads : stage.on == Stage.On.CLUSTER ? List.of(64) : List.of(64, 1)) {
            Comparison comparison = stage.compare("first calls, threads: " + threads)
                    .add("two scripts", Calls.fresh(threads, stage.bean(Recipes.class)::twoScripts))
                    .add("@Idempotent", Calls.fresh(threads, business::guarded));
            if (stage.on == Stage.On.REDIS && threads > 1) {
                comparison
                        .add(
                                "Idem.guard",
                                Calls.fresh(
                                        threads,
                                        key -> idem.guard("order", key).call(Business.Receipt.class, Business::work)))
                        .add("@Idempotent, replays", Calls.repeated(threads, business::guarded));
            }
            comparison.run();
        }
    }

    private static void tokens(Stage stage) throws Exception {
        TokenService tokens = stage.bean(TokenService.class);
        stage.compare("a token made and spent, threads: 64")
                .add("token recipe", Calls.fresh(64, stage.bean(Recipes.class)::token))
                .add("TokenService", Calls.fresh(64, user -> {
                    tokens.validateAndConsumeToken(tokens.createToken(user), user);
                    return Business.work();
                }))
                .run();
    }

    private static void locks(Stage stage) throws Exception {
        LockTemplate lock4j = stage.bean(LockTemplate.class);
        RedissonClient redisson = stage.bean(RedissonClient.class);
        stage.compare("an uncontended lock and unlock, threads: 64")
                .add("Redisson", Calls.fresh(64, key -> {
                    RLock lock = redisson.getLock(key);
                    Recipes.require(lock.tryLock());
                    Business.Receipt receipt = Business.work();
                    lock.unlock();
                    return receipt;
                }))
                .add("lock4j", Calls.fresh(64, key -> {
                    LockInfo lock = lock4j.lock(key, 30_000, 3_000);
                    Business.Receipt receipt = Business.work();
                    Recipes.require(lock4j.releaseLock(lock));
                    return receipt;
                }))
                .add("@DistributedLock", Calls.fresh(64, stage.bean(Business.class)::locked))
                .run();
    }

    private static void transactions(Stage stage) throws Exception {
        Business business = stage.bean(Business.class);
        for (int threads : List.of(1, 16)) {
            List<Double> micros = stage
                    .compare("a transaction with one insert, threads: " + threads)
                    .add("unguarded", Calls.fresh(threads, business::insert))
                    .add("three commits", Calls.fresh(threads, stage.bean(Recipes.class)::threeCommits))
                    .add("@Idempotent", Calls.fresh(threads, business::guardedInsert))
                    .run()
                    .values()
                    .stream()
                    .map(rate -> threads * 1e6 / rate)
                    .toList();
            double idem = micros.get(2) - micros.get(0);
            double peer = micros.get(1) - micros.get(0);
            System.out.printf(
                    Locale.ROOT,
                    "  Idem adds %.0f microseconds, %.2f of the %.0f that three commits add%n",
                    idem,
                    idem / peer,
                    peer);
        }
    }

    private static void http(Stage stage) throws Exception {
        String work = stage.isDatabase() ? "-insert" : "";
        Comparison comparison = stage.compare("HTTP, 64 connections" + (stage.isDatabase() ? ", one insert" : ""))
                .add("unguarded", stage.http("/unguarded" + work, true, 100))
                .add("@Idempotent", stage.http("/idem" + work, true, 100))
                .add("@Idempotent, replays", stage.http("/idem" + work, false, 100));
        if (stage.on == Stage.On.REDIS) {
            comparison
                    .add("two scripts", stage.http("/two-scripts", true, 100))
                    .add("pig4cloud", stage.http("/pig4cloud", true, 100));
        }
        comparison.run();
    }

    private static void sizes(Stage stage) throws Exception {
        for (int bytes : List.of(10 << 10, 1 << 20)) {
            stage.compare("HTTP, JSON of " + (bytes >> 10) + " KiB each way")
                    .add("unguarded", stage.http("/unguarded-echo", true, bytes))
                    .add("@Idempotent", stage.http("/idem-echo", true, bytes))
                    .add("@Idempotent, replays", stage.http("/idem-echo", false, bytes))
                    .run();
        }
    }
}
