package dev.idem.bench;

import static dev.idem.bench.Verdict.IDEM;
import static dev.idem.bench.Verdict.UNGUARDED;
import static dev.idem.bench.app.Business.require;

import com.baomidou.lock.LockInfo;
import com.baomidou.lock.LockTemplate;
import dev.idem.bench.app.Business;
import dev.idem.bench.app.RedisRecipes;
import dev.idem.servers.Http;
import dev.idem.servers.RedisServer;
import java.util.UUID;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;

/** Idem against the alternatives on Redis. */
final class RedisTargets {
    private RedisTargets() {}

    static void calls(Testbed testbed) throws Exception {
        testbed.onThreads("First calls", 1, 8, 64)
                .add("two scripts", testbed.calls.fresh(testbed.bean(RedisRecipes.class)::twoScripts))
                .addRecorded(IDEM, testbed.calls.fresh(testbed.bean(Business.class)::guarded))
                .run(Verdict.rateAgainst("two scripts"));
    }

    static void replays(Testbed testbed) throws Exception {
        RedisRecipes recipes = testbed.bean(RedisRecipes.class);
        testbed.onThreads("Replays", 1, 8, 64)
                .add("SET NX GET", testbed.calls.repeated(recipes::setNxGet))
                .add("the claim script", testbed.calls.repeated(recipes::twoScripts))
                .add(IDEM, testbed.calls.repeated(testbed.bean(Business.class)::guarded))
                .run(Verdict.rateAgainst("SET NX GET", "the claim script"));
    }

    static void tokens(Testbed testbed) throws Exception {
        RedisRecipes recipes = testbed.bean(RedisRecipes.class);
        testbed.onThreads("A token made and spent", 1, 8, 64)
                .add("SET and DEL", testbed.calls.fresh(recipes::bareToken))
                .add("the token recipe", testbed.calls.fresh(recipes::token))
                .addRecorded(IDEM, testbed.calls.fresh(testbed.bean(Business.class)::token))
                .run(Verdict.rateAgainst("SET and DEL", "the token recipe"));
    }

    static void locks(Testbed testbed) throws Exception {
        LockTemplate lock4j = testbed.bean(LockTemplate.class);
        RedissonClient redisson = testbed.bean(RedissonClient.class);
        testbed.onThreads("Lock and unlock", 1, 8, 64)
                .add("SET NX and a script", testbed.calls.fresh(testbed.bean(RedisRecipes.class)::locked))
                .add("Redisson", testbed.calls.fresh(key -> {
                    RLock lock = redisson.getLock(key);
                    require(lock.tryLock());
                    Business.work();
                    lock.unlock();
                }))
                .add("lock4j", testbed.calls.fresh(key -> {
                    LockInfo lock = lock4j.lock(key, 30_000, 3_000);
                    Business.work();
                    require(lock4j.releaseLock(lock));
                }))
                .add(IDEM, testbed.calls.fresh(testbed.bean(Business.class)::locked))
                .run(Verdict.rateAgainst("SET NX and a script"), Verdict.rateAgainst("Redisson", "lock4j"));
    }

    static void http(Testbed testbed) throws Exception {
        testbed.onConnections("First requests over HTTP", 8, 64)
                .add(UNGUARDED, testbed.wrk.fresh("/unguarded", 100))
                .add("two scripts", testbed.wrk.fresh("/two-scripts", 100))
                .add("pig4cloud", testbed.wrk.fresh("/pig4cloud", 100))
                .addRecorded(IDEM, testbed.wrk.fresh("/idem", 100))
                .run(Verdict.timeAdded(IDEM, "two scripts"));
    }

    static void memory(Testbed testbed) throws InterruptedException {
        testbed.empty();
        Http.Reply reply = Http.post(testbed.wrk.port(), "/idem")
                .user("alice")
                .key(UUID.randomUUID().toString())
                .json("{}")
                .send();
        testbed.meter.awaitIdle();
        RedisServer redis = testbed.redis();
        System.out.printf(
                "%nOn Redis, a record with a response of %d bytes takes %s bytes%n",
                reply.body().length(),
                redis.cli("MEMORY", "USAGE", redis.recordKeys().get(0)));
    }
}
