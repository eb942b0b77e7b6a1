package dev.idem.boot;

import static dev.idem.SetupException.Kind.INVALID_SETTING;

import dev.idem.SetupException;
import dev.idem.spring.internal.buffer.BufferLimits;
import dev.idem.spring.internal.http.HttpSettings;
import java.net.URI;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.util.unit.DataSize;

/**
 * The {@code idem.*} settings.
 *
 * @param store Where records are kept. May be left out if the application has only one of a DataSource and a
 *     RedisConnectionFactory.
 * @param namespace Keeps this application's keys apart from others in the store. Defaults to spring.application.name.
 *     Changing it forgets every key.
 * @param ttl How long a finished record is kept: a duration, or "forever".
 * @param waitFor How long a repeat waits for a running attempt.
 * @param lease How long after its worker vanishes a key is in doubt.
 * @param storeTimeout The longest wait for one answer from Redis.
 * @param shutdownTimeout How long shutdown waits for running attempts to finish and store their results.
 * @param purgeInterval The pause between purges of expired records.
 * @param maxWaiters How many repeats may wait on one key in one instance.
 * @param maxTotalWaiters How many calls may wait on all keys and locks together in one instance. Defaults to two fifths of
 *     the servlet container's threads, or to 1,000 with virtual threads or no such container.
 * @param maxUnconfirmed How many results may be on their way to the store after their callers have been answered. With 0,
 *     every caller waits for the store.
 * @param maxResultSize The size above which a result is not stored.
 * @param maxBodySize The size above which a guarded request's JSON is refused.
 * @param longRunningAfter When work that still holds its key or lock is logged, and listed for the operator.
 * @param retryOn Exceptions that free a key, for methods that name none, unless a transaction of the attempt has committed.
 * @param unless SpEL over #result that does the same for results, if they have the properties that it names.
 * @param format1Keys Whether a call whose id was another in storage format 1 also holds that id. Turn it off once no
 *     instance writes format 1 and its records have expired.
 * @param encryptionKeys Keys of 32 bytes in Base64. Results are encrypted under the first, and read under any.
 * @param anonymous Whether all guarded handlers admit requests with no known caller.
 * @param callerHeader The header that names the caller. Set it only behind a gateway that overwrites the header.
 * @param tenantHeader The header that names the tenant. With it, a call whose tenant is unknown runs nothing. Set it only
 *     behind a gateway that overwrites the header.
 * @param keyHeader The header that carries a client's key.
 * @param documentation The page that explains your API's idempotency rules. Each problem's type then links to it.
 */
