package dev.idem.it.rig;

import java.util.UUID;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/** Writes one row to the table {@code effect} for each run of a {@link Stub}, so that a test can count the commits. */
public class Effects {

    /** The body of a request or message. It names the {@link Stub} to run. */
    public record Job(String stubId) {}

    /** The body of a response: the number of the run and the id of its row. No two runs return the same. */
    public record Done(int run, String id) {}

    private final ObjectProvider<JdbcTemplate> jdbc;

    Effects(ObjectProvider<JdbcTemplate> jdbc) {
        this.jdbc = jdbc;
        jdbc.ifAvailable(sql -> sql.execute("CREATE TABLE IF NOT EXISTS effect (stub_id VARCHAR(64), id VARCHAR(64))"));
    }

    /** Writes a row and then runs the stub, in the caller's transaction if there is one. */
    public Done make(String stubId) throws Exception {
        String id = UUID.randomUUID().toString();
        jdbc.getObject().update("INSERT INTO effect VALUES (?, ?)", stubId, id);
        return new Done(Stub.run(stubId), id);
    }

    @Transactional
    public Done makeInTransaction(String stubId) throws Exception {
        return make(stubId);
    }

    public int count(String stubId) {
        return jdbc.getObject().queryForObject("SELECT COUNT(*) FROM effect WHERE stub_id = ?", Integer.class, stubId);
    }
}
