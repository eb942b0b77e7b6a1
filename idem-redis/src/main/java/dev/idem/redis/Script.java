package dev.idem.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.core.script.RedisScript;

/**
 * The one Lua script, with the keys and steps of one run.
 *
 * @param loneClaim the run's only step, if that is a plain claim
 */
@SuppressWarnings("ArrayRecordComponent")
record Script(byte[][] keys, byte[][] steps, @Nullable Step loneClaim) {

    static final String TEXT = load();
    static final byte[] BYTES = TEXT.getBytes(UTF_8);
    static final String SHA = RedisScript.of(TEXT).getSha1();
    static final byte[] SHA_BYTES = SHA.getBytes(US_ASCII);

    /** Each argument costs the server as much as a command does, so the letters go as one, and each time only once. */
    static Script of(List<Step> batch) {
        int size = batch.size();
        byte[][] keys = new byte[size][];
        List<byte[]> arguments = new ArrayList<>(size + 4);
        List<Long> times = new ArrayList<>(2);
        ByteBuffer plan = ByteBuffer.allocate(3 * size);
        for (int i = 0; i < size; i++) {
            Step step = batch.get(i);
            keys[i] = step.key;
            arguments.add(step.record);
            int time = times.indexOf(step.time);
            if (time < 0) {
                time = times.size();
                times.add(step.time);
            }
            plan.put((byte) step.letter).putShort((short) time);
        }
        arguments.add(plan.array());
        times.forEach(time -> arguments.add(
                time == Step.NO_TIME ? new byte[0] : time.toString().getBytes(US_ASCII)));
        return new Script(
                keys, arguments.toArray(byte[][]::new), size == 1 && batch.get(0).letter == 'c' ? batch.get(0) : null);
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
