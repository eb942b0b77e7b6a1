package dev.idem.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import dev.idem.SetupException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.Properties;
import org.springframework.data.redis.connection.RedisConnection;

/** Refuses a server that says it would drop keys when full. One that does not say is let through. */
final class EvictionCheck {

    private static final Logger LOG = System.getLogger(EvictionCheck.class.getName());
    private static final String POLICY = "maxmemory_policy";

    private EvictionCheck() {}

    static void run(RedisConnection connection) {
        Properties info;
        try {
            info = requireNonNull(connection.serverCommands().info("memory"));
        } catch (RuntimeException e) {
            // This fails too unless it was only INFO that the server refused.
            connection.keyCommands().exists(Steps.PREFIX.getBytes(US_ASCII));
            LOG.log(Level.WARNING, "Redis refuses INFO, so Idem can see neither eviction nor replicas", e);
            return;
        }
        // On a Cluster each name has its node's address in front.
        for (String name : info.stringPropertyNames()) {
            if (name.endsWith(POLICY) && !info.getProperty(name).equals("noeviction")) {
                String node = name.substring(0, name.length() - POLICY.length());
                if (!info.getProperty(node + "maxmemory", "0").equals("0")) {
                    throw new SetupException(
                            "Redis has a memory limit and the policy " + info.getProperty(name)
                                    + ", so it would forget keys, and a repeat would run again.",
                            "Set maxmemory-policy to noeviction, use idem.store=jdbc, or accept the risk with"
                                    + " idem.redis.allow-eviction=true.");
                }
            }
        }
    }
}
