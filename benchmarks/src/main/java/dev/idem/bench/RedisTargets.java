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

    static void calls(Testbed testbed) throws Exception {
        for (int threads : testbed.backend == Testbed.Backend.CLUSTER ? List.of(64) : List.of(64, 1)) {
            Chart.add(
                    "First calls, " + (testbed.backend == Testbed.Backend.CLUSTER ? "Redis Cluster, " : "Redis, ")
                            + threads + (threads == 1 ? " thread" : " threads"),
                    testbed.compare("first calls, threads: " + threads)
                            .add("two scripts", Calls.fresh(threads, testbed.bean(Recipes.class)::twoScripts))
                            .add("@Idempotent", Calls.fresh(threads, testbed.bean(Business.class)::guarded))
                            .run());
        }
    }

    static void tokens(Testbed testbed) throws Exception {
        Chart.add(
                "A token made and spent, 64 threads",
                testbed.compare("a token made and spent, threads: 64")
                        .add("token recipe", Calls.fresh(64, testbed.bean(Recipes.class)::token))
                        .add("TokenService", Calls.fresh(64, testbed.bean(Business.class)::token))
                        .run());
    }

    static void locks(Testbed testbed) throws Exception {
        LockTemplate lock4j = testbed.bean(LockTemplate.class);
        RedissonClient redisson = testbed.bean(RedissonClient.class);
        Chart.add(
                "Lock and unlock, 64 threads",
                testbed.compare("an uncontended lock and unlock, threads: 64")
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
                        .add("@DistributedLock", Calls.fresh(64, testbed.bean(Business.class)::locked))
                        .run());
    }

    static void transactions(Testbed testbed) throws Exception {
        Business business = testbed.bean(Business.class);
        for (int threads : List.of(1, 16)) {
            List<Double> micros = testbed
                    .compare("a transaction with one insert, threads: " + threads)
                    .add("unguarded", Calls.fresh(threads, business::insert))
                    .add("three commits", Calls.fresh(threads, testbed.bean(Recipes.class)::threeCommits))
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
                        "Less time added, " + (testbed.backend == Testbed.Backend.MARIADB ? "MariaDB" : "PostgreSQL"),
                        "three commits",
                        peer / idem);
            }
        }
    }

    static void http(Testbed testbed) throws Exception {
        Map<String, Double> rates = testbed.compare("HTTP, 64 connections")
                .add("unguarded", testbed.http("/unguarded", true, 100))
                .add("two scripts", testbed.http("/two-scripts", true, 100))
                .add("pig4cloud", testbed.http("/pig4cloud", true, 100))
                .add("@Idempotent", testbed.http("/idem", true, 100))
                .run();
        rates.remove("unguarded");
        Chart.add("First requests over HTTP, 64 connections", rates);
    }

    static void memory(Testbed testbed) {
        testbed.empty();
        Http.Reply reply = Http.post(testbed.port(), "/idem")
                .user("alice")
                .key(UUID.randomUUID().toString())
                .json("{}")
                .send();
        RedisServer redis = testbed.redis();
        System.out.printf(
                "%n%s: a record with a response of %d bytes takes %s bytes%n",
                testbed.backend,
                reply.body().length(),
                redis.cli("MEMORY", "USAGE", redis.recordKeys().get(0)));
    }
}
