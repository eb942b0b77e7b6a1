package dev.idem.it.rig;

import java.util.UUID;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/** The business rows: one for each run that took effect. */
public class Effects {

    /** A request's body. */
    public record Job(String scene) {}

    /** A response's body, which differs for every run. */
    public record Done(int run, String id) {}

    private final ObjectProvider<JdbcTemplate> jdbc;

    Effects(ObjectProvider<JdbcTemplate> jdbc) {
        this.jdbc = jdbc;
        jdbc.ifAvailable(sql -> sql.execute("CREATE TABLE IF NOT EXISTS effect (scene VARCHAR(64), id VARCHAR(64))"));
    }

    /** Writes a row, then plays the scene. */
    public Done make(String scene) throws Exception {
        String id = UUID.randomUUID().toString();
        jdbc.getObject().update("INSERT INTO effect VALUES (?, ?)", scene, id);
        return new Done(Scene.play(scene), id);
    }

    @Transactional
    public Done makeInTransaction(String scene) throws Exception {
        return make(scene);
    }

    public int count(String scene) {
        return jdbc.getObject().queryForObject("SELECT COUNT(*) FROM effect WHERE scene = ?", Integer.class, scene);
    }
}
