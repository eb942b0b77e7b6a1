package dev.idem.bench;

import com.baomidou.lock.LockInfo;
import com.baomidou.lock.LockTemplate;
import dev.idem.servers.Http;
import dev.idem.servers.RedisServer;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;

/** Idem against the alternatives. */
final class Targets {
    private Targets() {}

    static void calls(Stage stage) throws Exception {
        for (int threads : stage.on == Stage.On.CLUSTER ? List.of(64) : List.of(64, 1)) {
            Chart.add(
                    "First calls, " + (stage.on == Stage.On.CLUSTER ? "Redis Cluster, " : "Redis, ") + threads
                            + (threads == 1 ? " thread" : " threads"),
                    stage.compare("first calls, threads: " + threads)
                            .add("two scripts", Calls.fresh(threads, stage.bean(Recipes.class)::twoScripts))
                            .add("@Idempotent", Calls.fresh(threads, stage.bean(Business.class)::guarded))
                            .run());
        }
    }

    static void tokens(Stage stage) throws Exception {
        Chart.add(
                "A token made and spent, 64 threads",
                stage.compare("a token made and spent, threads: 64")
                        .add("token recipe", Calls.fresh(64, stage.bean(Recipes.class)::token))
                        .add("TokenService", Calls.fresh(64, stage.bean(Business.class)::token))
                        .run());
    }

    static void locks(Stage stage) throws Exception {
        LockTemplate lock4j = stage.bean(LockTemplate.class);
        RedissonClient redisson = stage.bean(RedissonClient.class);
        Chart.add(
                "Lock and unlock, 64 threads",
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
                        .run());
    }

    static void transactions(Stage stage) throws Exception {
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
            if (threads == 1) {
                Chart.add(
                        "Less time added, " + (stage.on == Stage.On.MARIADB ? "MariaDB" : "PostgreSQL"),
                        "three commits",
                        peer / idem);
            }
        }
    }

    static void http(Stage stage) throws Exception {
        Map<String, Double> rates = stage.compare("HTTP, 64 connections")
                .add("unguarded", stage.http("/unguarded", true, 100))
                .add("two scripts", stage.http("/two-scripts", true, 100))
                .add("pig4cloud", stage.http("/pig4cloud", true, 100))
                .add("@Idempotent", stage.http("/idem", true, 100))
                .run();
        rates.remove("unguarded");
        Chart.add("First requests over HTTP, 64 connections", rates);
    }

    static void memory(Stage stage) {
        stage.empty();
        Http.Reply reply = Http.post(stage.port(), "/idem")
                .user("alice")
                .key(UUID.randomUUID().toString())
                .json("{}")
                .send();
        RedisServer redis = stage.redis();
        System.out.printf(
                "%n%s: a record with a response of %d bytes takes %s bytes%n",
                stage.on, reply.body().length(), redis.cli("MEMORY", "USAGE", redis.cli("RANDOMKEY")));
    }
}
