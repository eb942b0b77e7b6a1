package dev.idem.redis;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.core.script.RedisScript;

/** The one Lua script, with the keys and steps of one run. */
@SuppressWarnings("ArrayRecordComponent")
record Script(byte[][] keys, byte[][] steps) {

    static final String TEXT = load();
    static final byte[] BYTES = TEXT.getBytes(UTF_8);
    static final String SHA = RedisScript.of(TEXT).getSha1();

    static Script of(List<Step> batch) {
        byte[][] keys = new byte[batch.size()][];
        byte[][] arguments = new byte[3 * batch.size()][];
        for (int i = 0; i < keys.length; i++) {
            Step step = batch.get(i);
            keys[i] = step.key;
            arguments[3 * i] = step.head;
            arguments[3 * i + 1] = step.time;
            arguments[3 * i + 2] = step.record;
        }
        return new Script(keys, arguments);
    }

    private static String load() {
        try {
            return new ClassPathResource("steps.lua", Script.class).getContentAsString(UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Returns whether the server has forgotten the script, as it does on a restart, a failover or a flush. */
    static boolean isUnknown(Throwable failure) {
        return String.valueOf(NestedExceptionUtils.getMostSpecificCause(failure).getMessage())
                .contains("NOSCRIPT");
    }

    byte[][] keysAndSteps() {
        byte[][] all = Arrays.copyOf(keys, keys.length + steps.length);
        System.arraycopy(steps, 0, all, keys.length, steps.length);
        return all;
    }
}
