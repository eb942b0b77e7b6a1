package dev.idem.bench;

import static dev.idem.bench.Verdict.IDEM;
import static dev.idem.bench.Verdict.UNGUARDED;

import dev.idem.bench.app.Business;
import dev.idem.bench.app.SqlRecipes;

/** Idem against the alternatives on a database. */
final class SqlTargets {
    private SqlTargets() {}

    static void transactions(Testbed testbed) throws Exception {
        Business business = testbed.bean(Business.class);
        SqlRecipes recipes = testbed.bean(SqlRecipes.class);
        testbed.onThreads("A transaction with one insert", 1, 16)
                .add(UNGUARDED, testbed.calls.fresh(business::insert))
                .add("three commits", testbed.calls.fresh(recipes::threeCommits))
                .addRecorded(IDEM, testbed.calls.fresh(business::guardedInsert))
                .add("three commits, void", testbed.calls.fresh(recipes::threeCommitsWithoutResult))
                .addRecorded("Idem, void", testbed.calls.fresh(business::guardedInsertWithoutResult))
                .run(Verdict.timeAdded(IDEM, "three commits"), Verdict.timeAdded("Idem, void", "three commits, void"));
    }

    static void calls(Testbed testbed) throws Exception {
        testbed.onThreads("First calls with no transaction", 1, 16)
                .add("two statements", testbed.calls.fresh(testbed.bean(SqlRecipes.class)::twoStatements))
                .addRecorded(IDEM, testbed.calls.fresh(testbed.bean(Business.class)::guarded))
                .run(Verdict.rateAgainst("two statements"));
    }

    static void http(Testbed testbed) throws Exception {
        testbed.onConnections("First requests with no transaction", 8, 64)
                .add(UNGUARDED, testbed.wrk.fresh("/unguarded", 100))
                .add("two statements", testbed.wrk.fresh("/two-statements", 100))
                .addRecorded(IDEM, testbed.wrk.fresh("/idem", 100))
                .run(Verdict.rateAgainst("two statements"));
    }
}
