package dev.idem.it.rig;

import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import org.springframework.core.io.InputStreamResource;
import org.springframework.core.io.Resource;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestParam;

/** Handlers that take or give large bodies, and keep none in memory themselves. Those under /plain are not guarded. */
public abstract class BulkHandlers {
    private final JdbcTemplate jdbc;

    BulkHandlers(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
        jdbc.execute("CREATE TABLE IF NOT EXISTS export (id TEXT UNIQUE DEFERRABLE INITIALLY DEFERRED)");
    }

    public static Setup setup(Web server) {
        return Backend.POSTGRESQL
                .setup(server == Web.NETTY ? ReactiveBulkHandlers.class : ServletBulkHandlers.class)
                .on(server);
    }

    @JsonIgnoreProperties(ignoreUnknown = true)
    record Order(String item) {}

    @PostMapping("/plain/json")
    public String json(@RequestBody Order order) {
        return "ordered " + order.item();
    }

    @PostMapping("/json")
    @Idempotent
    public String guardedJson(@RequestBody Order order) {
        return json(order);
    }

    @PostMapping("/plain/download")
    public ResponseEntity<Resource> download(@RequestParam long size, @RequestParam String stubId) {
        return ResponseEntity.ok()
                .contentType(MediaType.APPLICATION_OCTET_STREAM)
                .contentLength(size)
                .body(new InputStreamResource(new Report(size, stubId)));
    }

    @PostMapping("/download")
    @Idempotent
    public ResponseEntity<Resource> guardedDownload(@RequestParam long size, @RequestParam String stubId) {
        return download(size, stubId);
    }

    @PostMapping("/download-in-transaction")
    @Idempotent
    @Transactional
    public ResponseEntity<Resource> downloadInTransaction(
            @RequestParam long size, @RequestParam String stubId, @RequestHeader(defaultValue = "1") int rows) {
        insert(stubId, rows);
        return download(size, stubId);
    }

    /** With more than one row, the commit fails. */
    void insert(String id, int rows) {
        jdbc.update("INSERT INTO export SELECT ? FROM generate_series(1, ?)", id, rows);
    }

    /** Bytes that are made as they are read. Once half of them are, it runs the stub. */
    static final class Report extends InputStream {
        private final long size;
        private final String stubId;
        private long at;

        Report(long size, String stubId) {
            this.size = size;
            this.stubId = stubId;
        }

        @Override
        public int read() throws IOException {
            return read(new byte[1], 0, 1) < 0 ? -1 : 'x';
        }

        @Override
        public int read(byte[] into, int offset, int length) throws IOException {
            int count = (int) Math.min(length, size - at);
            if (at <= size / 2 && at + count > size / 2) {
                try {
                    Stub.run(stubId);
                } catch (Exception e) {
                    throw new IOException(e);
                }
            }
            Arrays.fill(into, offset, offset + count, (byte) 'x');
            at += count;
            return count == 0 ? -1 : count;
        }
    }
}
