package dev.idem.bench.app;

import static dev.idem.bench.app.Business.require;

import org.springframework.jdbc.core.JdbcTemplate;

/** The hand-written alternatives to Idem on a database. A claim is an INSERT and a completion an UPDATE, each with its own commit. */
public class SqlRecipes {

    private final JdbcTemplate jdbc;
    private final Json json;
    private final Business business;

    SqlRecipes(JdbcTemplate jdbc, Json json, Business business) {
        this.jdbc = jdbc;
        this.json = json;
        this.business = business;
        jdbc.execute("CREATE TABLE IF NOT EXISTS request (ref VARCHAR(64) PRIMARY KEY, result VARCHAR(255))");
    }

    /** Guards work that has no transaction. */
    public Business.Receipt twoStatements(String key) {
        claim(key);
        Business.Receipt receipt = Business.work();
        complete(key, json.write(receipt));
        return receipt;
    }

    public void threeCommits(String key) {
        claim(key);
        complete(key, json.write(business.insert(key)));
    }

    public void threeCommitsWithoutResult(String key) {
        claim(key);
        business.insert(key);
        complete(key, "");
    }

    private void claim(String key) {
        jdbc.update("INSERT INTO request VALUES (?, NULL)", key);
    }

    private void complete(String key, String result) {
        require(jdbc.update("UPDATE request SET result = ? WHERE ref = ?", result, key) == 1);
    }
}
