package dev.idem.redis.internal;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.idem.store.Digest;
import java.util.concurrent.CompletableFuture;

/** One operation of {@code records.lua} on one key, and the future of its reply. If cancelled early, it is never sent. */
public sealed class RedisCommand extends CompletableFuture<Object> permits IndexWriter.Note {

    /** The script describes each operation. Its code there is its position here, counted from 1. */
    public enum Operation {
        CLAIM,
        COMPLETE,
        RELEASE,
        ISSUE_TOKEN,
        CLAIM_TOKEN,
        SPEND_TOKEN,
        RELEASE_TOKEN,
        RENEW,
        TAKE_OVER,
        REWRITE,
        INCREMENT,
        READ_IF_OPEN,
        INFO,
        SCAN,
        READ,
        WRITE_PAGE,
        ADD_PAGE,
        TRIM_PAGE,
        LIST_PAGES,
        UNLIST_PAGES,
        READ_LIST,
        CLAIM_WITH_JOURNAL,
        CLAIM_TOKEN_WITH_JOURNAL,
        TAKE_OVER_WITH_JOURNAL,
        END_WITH_JOURNAL,
        SAVE_JOURNAL,
        READ_JOURNAL,
        ADD_MEMBERS,
        REMOVE_MEMBERS,
        READ_GROUPS,
        READ_MEMBERS,
        TRY_INDEX;

        @SuppressWarnings("EnumOrdinal") // The codes are never stored, and a test compares them with the script's.
        int code() {
            return ordinal() + 1;
        }

        /** True if it is in {@code journals.lua}. */
        boolean needsJournals() {
            return code() >= CLAIM_WITH_JOURNAL.code();
        }
    }

    /** The expiry of a record that is kept for ever, and of an operation that sets none. */
    public static final long NO_EXPIRY = -1;

    public final Operation operation;
    public final byte[] key;
    final byte[] payload;
    final long expiryMillis;

    /** Whether the reply should also say if the server has a replica. It is set before the command is submitted. */
    public boolean probeReplicas;

    public RedisCommand(Operation operation, byte[] key, byte[] payload, long expiryMillis) {
        this.operation = operation;
        this.key = key;
        this.payload = payload;
        this.expiryMillis = expiryMillis;
    }

    /** Returns a command that reads the state of the server that has the key. */
    public static RedisCommand ask(Operation operation, byte[] key, String question) {
        return new RedisCommand(operation, key, question.getBytes(US_ASCII), NO_EXPIRY);
    }

    public static RedisCommand on(Operation operation, byte[] key) {
        return ask(operation, key, "");
    }

    /** Returns the same command, to be sent once more. It does not ask for replicas. */
    public RedisCommand resent() {
        return new RedisCommand(operation, key, payload, expiryMillis);
    }

    /** Returns a command that changes nothing, since no record has this key. */
    public static RedisCommand harmless() {
        return on(Operation.READ_IF_OPEN, RecordCodec.key(Digest.NONE));
    }
}
