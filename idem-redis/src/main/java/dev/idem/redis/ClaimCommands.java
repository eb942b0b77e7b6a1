package dev.idem.redis;

import static dev.idem.redis.internal.RedisCommand.NO_EXPIRY;

import dev.idem.redis.internal.JournalCodec;
import dev.idem.redis.internal.RecordCodec;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.RedisCommand.Operation;
import dev.idem.store.Claim;
import java.util.List;

/** Builds the command for each change to a claim's record: its operation, its payload and its expiry. It sends nothing. */
final class ClaimCommands {

    private static final byte[] NO_RESULT = {};

    private ClaimCommands() {}

    static RedisCommand claim(Claim claim) {
        Operation operation = claim.token() ? Operation.CLAIM_TOKEN : Operation.CLAIM;
        if (claim.journal() != null) {
            operation = claim.token() ? Operation.CLAIM_TOKEN_WITH_JOURNAL : Operation.CLAIM_WITH_JOURNAL;
        }
        return command(operation, claim, running(claim), runningExpiry(claim));
    }

    static RedisCommand spend(Claim claim) {
        return command(Operation.SPEND_TOKEN, claim, RecordCodec.done(claim, NO_RESULT), NO_EXPIRY);
    }

    static RedisCommand takeOver(Claim claim, long previousOwner) {
        byte[] payload = RecordCodec.header(previousOwner, running(claim));
        Operation operation = claim.journal() == null ? Operation.TAKE_OVER : Operation.TAKE_OVER_WITH_JOURNAL;
        return command(operation, claim, payload, runningExpiry(claim));
    }

    /** Writes the record again unchanged, because {@code WAIT} covers only the writes of its own connection. */
    static RedisCommand rewrite(Claim claim) {
        return command(Operation.REWRITE, claim, RecordCodec.header(claim.owner()), NO_EXPIRY);
    }

    static List<RedisCommand> renew(List<Claim> claims) {
        return claims.stream()
                .map(claim -> command(Operation.RENEW, claim, RecordCodec.header(claim.owner()), runningExpiry(claim)))
                .toList();
    }

    static RedisCommand complete(Claim claim, byte[] result) {
        long ttl = claim.times().ttl();
        long expiry = ttl >= Claim.FOREVER ? NO_EXPIRY : ttl;
        return ending(claim, command(Operation.COMPLETE, claim, RecordCodec.done(claim, result), expiry));
    }

    static RedisCommand release(Claim claim) {
        Operation operation = claim.token() ? Operation.RELEASE_TOKEN : Operation.RELEASE;
        return ending(claim, command(operation, claim, RecordCodec.header(claim.owner()), NO_EXPIRY));
    }

    private static byte[] running(Claim claim) {
        return claim.journal() == null ? RecordCodec.running(claim) : JournalCodec.running(claim);
    }

    private static long runningExpiry(Claim claim) {
        return claim.times().lease() + claim.times().doubt();
    }

    private static RedisCommand ending(Claim claim, RedisCommand command) {
        return claim.journal() == null ? command : JournalCodec.ending(command);
    }

    private static RedisCommand command(Operation operation, Claim claim, byte[] payload, long expiryMillis) {
        return new RedisCommand(operation, RecordCodec.key(claim.id()), payload, expiryMillis);
    }
}
