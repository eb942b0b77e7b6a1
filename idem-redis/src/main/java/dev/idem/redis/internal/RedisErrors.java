package dev.idem.redis.internal;

import static dev.idem.SetupException.Kind.REDIS_SETUP;

import dev.idem.SetupException;
import dev.idem.internal.support.Troubleshooting;
import dev.idem.store.StoreTrial;
import java.util.regex.Pattern;
import org.springframework.core.NestedExceptionUtils;

/**
 * Tells an error that needs a change to the set-up from an outage, which ends by itself. It goes by the text of the
 * server's reply, since each client wraps that in classes of its own.
 */
public final class RedisErrors {
    private static final Pattern REFUSAL =
            Pattern.compile("^(" + ScriptCall.REFUSED + "|(ERR|NOPERM|NOAUTH|WRONGPASS|READONLY|MOVED|CROSSSLOT) )");

    /** These states pass, though a script or a proxy reports them in the same way as a refusal. */
    private static final Pattern OUTAGE = Pattern.compile(
            "\\b(OOM|LOADING|BUSY|MISCONF|NOREPLICAS|MASTERDOWN|CLUSTERDOWN|TRYAGAIN) |max number of clients");

    private static final Pattern SHARD_DOWN = Pattern.compile(
            "^ERR .{0,40}(connect|time(d )?out|broken pipe|unreachable|no route|upstream|backend)",
            Pattern.CASE_INSENSITIVE);

    private RedisErrors() {}

    /** True if the server answered, and will give the same answer until someone changes the set-up. */
    public static boolean isRefusal(Throwable failure) {
        String text = textOf(failure);
        return REFUSAL.matcher(text).find() && !OUTAGE.matcher(text).find() && !isShardDown(failure);
    }

    /** True if a proxy answered that it cannot reach the server behind it. */
    static boolean isShardDown(Throwable failure) {
        return SHARD_DOWN.matcher(textOf(failure)).find();
    }

    /** Returns a {@link SetupException} for a failure of the start-up trial, or the failure itself if it is an outage. */
    public static RuntimeException ofTrial(RuntimeException failure) {
        if (failure instanceof StoreTrial.Failed && failure.getCause() == null) {
            return new SetupException(
                    REDIS_SETUP,
                    "Redis did not keep what Idem's start-up trial wrote. " + textOf(failure) + ".",
                    "Use an address that always sends a key to the same"
                            + " primary, not a load balancer over several servers.");
        }
        return !(failure instanceof SetupException) && isRefusal(failure) ? explain(failure) : failure;
    }

    /** Returns a {@link SetupException} for an error of {@code TRY_INDEX}, or an exception for an outage. */
    public static RuntimeException ofIndexTrial(byte[] error) {
        RuntimeException failure = ScriptCall.failureOf(error);
        if (!isRefusal(failure) || ScriptCall.isReadOnlyError(error)) {
            return failure;
        }
        return new SetupException(
                REDIS_SETUP,
                "Redis refused a command that steps and resumeWithin need: "
                        + textOf(failure).replace(ScriptCall.REFUSED, "") + ".",
                "Let Idem use sorted sets. As an ACL: +zadd +zrem +zrange +zlexcount. Or use idem.store=jdbc.",
                failure);
    }

    private static SetupException explain(Throwable refusal) {
        String text = textOf(refusal).replace(ScriptCall.REFUSED, "");
        String fix;
        if (text.contains("NOAUTH") || text.contains("WRONGPASS")) {
            fix = "Check spring.data.redis.username and spring.data.redis.password.";
        } else if (text.contains("READONLY")) {
            fix = "This server is a replica. Connect to the primary, or through Sentinel.";
        } else if (text.contains("MOVED")) {
            fix = "This server is one node of a Cluster. Set spring.data.redis.cluster.nodes.";
        } else {
            fix = "Let Idem run scripts on the keys that begin with \"" + RecordCodec.KEY_PREFIX + "\". As an ACL: ~"
                    + RecordCodec.KEY_PREFIX
                    + "* +@scripting +get +getrange +set +del +pexpire +pttl +time +scan +info +wait."
                    + " Or use idem.store=jdbc.";
        }
        return new SetupException(REDIS_SETUP, "Redis refused Idem's start-up trial: " + text + ".", fix, refusal);
    }

    /** Returns the server's or the client's own words, without the dump of the command that Redisson adds to them. */
    public static String textOf(Throwable failure) {
        Throwable cause = NestedExceptionUtils.getMostSpecificCause(failure);
        String text = cause.getMessage() != null ? cause.getMessage() : cause.toString();
        return Troubleshooting.withoutPointer(text).replaceFirst("(?s)\\.? channel: .*|\\.$", "");
    }
}
