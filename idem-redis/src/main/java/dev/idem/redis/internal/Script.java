package dev.idem.redis.internal;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.core.script.RedisScript;

/**
 * The source of {@code records.lua}, as it is sent. Jedis and Redisson send all of it before each {@code WAIT}, so it has no
 * comments or indentation, and only the calls that need {@code journals.lua} get that too.
 */
final class Script {
    static final Script RECORDS = new Script(read("records.lua"));
    static final Script WITH_JOURNALS = new Script(
            read("records.lua").replace("-- Script.java puts journals.lua here", read("journals.lua") + "--"));

    final String source;
    final byte[] sourceBytes;
    final String sha;
    final byte[] shaBytes;

    private Script(String text) {
        this.source = text.replaceAll("(?m)^ +| *--.*", "");
        this.sourceBytes = source.getBytes(UTF_8);
        this.sha = RedisScript.of(source).getSha1();
        this.shaBytes = sha.getBytes(US_ASCII);
    }

    private static String read(String name) {
        try {
            return new ClassPathResource("/dev/idem/redis/" + name, Script.class).getContentAsString(UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
