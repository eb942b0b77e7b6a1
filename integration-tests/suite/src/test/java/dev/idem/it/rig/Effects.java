package dev.idem.it.rig;

import java.util.UUID;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/** The business rows: one for each run that took effect. */
public class Effects {

    /** A request's body. */
    public record Job(String stubId) {}

    /** A response's body, which differs for every run. */
    public record Done(int run, String id) {}

    private final ObjectProvider<JdbcTemplate> jdbc;

    Effects(ObjectProvider<JdbcTemplate> jdbc) {
        this.jdbc = jdbc;
        jdbc.ifAvailable(sql -> sql.execute("CREATE TABLE IF NOT EXISTS effect (stub_id VARCHAR(64), id VARCHAR(64))"));
    }

    /** Writes a row, then plays the stub. */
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