@ConfigurationProperties("idem")
public record IdemProperties(
        @Nullable StoreKind store,
        @Nullable String namespace,
        @DefaultValue("24h") String ttl,
        @DefaultValue("5s") Duration waitFor,
        @DefaultValue("30s") Duration lease,
        @DefaultValue("2s") Duration storeTimeout,
        @DefaultValue("30s") Duration shutdownTimeout,
        @DefaultValue("1m") Duration purgeInterval,
        @DefaultValue("100") int maxWaiters,
        @Nullable Integer maxTotalWaiters,
        @DefaultValue("256") int maxUnconfirmed,
        @DefaultValue("1MB") DataSize maxResultSize,
        @DefaultValue("16MB") DataSize maxBodySize,
        @DefaultValue("1h") Duration longRunningAfter,
        @DefaultValue List<Class<? extends Throwable>> retryOn,
        @Nullable String unless,
        @DefaultValue("true") boolean format1Keys,
        @DefaultValue List<String> encryptionKeys,
        @DefaultValue("false") boolean anonymous,
        @Nullable String callerHeader,
        @Nullable String tenantHeader,
        @DefaultValue("Idempotency-Key") String keyHeader,
        @Nullable URI documentation,
        @DefaultValue Buffers buffers,
        @DefaultValue Token token,
        @DefaultValue Locks lock,
        @DefaultValue Steps steps,
        @DefaultValue Outbox outbox,
        @DefaultValue Messaging messaging,
        @DefaultValue Jdbc jdbc,
        @DefaultValue Redis redis,
        @DefaultValue Memory memory) {

    /** The kinds of store. */
    public enum StoreKind {
        JDBC,
        REDIS,
        MEMORY
    }

    /**
     * Where the bodies of guarded requests, and their responses, are kept while they are handled.
     *
     * @param maxMemory The heap that all bodies of over 8 KB share. Defaults to a quarter of the heap.
     * @param maxFileSize The size of one body's temporary file.
     * @param maxDisk The size of all temporary files together.
     */
    public record Buffers(
            @Nullable DataSize maxMemory,
            @DefaultValue("1GB") DataSize maxFileSize,
            @DefaultValue("4GB") DataSize maxDisk) {
        BufferLimits limits() {
            return BufferLimits.of(
                    maxMemory == null ? null : maxMemory.toBytes(), maxDisk.toBytes(), maxFileSize.toBytes());
        }
    }

    /**
     * One-time tokens.
     *
     * @param store Where tokens are kept. Defaults to idem.store.
     * @param path The endpoint that issues tokens. Empty turns it off.
     * @param ttl How long an unspent token is good.
     * @param header The header that carries a token.
     * @param field The form field that carries a token.
     * @param maxPerMinute How many tokens one instance issues to one caller in a minute.
     */
    public record Token(
            @Nullable StoreKind store,
            @DefaultValue("/idempotent-token") String path,
            @DefaultValue("30m") Duration ttl,
            @DefaultValue("X-Idempotent-Token") String header,
            @DefaultValue("_idempotentToken") String field,
            @DefaultValue("600") int maxPerMinute) {}

    /**
     * Locks.
     *
     * @param store Where locks are kept. Defaults to idem.store.
     */
    public record Locks(@Nullable StoreKind store) {}

    /**
     * Steps.
     *
     * @param keyLife For how long a receiver is trusted to remember the key of a remote step.
     */
    public record Steps(@DefaultValue("23h") Duration keyLife) {}

    /**
     * The outbox.
     *
     * @param giveUpAfter The age at which an entry is parked for an operator if it fails.
     * @param concurrency How many entries of one name an instance handles at once.
     */
    public record Outbox(
            @DefaultValue("3d") Duration giveUpAfter,
            @DefaultValue("8") int concurrency) {}

    /**
     * Message listeners.
     *
     * @param deadLetterInDoubt Whether a message whose key is in doubt goes to the container's error handling, in place
     *     of staying with the broker until it is settled. Set it only with a dead-letter route, or the message is lost.
     */
    public record Messaging(@DefaultValue("false") boolean deadLetterInDoubt) {}

    /**
     * The database store.
     *
     * @param createTable Whether to create the tables idem_record and, where it is used, idem_work if they are missing.
     * @param dataSource The name of the DataSource bean, if there are several and none is primary.
     * @param home The target of a routing DataSource that keeps the tokens and locks, if it is not the default one.
     */
    public record Jdbc(
            @DefaultValue("true") boolean createTable,
            @Nullable String dataSource,
            @Nullable String home) {}

    /**
     * The Redis store.
     *
     * @param allowEviction Whether to accept a server that drops keys when it is full.
     * @param waitForReplica Whether a claim waits until a replica has it, where the primary has one.
     * @param connectionFactory The name of the RedisConnectionFactory bean, if there are several and none is primary.
     */
    public record Redis(
            @DefaultValue("false") boolean allowEviction,
            @DefaultValue("true") boolean waitForReplica,
            @Nullable String connectionFactory) {}

    /**
     * The memory store.
     *
     * @param maxSize The size at which it refuses new work.
     */
    public record Memory(@DefaultValue("64MB") DataSize maxSize) {}

    List<byte[]> decodedKeys() {
        try {
            return encryptionKeys.stream()
                    .map(key -> Base64.getDecoder().decode(key.strip()))
                    .toList();
        } catch (IllegalArgumentException e) {
            throw new SetupException(
                    INVALID_SETTING,
                    "A key in idem.encryption-keys is not Base64.",
                    "Make one with: openssl rand -base64 32");
        }
    }

    /** Leaves out the values, which include keys. */
    @Override
    public String toString() {
        return "IdemProperties";
    }

    HttpSettings http() {
        return new HttpSettings(
                keyHeader,
                token.header,
                token.field,
                token.path,
                token.maxPerMinute,
                bytes(maxBodySize),
                anonymous,
                documentation);
    }

    /** No array is larger than this. */
    static int bytes(DataSize size) {
        return (int) Math.min(size.toBytes(), Integer.MAX_VALUE - 16);
    }
}
