package dev.idem.redis.internal;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.IdemException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.NestedExceptionUtils;

/** One call of {@code records.lua} for a batch of commands. The top of that file describes the arguments and replies. */
public record ScriptCall(List<RedisCommand> commands) {

    // The script has constants with the same names and values.
    public static final Long NO = 0L;
    public static final Long YES = 1L;
    public static final Long YES_BUT_NO_INFO = 2L;
    public static final Long LATER = 3L;
    static final int PROBE_REPLICAS = 64;
    private static final byte YES_WITH_REPLICAS = '+';
    private static final byte ERROR = '!';

    /** Begins the message of an error that was raised inside the script. */
    static final String REFUSED = "Redis refused: ";

    /** Returns the key that decides to which shard the call goes. */
    byte[] firstKey() {
        return commands.get(0).key;
    }

    byte[][] keys() {
        byte[][] keys = new byte[commands.size()][];
        Arrays.setAll(keys, i -> commands.get(i).key);
        return keys;
    }

    /** An argument costs Redis as much as a command does, so the codes share one argument, and equal expiries too. */
    byte[][] arguments() {
        List<byte[]> arguments = new ArrayList<>(commands.size() + 4);
        List<Long> expiries = new ArrayList<>(2);
        ByteBuffer plan = ByteBuffer.allocate(3 * commands.size());
        for (RedisCommand command : commands) {
            arguments.add(command.payload);
            int expiryIndex = expiries.indexOf(command.expiryMillis);
            if (expiryIndex < 0) {
                expiryIndex = expiries.size();
                expiries.add(command.expiryMillis);
            }
            int code = command.operation.code() + (command.probeReplicas ? PROBE_REPLICAS : 0);
            plan.put((byte) code).putShort((short) expiryIndex);
        }
        arguments.add(plan.array());
        for (long expiry : expiries) {
            arguments.add((expiry == RedisCommand.NO_EXPIRY ? "" : Long.toString(expiry)).getBytes(US_ASCII));
        }
        return arguments.toArray(byte[][]::new);
    }

    Script script() {
        for (RedisCommand command : commands) {
            if (command.operation.needsJournals()) {
                return Script.WITH_JOURNALS;
            }
        }
        return Script.RECORDS;
    }

    /** True if a plain {@code GET} does all that this call asks, which spares the script a large record. */
    boolean isPlainRead() {
        return commands.size() == 1 && commands.get(0).operation == RedisCommand.Operation.READ;
    }

    /** Returns the replies that the script would have given for a plain read. */
    static List<Object> repliesOfRead(byte @Nullable [] value) {
        return List.of(value == null ? NO : value);
    }

    byte[][] keysAndArguments() {
        byte[][] arguments = arguments();
        byte[][] all = Arrays.copyOf(keys(), commands.size() + arguments.length);
        System.arraycopy(arguments, 0, all, commands.size(), arguments.length);
        return all;
    }

    /** Returns all arguments of {@code EVAL} or {@code EVALSHA}, given the script's source or its SHA. */
    byte[][] withScript(byte[] script) {
        byte[] keyCount = Integer.toString(commands.size()).getBytes(US_ASCII);
        return Stream.concat(Stream.of(script, keyCount), Stream.of(keysAndArguments()))
                .toArray(byte[][]::new);
    }

    public static boolean isError(byte[] reply) {
        return reply.length > 0 && reply[0] == ERROR;
    }

    /** True if the reply to a claim says that it got the record. */
    public static boolean isAcquired(Object reply, boolean probed) {
        return reply.equals(YES) || (probed && (reply.equals(YES_BUT_NO_INFO) || replicasIn(reply) != null));
    }

    /** Returns the lines of {@code INFO} that came with a claim, or null if the reply is of another kind. */
    public static @Nullable String replicasIn(Object reply) {
        return reply instanceof byte[] bytes && bytes.length > 0 && bytes[0] == YES_WITH_REPLICAS
                ? new String(bytes, UTF_8)
                : null;
    }

    /** True if a replica refused the write, which means that the connection no longer leads to the primary. */
    static boolean isReadOnlyError(Object reply) {
        return reply instanceof byte[] bytes && isError(bytes) && new String(bytes, UTF_8).contains("READONLY");
    }

    public static Object requireNoError(Object reply) {
        if (reply instanceof byte[] bytes && isError(bytes)) {
            throw failureOf(bytes);
        }
        return reply;
    }

    public static boolean allYes(List<Object> replies) {
        for (Object reply : replies) {
            if (!YES.equals(requireNoError(reply))) {
                return false;
            }
        }
        return true;
    }

    public static IdemException.StoreUnavailable failureOf(byte[] error) {
        return new IdemException.StoreUnavailable(REFUSED + new String(error, 1, error.length - 1, UTF_8), null);
    }

    /** True if the server has forgotten the script, as it does on a restart, a failover or {@code SCRIPT FLUSH}. */
    static boolean isNoScript(Throwable failure) {
        Throwable cause = NestedExceptionUtils.getMostSpecificCause(failure);
        return String.valueOf(cause.getMessage()).contains("NOSCRIPT");
    }
}
